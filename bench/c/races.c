// 1,000 distinct races: as many functions each count in a word of their own, on one thread after
// another. Only a relaxed atomic says whose turn it is.
#include "workload.h"
#include <sched.h>
#include <stdatomic.h>

// Calls them all. src/build/libraries.rs writes it and them.
long count_all(void);

static atomic_long turn;
static long turns, threads;

static unsigned long work(long first) {
    unsigned long sum = 0;
    for (long own = first; own < turns; own += threads) {
        while (atomic_load_explicit(&turn, memory_order_relaxed) != own) sched_yield();
        sum += count_all();
        atomic_store_explicit(&turn, own + 1, memory_order_relaxed);
    }
    return sum;
}

int main(int count, char **words) {
    threads = argument(count, words, 2);
    turns = threads * argument(count, words, 1);
    printf("%016lx\n", on_threads(threads, work));
}
