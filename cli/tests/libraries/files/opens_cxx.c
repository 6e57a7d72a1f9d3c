// Calls `store` of opened.so in two threads: with an argument, on the same place.
#include <dlfcn.h>
#include <pthread.h>

int places[2];
static void (*store)(int *);

static void *call(void *place) { return store(place), NULL; }

int main(int count, char **arguments) {
    store = dlsym(dlopen("./opened.so", RTLD_NOW), "store");
    pthread_t thread;
    pthread_create(&thread, NULL, call, places);
    call(places + (count == 1));
    return pthread_join(thread, NULL);
}
