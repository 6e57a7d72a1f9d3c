// expect: race
// not: abi
// Nothing reads the variable, so an optimiser would drop both stores.
#include "support.h"

static int last_writer;

void first(void) {
    last_writer = 1; // side A
}

void second(void) {
    last_writer = 2; // side A
}

int main(void) { in_turn(first, second); }
