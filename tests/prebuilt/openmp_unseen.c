// expect: race
// only: clang
// links: -fopenmp -Wl,--no-as-needed -lomp -l:libgomp.so.1
// shows: not instrumented: libgomp.so.1, part of libomp.
// Reports name a second library of OpenMP, and one that tells another tool of its events.
#include "../c/support.h"

int shared;

void *ompt_start_tool(unsigned version, const char *runtime) { return NULL; }

static void write_it(void) { shared = 1; } // side A
static void read_it(void) { USE(shared); } // side A

int main(void) {
#pragma omp parallel num_threads(1)
    USE(0);
    in_turn(write_it, read_it);
}
