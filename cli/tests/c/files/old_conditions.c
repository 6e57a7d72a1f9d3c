// Asks for the condition variables of glibc 2.2.5, as libraries do that are built to run anywhere.
#include <pthread.h>
#include <sched.h>

#define OLD(name) __asm__(".symver pthread_cond_" #name ",pthread_cond_" #name "@GLIBC_2.2.5");
OLD(init) OLD(wait) OLD(signal) OLD(destroy)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition;
static int ready, sent;
int message;

static void *send_message(void *late) {
    if (!late) message = 1;
    pthread_mutex_lock(&mutex);
    ready = 1;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
    if (late) message = 1;
    __atomic_store_n(&sent, 1, __ATOMIC_RELAXED);
    return 0;
}

int meet(int late) {
    pthread_t sender;
    pthread_cond_init(&condition, 0);
    pthread_mutex_lock(&mutex);
    pthread_create(&sender, 0, send_message, late ? &sender : 0);
    while (!ready) pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
    while (!__atomic_load_n(&sent, __ATOMIC_RELAXED)) sched_yield();
    int got = message;
    return pthread_join(sender, 0) || pthread_cond_destroy(&condition) || !got;
}
