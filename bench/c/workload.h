// What the programs share. Each is run as `NAME [SCALE [THREADS]]`, like the Rust workloads.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static int argument(int count, char **words, int position) {
    int value = position < count ? atoi(words[position]) : 1;
    if (value < 1) {
        fprintf(stderr, "usage: %s [SCALE [THREADS]]\n", words[0]);
        exit(2);
    }
    return value;
}

static inline void require(int condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

// The next random number below `bound`.
static inline unsigned long below(unsigned long *state, unsigned long bound) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (*state >> 33) % bound;
}

typedef struct {
    pthread_t thread;
    unsigned long (*work)(long);
    long number;
} Worker;

static inline void *start_worker(void *worker) {
    return (void *)((Worker *)worker)->work(((Worker *)worker)->number);
}

// Runs `work` on `threads` threads, each with its number, and adds up their results.
static inline unsigned long on_threads(long threads, unsigned long (*work)(long)) {
    Worker *workers = (Worker *)calloc(threads, sizeof *workers);
    require(workers != NULL, "calloc");
    for (long i = 0; i < threads; i++) {
        workers[i].work = work;
        workers[i].number = i;
        require(!pthread_create(&workers[i].thread, NULL, start_worker, &workers[i]), "pthread_create");
    }
    unsigned long sum = 0;
    for (long i = 0; i < threads; i++) {
        void *result;
        require(!pthread_join(workers[i].thread, &result), "pthread_join");
        sum += (unsigned long)result;
    }
    free(workers);
    return sum;
}
