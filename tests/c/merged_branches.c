// expect: race
// An optimiser would make one store of the two branches', with no line and for both races.
#include "support.h"

long left, right;
static volatile int ways[2] = {0, 1};

NOINLINE void put(int way, long *a, long *b) {
    if (way) {
        sched_yield();
        *a = 1; // side A
    } else {
        USE(way);
        *b = 1; // side B
    }
}

NOINLINE void first(void) {
    put(ways[0], &left, &right);
    put(ways[1], &left, &right);
}

NOINLINE void second(void) {
    USE(*(volatile long *)&left); // side A
    USE(*(volatile long *)&right); // side B
}

int main(void) { in_turn(first, second); }
