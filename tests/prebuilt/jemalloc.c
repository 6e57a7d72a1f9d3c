// expect: race
// links: -ljemalloc
// also: static -l:libjemalloc_pic.a -lm
// omits: not instrumented
#include <jemalloc/jemalloc.h>
#include <stdint.h>
#include <string.h>

#include "../c/support.h"

static char *block;

// Without a cache of its own, a thread gets the block that another has just freed.
static void use_own(void) {
    int flags = MALLOCX_TCACHE_NONE | MALLOCX_ARENA(0);
    char *own = mallocx(100, flags);
    memset(own, 1, nallocx(100, flags));
    dallocx(own, flags);
}

static void write_block(void) {
    block[0] = 1; // side A
    use_own();
}

static void free_block(void) {
    use_own();
    sdallocx(block, 100, 0); // side A
}

int main(void) {
    char *zeros = mallocx(100, MALLOCX_ZERO | MALLOCX_ALIGN(256));
    assert((uintptr_t)zeros % 256 == 0 && zeros[99] == 0 && sallocx(zeros, 0) >= 100);
    zeros[0] = 7;
    zeros = rallocx(zeros, 5000, MALLOCX_ZERO);
    assert(zeros[0] == 7 && zeros[4999] == 0);
    zeros[xallocx(zeros, 6000, 0, 0) - 1] = 1;
    free(realloc(zeros, 10));

    unordered(use_own, use_own);
    block = malloc(100);
    in_turn(write_block, free_block);
}
