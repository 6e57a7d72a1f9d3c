// Waves of threads allocate blocks of many sizes, and free their own and each other's.
#include "workload.h"
#include <mimalloc.h>
#include <stdatomic.h>

enum { WAVES = 16, JOBS = 64, STEPS = 1500, KEPT = 200, SLOTS = 1000 };

// Blocks pass through here to other threads, and outlive the one that allocated them.
static _Atomic(unsigned long *) slots[SLOTS];
static long wave, threads;

// A block's words count down from its length.
static unsigned long *make(unsigned long *state) {
    unsigned long most = below(state, 200) ? 2 << below(state, 5) : 2000;
    unsigned long length = 1 + below(state, most), *block = mi_malloc(length * sizeof *block);
    require(block != NULL, "mi_malloc");
    for (unsigned long i = 0; i < length; i++) block[i] = length - i;
    return block;
}

static unsigned long consume(unsigned long *block) {
    unsigned long sum = 0;
    for (unsigned long i = 0; block && i < block[0]; i++) sum += block[i];
    mi_free(block);
    return sum;
}

static unsigned long work(long first) {
    unsigned long sum = 0, *kept[KEPT] = {0};
    for (long job = first; job < JOBS; job += threads) {
        unsigned long state = wave * JOBS + job;
        for (int step = 0; step < STEPS; step++) {
            unsigned long **place = &kept[below(&state, KEPT)];
            if (below(&state, 4) == 0) *place = atomic_exchange(&slots[below(&state, SLOTS)], *place);
            sum += consume(*place);
            *place = make(&state);
        }
    }
    for (int i = 0; i < KEPT; i++) sum += consume(kept[i]);
    return sum;
}

int main(int count, char **words) {
    long waves = WAVES * argument(count, words, 1);
    threads = argument(count, words, 2);
    unsigned long sum = 0;
    for (wave = 0; wave < waves; wave++) sum += on_threads(threads, work);
    for (int i = 0; i < SLOTS; i++) sum += consume(slots[i]);
    printf("%016lx\n", sum);
}
