// expect: race
// flags: -O2
// An optimiser would make one access of what two branches start or end with, and give it no line or
// the other's.
#include "support.h"

long stored, loaded, early, late;
static volatile int no;

// It keeps LLVM from merging two last stores, which no option does.
#define APART(text) __asm__ volatile(text)

NOINLINE void store(int way) {
    if (way) {
        sched_yield();
        stored = 1;
        APART("# one");
    } else {
        USE(way);
        stored = 2; // side A
        APART("# other");
    }
}

NOINLINE long load(int way) {
    long sum;
    if (way) {
        sum = loaded + 1;
        sched_yield();
    } else {
        sum = loaded + 1; // side B
        USE(sum);
    }
    return sum;
}

NOINLINE void same_tails(int way) {
    if (!way) {
        sched_yield();
        early = 1; // side C
        sched_yield();
    } else {
        USE(way);
        early = 1;
        sched_yield();
    }
    if (no) {
        sched_yield();
        late = 1;
        sched_yield();
    } else {
        USE(way);
        late = 1; // side D
        sched_yield();
    }
}

void first(void) { store(no), USE(load(no)), same_tails(no); }

void second(void) {
    *(volatile long *)&stored = 3; // side A
    *(volatile long *)&loaded = 3; // side B
    *(volatile long *)&early = 3; // side C
    *(volatile long *)&late = 3; // side D
}

int main(void) { in_turn(first, second); }
