// Calls `add` of plugin.so in two threads, and prints whose `whose` that has got.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static int (*add)(int);

int whose(void) { return 0; }

static void *call(void *is_locked) { return (void *)(long)add(is_locked != NULL); }

int main(int count, char **arguments) {
    void *plugin = dlopen("./plugin.so", BINDING | RTLD_DEEPBIND), *is_locked = count == 1 ? arguments : NULL;
    if (plugin == NULL || dlerror() != NULL) return 1;
    add = dlsym(plugin, "add");
    pthread_t thread;
    pthread_create(&thread, NULL, call, is_locked);
    printf("whose %ld\n", (long)call(is_locked));
    return pthread_join(thread, NULL);
}
