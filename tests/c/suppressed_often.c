// expect: race
// shows: balance
// However often one stack races on a suppressed global, its race on another is looked at.
#include "support.h"

const char *__tsan_default_suppressions(void) { return "race:^statistics$\n"; }

long statistics[300], balance;
static volatile int count = 300;

NOINLINE void put(long *p) { *p = 1; } // side A

NOINLINE void work(void) {
    for (volatile int i = 0; i <= count; i++) put(i < count ? &statistics[i] : &balance);
}

int main(void) { in_turn(work, work); }
