// expect: race
// All of a mapping that the kernel counts as memory is written by its maker.
#include <sys/mman.h>

#include "support.h"

const size_t size = 5L << 28;
volatile char *start;

void first(void) {
    char *made = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // side A
    assert(made != MAP_FAILED);
    __atomic_store_n(&start, made, __ATOMIC_RELAXED);
}

void second(void) { USE(__atomic_load_n(&start, __ATOMIC_RELAXED)[size - 1]); } // side A

int main(void) { in_turn(first, second); }
