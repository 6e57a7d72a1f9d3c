// A thread races after `main` has returned, unless there is an argument.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

int shared;
static atomic_int exiting;

static void on_exiting(void) {
    shared = 1;
    atomic_store_explicit(&exiting, 1, memory_order_relaxed);
}

static void *late(void *is_fixed) {
    while (!atomic_load_explicit(&exiting, memory_order_relaxed)) sched_yield();
    for (int turn = 0; turn < 100; turn++) sched_yield();
    if (!is_fixed) shared = 2;
    return NULL;
}

int main(int count, char **words) {
    pthread_t thread;
    atexit(on_exiting);
    pthread_create(&thread, NULL, late, count > 1 ? words : NULL);
    pthread_detach(thread);
}
