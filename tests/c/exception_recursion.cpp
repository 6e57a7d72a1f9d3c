// expect: race
// An exception that crosses a recursion takes its frames off the stack, and no others.
#include "support.h"

int caught, rethrown, destroyed, relayed;
volatile int sink;

NOINLINE void descend(int depth) {
    if (depth == 0) throw 1;
    descend(depth - 1);
    sink = depth;
}

NOINLINE void rethrow(int depth) {
    if (depth == 0) throw 1;
    try { rethrow(depth - 1); } catch (int) { throw; }
    sink = depth;
}

// While one exception unwinds, each destructor throws and catches another.
struct Guard {
    int depth;
    NOINLINE ~Guard() {
        try { descend(3); } catch (int) {}
        if (depth == 5) destroyed = 1; // side C via guarded via work via outer not descend
    }
};

NOINLINE void guarded(int depth) {
    Guard guard{depth};
    if (depth == 0) throw 1;
    guarded(depth - 1);
    sink = depth;
}

// The recursion goes through code that is not instrumented.
NOINLINE __attribute__((no_sanitize("thread")))
#ifdef __clang__
__attribute__((disable_sanitizer_instrumentation))
#endif
void relay(void (*next)(int), int depth) { next(depth), USE(depth); }

NOINLINE void indirect(int depth) {
    if (depth == 0) throw 1;
    relay(indirect, depth - 1);
    sink = depth;
}

NOINLINE void work() {
    try { descend(8); } catch (int) {}
    caught = 1; // side A via outer via take_first_turn not descend
    try { rethrow(8); } catch (int) {}
    rethrown = 1; // side B via outer via take_first_turn not rethrow
    try { guarded(5); } catch (int) {}
    try { indirect(8); } catch (int) {}
    relayed = 1; // side D via outer via take_first_turn not indirect not guarded
}

NOINLINE void outer() { work(), USE(0); }

void look() {
    USE(caught);    // side A
    USE(rethrown);  // side B
    USE(destroyed); // side C
    USE(relayed);   // side D
}

int main() { in_turn(outer, look); }
