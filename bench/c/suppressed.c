// Threads hash blocks of their own, and count each in a statistic that has no lock. That race is hot,
// and suppressed.supp keeps it out.
#include "workload.h"

enum { JOBS = 64, BLOCKS = 8000, WORDS = 32 };

// It loses counts, and stays out of the checksum.
long hashed;
static long jobs, threads;

__attribute__((noinline)) static void count_block(void) { hashed++; }

static unsigned long work(long first) {
    unsigned long sum = 0, *block = malloc(WORDS * sizeof *block);
    require(block != NULL, "malloc");
    for (long job = first; job < jobs; job += threads) {
        unsigned long state = job;
        for (int i = 0; i < WORDS; i++) block[i] = i;
        for (int step = 0; step < BLOCKS; step++) {
            for (int i = 0; i < WORDS; i++) sum += block[below(&state, WORDS)] += i;
            count_block();
        }
    }
    free(block);
    return sum;
}

int main(int count, char **words) {
    jobs = JOBS * argument(count, words, 1);
    threads = argument(count, words, 2);
    printf("%016lx\n", on_threads(threads, work));
}
