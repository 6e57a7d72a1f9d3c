// expect: race
// An annotated lock that another takes in its own code orders what it guards. A mutex there is a part
// of the outer lock, and does not order its readers.
#include <racewatch.h>

#include "support.h"

enum { READ = 1 << 3 };

pthread_mutex_t part = PTHREAD_MUTEX_INITIALIZER;
int outer, arena, header;

void use_arena(int value) {
    __tsan_mutex_pre_lock(&arena, 0);
    __tsan_mutex_post_lock(&arena, 0, 0);
    if (value) header = value; // side A
    __tsan_mutex_pre_unlock(&arena, 0);
    __tsan_mutex_post_unlock(&arena, 0);
}

void read_lock_and_unlock(int allocates) {
    __tsan_mutex_pre_lock(&outer, READ);
    pthread_mutex_lock(&part), pthread_mutex_unlock(&part);
    if (allocates) use_arena(0);
    __tsan_mutex_post_lock(&outer, READ, 0);
    __tsan_mutex_pre_unlock(&outer, READ);
    __tsan_mutex_post_unlock(&outer, READ);
}

void first(void) {
    use_arena(1);
    read_lock_and_unlock(0);
}

void second(void) {
    read_lock_and_unlock(fixed());
    USE(header); // side A
}

int main(void) { unordered(first, second); }
