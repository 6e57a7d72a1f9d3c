// expect: race
// As Abseil's does, a lock of the program's own maps memory for a waiter, and hands it on through
// atomics that are ignored. The program's other mappings are still writes.
#include <racewatch.h>
#include <sys/mman.h>

#include "support.h"

int lock, *waiter, *other;

#define PAGE() mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)

void first(void) {
    __tsan_mutex_pre_lock(&lock, RACEWATCH_MUTEX_TRY_LOCK);
    __tsan_mutex_pre_divert(&lock, 0);
    int *page = PAGE();
    __tsan_mutex_post_divert(&lock, 0);
    __atomic_store_n(&waiter, page, __ATOMIC_RELEASE);
    __tsan_mutex_post_lock(&lock, RACEWATCH_MUTEX_TRY_LOCK | RACEWATCH_MUTEX_TRY_LOCK_FAILED, 0);

    page = PAGE(); // side A
    if (fixed()) __atomic_store_n(&other, page, __ATOMIC_RELEASE);
    else __atomic_store_n(&other, page, __ATOMIC_RELAXED);
}

void second(void) {
    __tsan_mutex_pre_signal(&lock, 0);
    int *page = __atomic_load_n(&waiter, __ATOMIC_ACQUIRE);
    __tsan_mutex_pre_divert(&lock, 0);
    __atomic_fetch_add(page, 1, __ATOMIC_RELEASE);
    __tsan_mutex_post_divert(&lock, 0);
    __tsan_mutex_post_signal(&lock, 0);

    __atomic_fetch_add(__atomic_load_n(&other, __ATOMIC_ACQUIRE), 1, __ATOMIC_RELAXED); // side A
}

int main(void) { unordered(first, second); }
