// expect: race
// A lock that an annotated lock takes in its own code orders what it guards. Its atomics do not.
#include <racewatch.h>

#include "support.h"

pthread_mutex_t arena = PTHREAD_MUTEX_INITIALIZER;
int outer, header, flag;

void first(void) {
    pthread_mutex_lock(&arena);
    header = 1; // side A
    __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&arena);
}

void second(void) {
    __tsan_mutex_pre_lock(&outer, 0);
    USE(__atomic_load_n(&flag, __ATOMIC_ACQUIRE));
    if (fixed()) pthread_mutex_lock(&arena), pthread_mutex_unlock(&arena);
    __tsan_mutex_post_lock(&outer, 0, 0);
    USE(header); // side A
    __tsan_mutex_pre_unlock(&outer, 0);
    __tsan_mutex_post_unlock(&outer, 0);
}

int main(void) { unordered(first, second); }
