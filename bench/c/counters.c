// Threads add to random counters of one table, with relaxed atomics.
#include "workload.h"
#include <stdatomic.h>

enum { COUNTERS = 16384, JOBS = 64, STEPS = 25000 };

static atomic_ulong counters[COUNTERS];
static long jobs, threads;

static unsigned long work(long first) {
    for (long job = first; job < jobs; job += threads) {
        unsigned long state = job;
        for (int step = 0; step < STEPS; step++)
            atomic_fetch_add_explicit(&counters[below(&state, COUNTERS)], 1, memory_order_relaxed);
    }
    return 0;
}

int main(int count, char **words) {
    jobs = JOBS * argument(count, words, 1);
    threads = argument(count, words, 2);
    on_threads(threads, work);
    unsigned long sum = 0;
    for (int i = 0; i < COUNTERS; i++) sum = sum * 31 + atomic_load_explicit(&counters[i], memory_order_relaxed);
    printf("%016lx\n", sum);
}
