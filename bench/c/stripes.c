// One thread locks all stripes of a table, from a start that rotates. The orders form many cycles,
// which both detectors search for and report.
#include "workload.h"

// TSan follows at most 64 held locks.
enum { STRIPES = 60 };

static struct {
    pthread_mutex_t lock;
    unsigned long value;
} stripes[STRIPES];

int main(int count, char **words) {
    long rounds = STRIPES * argument(count, words, 1);
    unsigned long sum = 1;
    for (int i = 0; i < STRIPES; i++) pthread_mutex_init(&stripes[i].lock, NULL);
    for (long start = 0; start < rounds; start++) {
        for (long i = start; i < start + STRIPES; i++) pthread_mutex_lock(&stripes[i % STRIPES].lock);
        sum = stripes[start % STRIPES].value += sum * 31;
        for (long i = start; i < start + STRIPES; i++) pthread_mutex_unlock(&stripes[i % STRIPES].lock);
    }
    printf("%016lx\n", sum);
}
