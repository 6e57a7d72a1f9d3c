// Each thread scans the whole of one read-only table of 32 MB, and lives until all have.
#include "workload.h"

enum { LENGTH = 4000000 };

static long *table, length;
static pthread_barrier_t all;

static unsigned long scan(long number) {
    unsigned long sum = number;
    for (long i = 0; i < length; i++) sum += table[i];
    pthread_barrier_wait(&all);
    return sum;
}

int main(int count, char **words) {
    length = (long)LENGTH * argument(count, words, 1);
    long threads = argument(count, words, 2);
    table = malloc(length * sizeof *table);
    require(table != NULL, "malloc");
    for (long i = 0; i < length; i++) table[i] = i;
    pthread_barrier_init(&all, NULL, threads);
    printf("%016lx\n", on_threads(threads, scan));
}
