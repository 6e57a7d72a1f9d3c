// A detached thread for each request reads a table that never changes. Nothing orders a request
// before a later one. THREADS of them are in flight.
#include "workload.h"
#include <sched.h>
#include <stdatomic.h>

enum { ROUTES = 4096, STRIDE = 64, REQUESTS = 20000 };

static long routes[ROUTES];
// A request adds its sum above bit 24, and counts itself below. So one relaxed atomic holds both.
enum { COUNT_BITS = 24 };
static atomic_ulong tally;

static long served(void) {
    return atomic_load_explicit(&tally, memory_order_relaxed) % (1 << COUNT_BITS);
}

static void *serve(void *unused) {
    long sum = 0;
    for (int i = 0; i < ROUTES; i += STRIDE) sum += routes[i];
    atomic_fetch_add_explicit(&tally, (sum << COUNT_BITS) + 1, memory_order_relaxed);
    return unused;
}

int main(int count, char **words) {
    long requests = REQUESTS * argument(count, words, 1), threads = argument(count, words, 2);
    require(requests < 1 << COUNT_BITS, "the requests can be counted");
    for (long i = 0; i < ROUTES; i++) routes[i] = i * i;
    for (long i = 0; i < requests; i++) {
        while (served() <= i - threads) sched_yield();
        pthread_t thread;
        require(!pthread_create(&thread, NULL, serve, NULL), "pthread_create");
        require(!pthread_detach(thread), "pthread_detach");
    }
    while (served() < requests) sched_yield();
    printf("%016lx\n", atomic_load_explicit(&tally, memory_order_relaxed));
}
