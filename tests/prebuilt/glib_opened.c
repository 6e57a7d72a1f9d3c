// expect: race
// links: -Wl,--as-needed -lglib-2.0
// A library that comes with `dlopen`, for its opener alone, has its model too, also the second time.
#include <dlfcn.h>
#include <unistd.h>

#include "../c/support.h"

static void (*lock)(void *), (*unlock)(void *);
static void *mutexes[2];
static int guarded, raced;

static void with_one(void) {
    lock(&mutexes[0]);
    guarded++;
    unlock(&mutexes[0]);
}

static void with_own(void) {
    void *own = &mutexes[gettid() == getpid()];
    lock(own);
    raced++; // side A
    unlock(own);
}

int main(void) {
    assert(dlclose(dlopen("libglib-2.0.so.0", RTLD_NOW | RTLD_LOCAL)) == 0);
    void *glib = dlopen("libglib-2.0.so.0", RTLD_NOW | RTLD_LOCAL);
    lock = dlsym(glib, "g_mutex_lock"), unlock = dlsym(glib, "g_mutex_unlock");
    unordered(with_one, with_one);
    in_turn(with_own, with_own);
    return guarded + raced != 4;
}
