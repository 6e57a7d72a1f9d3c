// Each scenario needs some of its orderings, and has others that are stronger than they need be.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static int letter, seen[2];
static atomic_int posted, passed_on, count, wants[2];

static void *post(void *unused) {
    letter = 7;
    atomic_store_explicit(&posted, 1, memory_order_release); // posts
    atomic_fetch_add(&count, 1); // counts
    return 0;
}

static void *pass_on(void *unused) {
    while (!atomic_load_explicit(&posted, memory_order_acquire)) sched_yield(); // takes
    atomic_thread_fence(memory_order_release); // fences
    atomic_store_explicit(&passed_on, 1, memory_order_relaxed);
    return 0;
}

static void *receive(void *unused) {
    while (!__atomic_load_n((int *)&passed_on,
                            __ATOMIC_ACQUIRE)) sched_yield(); // receives
    assert(letter == 7);
    return 0;
}

static void *ask(void *side) {
    int own = side != 0;
    atomic_store_explicit(&wants[own], 1, memory_order_seq_cst); // asks
    seen[own] = atomic_load(&wants[!own]); // looks
    return 0;
}

int unused(void) { return atomic_load_explicit(&count, memory_order_acquire); } // unused

int main(int argc, char **argv) {
    void *(*parts[2][3])(void *) = {{post, pass_on, receive}, {ask, ask}};
    int asks = argc > 1;
    pthread_t threads[3];
    for (long i = 0; i < 3 - asks; i++) pthread_create(&threads[i], 0, parts[asks][i], (void *)i);
    for (long i = 0; i < 3 - asks; i++) pthread_join(threads[i], 0);
    assert(!asks || seen[0] || seen[1]);
}
