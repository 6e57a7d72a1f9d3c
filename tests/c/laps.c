// expect: race
// The numbers of epochs are handed out again and again, while threads work and another sleeps.
#include "support.h"

unsigned __racewatch_testonly_hasten_lap(void);

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
long early, table[64], total;
int turn;

void *sleeper(void *unused) {
    early = 1; // side A
    pass_turn(&turn, 1);
    await_turn(&turn, 2);
    USE(table[0]);
    return NULL;
}

void *work(void *unused) {
    for (long round = 0; round < 3000; round++) {
        __racewatch_testonly_hasten_lap();
        long entry = table[round % 64];
        pthread_mutex_lock(&mutex);
        total += entry;
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

int main(void) {
    for (int i = 0; i < 64; i++) table[i] = i;
    pthread_t first = spawn(sleeper, NULL), workers[3];
    await_turn(&turn, 1);
    for (int i = 0; i < 3; i++) workers[i] = spawn(work, NULL);
    for (int i = 0; i < 3; i++) pthread_join(workers[i], NULL);
    assert(__racewatch_testonly_hasten_lap() > 5);
    pass_turn(&turn, 2);
    if (fixed()) pthread_join(first, NULL);
    early = 2; // side A
    if (!fixed()) pthread_join(first, NULL);
}
