// expect: clean
// Little of the detector's large tables is used, so a huge page for each touch would waste memory.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

int main(void) {
    // A kernel without huge pages has no such advice either.
    int has_huge_pages = access("/sys/kernel/mm/transparent_hugepage", F_OK) == 0, tables = 0;
    FILE *mappings = fopen("/proc/self/smaps", "r");
    char line[4096];
    for (long kibibytes = 0; fgets(line, sizeof line, mappings);) {
        sscanf(line, "Size: %ld", &kibibytes);
        if (strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " wr") && kibibytes > 64 << 10) {
            assert(!has_huge_pages || strstr(line, " nh"));
            tables++;
        }
    }
    assert(tables > 0);
}
