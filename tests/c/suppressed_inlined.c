// expect: race
// The check of a suppressed function that is inlined must not stand for its neighbour's.
#include "support.h"

const char *__tsan_default_suppressions(void) { return "race:vendor_"; }

volatile long before, after;

static inline __attribute__((always_inline)) void vendor_put(volatile long *p) { *p = 1; }

NOINLINE void first(void) {
    long sum = before; // side A
    vendor_put(&before);
    vendor_put(&after);
    sum += after; // side B
    USE(sum);
}

NOINLINE void second(void) {
    before = 2; // side A
    after = 2; // side B
}

int main(void) { in_turn(first, second); }
