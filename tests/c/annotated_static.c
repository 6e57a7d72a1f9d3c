// expect: race
// Destroying a static lock does nothing, however the flags say that it is static.
#include <racewatch.h>

#include "support.h"

struct lock { long word; int flags, data; };
struct lock unconstructed, linked = {.flags = RACEWATCH_MUTEX_LINKER_INIT}, spared, constructed;

NOINLINE void use(struct lock *lock) {
    __tsan_mutex_pre_lock(lock, lock->flags);
    __tsan_mutex_post_lock(lock, lock->flags, 0); // side A via __tsan_mutex_post_lock
    lock->data++;
    __tsan_mutex_pre_unlock(lock, 0);
    __tsan_mutex_post_unlock(lock, 0);
}

void use_static(void) { use(&unconstructed), use(&linked), use(&spared); }

void destroy_static(void) {
    __tsan_mutex_destroy(&unconstructed, RACEWATCH_MUTEX_NOT_STATIC);
    __tsan_mutex_destroy(&linked, 0);
    __tsan_mutex_destroy(&spared, RACEWATCH_MUTEX_LINKER_INIT);
    use_static();
}

void use_constructed(void) { use(&constructed); }
void destroy_constructed(void) {
    __tsan_mutex_destroy(&constructed, RACEWATCH_MUTEX_NOT_STATIC); // side A via __tsan_mutex_destroy
}

int main(void) {
    unordered(use_static, destroy_static);
    __tsan_mutex_create(&constructed, RACEWATCH_MUTEX_NOT_STATIC);
    in_turn(use_constructed, destroy_constructed);
}
