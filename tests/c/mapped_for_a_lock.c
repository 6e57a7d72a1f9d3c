// expect: race
// A lock of the program's own may map memory, and hand it on through atomics that are ignored.
#include <racewatch.h>
#include <sys/mman.h>

#include "support.h"

int lock, *waiter;

void first(void) {
    if (fixed()) __tsan_mutex_pre_lock(&lock, 0), __tsan_mutex_pre_divert(&lock, 0);
    int *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // side A
    if (fixed()) __tsan_mutex_post_divert(&lock, 0);
    if (fixed()) __atomic_store_n(&waiter, page, __ATOMIC_RELEASE);
    else __atomic_store_n(&waiter, page, __ATOMIC_RELAXED);
    if (fixed()) __tsan_mutex_post_lock(&lock, 0, 0);
}

void second(void) {
    __atomic_fetch_add(__atomic_load_n(&waiter, __ATOMIC_ACQUIRE), 1, __ATOMIC_RELAXED); // side A
}

int main(void) { unordered(first, second); }
