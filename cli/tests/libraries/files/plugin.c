// Two calls of `add` overlap. Each takes the lock if it is told to.
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int arrivals;
int *count, guarded_by_caller;

// The host has a function of this name too.
int whose(void) { return 1; }

__attribute__((constructor)) static void start(void) { count = calloc(1, sizeof *count); }

static void meet(int all) {
    __atomic_fetch_add(&arrivals, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&arrivals, __ATOMIC_RELAXED) < all) sched_yield();
}

int add(int is_locked) {
    meet(2);
    if (is_locked) pthread_mutex_lock(&lock);
    ++*count; // the count
    if (is_locked) pthread_mutex_unlock(&lock);
    meet(4);
    return whose();
}

void add_guarded(void) { guarded_by_caller++; }
