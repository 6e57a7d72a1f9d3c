// expect: race
// Data through a pseudo-terminal makes an edge, in each direction and for that terminal alone.
#include <pty.h>
#include <unistd.h>

#include "support.h"

int masters[2], slaves[2];
volatile long typed, shown, closed, elsewhere;
char got[8];

void type(void) { typed = 1, assert(write(masters[0], "a\n", 2) == 2); }
void take(void) { assert(read(slaves[0], got, 2) == 2), typed = 2; }

void show(void) { shown = 1, assert(write(slaves[0], "!", 1) == 1); }
void look(void) {
    // The echo comes first.
    while (*got != '!') assert(read(masters[0], got, 1) == 1);
    shown = 2;
}

void hang_up(void) { closed = 1, close(slaves[0]); }
void notice(void) { assert(read(masters[0], got, 1) <= 0), closed = 2; }

void type_elsewhere(void) {
    elsewhere = 1; // side A
    assert(write(masters[0], "a\n", 2) == 2);
}
void take_own(void) {
    assert(read(slaves[1], got, 2) == 2);
    elsewhere = 2; // side A
}

int main(void) {
    for (int i = 0; i < 2; i++) assert(openpty(&masters[i], &slaves[i], NULL, NULL, NULL) == 0);
    unordered(type, take);
    assert(write(masters[1], "a\n", 2) == 2);
    in_turn(type_elsewhere, take_own);
    unordered(show, look);
    unordered(hang_up, notice);
}
