// expect: race
// shows: stack of
// A stack that the program has supplied keeps its past, whatever has become of its contents.
#include "support.h"
#include <sys/mman.h>

#define SIZE (1 << 20)

char *stack;
long *local;

NOINLINE void *work(void *unused) {
    long value;
    __atomic_store_n(&local, &value, __ATOMIC_RELAXED);
    *(volatile long *)&value = 1; // side A
    return unused;
}

void run(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, SIZE);
    assert(pthread_create(&thread, &attributes, work, NULL) == 0);
    pthread_join(thread, NULL);
    // With it goes glibc's record of the thread.
    madvise(stack, SIZE, MADV_DONTNEED);
}

void reuse(void) {
    *__atomic_load_n(&local, __ATOMIC_RELAXED) = 0; // side A
}

int main(void) {
    stack = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    in_turn(run, reuse);
}
