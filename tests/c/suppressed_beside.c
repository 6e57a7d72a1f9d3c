// expect: race
// Each variable has a suppressed race, which must not stand for the other one on its bytes.
#include "support.h"

const char *__tsan_default_suppressions(void) {
    return "race:vendor_ # and all that they call\nrace_top:^peek$\n";
}

volatile long hit, superseded, replaced, by_caller, counter;
long *block, *freed;

NOINLINE void peek(volatile long *p) { USE(*p); }
NOINLINE void put(volatile long *p) { *p = 1; } // side D not vendor_put
NOINLINE void vendor_put(volatile long *p) { put(p); USE(0); }
NOINLINE void vendor_count(void) { __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED); }
NOINLINE void vendor_allocate(void) { __atomic_store_n(&block, malloc(8), __ATOMIC_RELAXED); }
NOINLINE void vendor_free(void *p) { free(p); USE(0); }

NOINLINE void first(void) {
    peek(&hit);
    USE(hit); // side A

    USE(superseded); // side B
    vendor_put(&superseded);

    USE(replaced); // side C

    vendor_put(&by_caller);
    put(&by_caller);

    for (int i = 0; i < 1000; i++) vendor_count();
    __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED); // side E

    vendor_allocate();
    *(volatile long *)__atomic_load_n(&block, __ATOMIC_RELAXED) = 1; // side F

    *(volatile long *)freed = 1; // side G
    if (!fixed()) vendor_free(freed);
}

NOINLINE void second(void) {
    hit = 2; // side A
    superseded = 2; // side B
    vendor_put(&replaced);
    replaced = 2; // side C
    USE(by_caller); // side D
    USE(counter); // side E
    USE(*(volatile long *)__atomic_load_n(&block, __ATOMIC_RELAXED)); // side F
    USE(*(volatile long *)freed); // side G
}

int main(void) {
    // A size that nothing else here asks for, so that its memory is not used again.
    freed = malloc(200);
    in_turn(first, second);
}
