// Two threads count in two ways.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int atomic;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int locked;

static void *count(void *unused) {
    atomic_fetch_add(&atomic, 1);
    pthread_mutex_lock(&mutex);
    locked++;
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, count, 0);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
    assert(atomic == 2 && locked == 2);
}
