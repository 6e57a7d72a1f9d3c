// An extension has its host clear a block, and then goes on until its history has lost that call.
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#ifdef EXTENSION
char block[64];
static int flood[1 << 20];

void work(void (*clear)(char *)) {
    clear(block);
    for (int i = 0; i < 1 << 20; i++) ((volatile int *)flood)[i] = i;
}
#else
static void *extension;
static int is_done;

static void clear(char *block) { memset(block, 0, 64); }

static void *call(void *unused) {
    ((void (*)(void (*)(char *)))dlsym(extension, "work"))(clear);
    __atomic_store_n(&is_done, 1, __ATOMIC_RELAXED);
    return unused;
}

int main(int count, char **arguments) {
    extension = dlopen("./extension.so", RTLD_NOW);
    char *block = dlsym(extension, "block");
    pthread_t thread;
    pthread_create(&thread, NULL, call, NULL);
    while (!__atomic_load_n(&is_done, __ATOMIC_RELAXED)) sched_yield();
    if (count == 1) pthread_join(thread, NULL);
    clear(block);
    return count == 1 ? 0 : pthread_join(thread, NULL);
}
#endif
