// expect: race
// The kernel's refusal is the program's to see. A probe of an address is no access.
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support.h"

long mask;

void first(void) { mask = 0; } // side A

void second(void) {
    char *volatile wild = (char *)8, link[1];
    assert(syscall(SYS_writev, 1, wild, 1) == -1 && errno == EFAULT);
    assert(readlink(wild, link, 0) == -1 && errno == EINVAL);
    USE(syscall(SYS_rt_sigprocmask, fixed() ? ~0 : SIG_BLOCK, &mask, NULL, 8)); // side A
}

int main(void) { unordered(first, second); }
