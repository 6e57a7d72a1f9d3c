// expect: race
// shows: 8 bytes into
// Benign bytes hide neither the rest of a range, nor the block that is next allocated there.
#include <racewatch.h>
#include <string.h>

#include "support.h"

struct { long statistic, balance; } account;
static volatile size_t size = sizeof account;
static volatile long *block;

NOINLINE void work(void) {
    memset(&account, 0, size); // side A
    *block = 1; // side B
}

int main(void) {
    RACEWATCH_BENIGN_RACE(&account.statistic, sizeof account.statistic, "only a statistic");
    void *old = malloc(8);
    RACEWATCH_BENIGN_RACE(old, 8, "an earlier object");
    free(old);
    block = malloc(8);
    in_turn(work, work);
}
