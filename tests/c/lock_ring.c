// expect: lock-order
// Two threads close a ring of three mutexes.
#include "support.h"

pthread_mutex_t ring[3] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

NOINLINE void nest(int outer, int inner) {
    pthread_mutex_lock(&ring[outer]);
    pthread_mutex_lock(&ring[inner]); // side A
    pthread_mutex_unlock(&ring[inner]);
    pthread_mutex_unlock(&ring[outer]);
}

void first(void) {
    nest(0, 1);
    nest(1, 2);
}

void second(void) { nest(fixed() ? 0 : 2, fixed() ? 2 : 0); }

int main(void) { unordered(first, second); }
