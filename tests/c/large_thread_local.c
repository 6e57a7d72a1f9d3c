// expect: race
// glibc takes thread-local variables out of a thread's stack, and these leave it a few KiB.
#include <threads.h>

#include "support.h"

#define SIZE (16 << 20)

__thread char large[SIZE];
int shared;

void first(void) {
    USE(large);
    large[SIZE - 1] = 1;
    shared = 1; // side A via first
}

void second(void) {
    large[SIZE - 1] = 2;
    shared = 2; // side A via second
}

void *touch(void *unused) {
    large[0] = 1;
    return unused;
}

int touch_in_c11(void *unused) { return touch(unused) != NULL; }

int main(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SIZE + (16 << 10));
    assert(pthread_create(&thread, &attributes, touch, NULL) == 0);
    pthread_join(thread, NULL);

    thrd_t other;
    assert(thrd_create(&other, touch_in_c11, NULL) == thrd_success);
    thrd_join(other, NULL);

    in_turn(first, second);
}
