// Times a wait by the cycle counter, in each usual way to read it.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>
#include <x86intrin.h>

static uint64_t intrinsic(void) {
    return __rdtsc();
}

static uint64_t with_processor(void) {
    unsigned processor;
    return __rdtscp(&processor);
}

static uint64_t halves(void) {
    uint64_t low, high;
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
    return high << 32 | low;
}

static uint64_t narrow_halves(void) {
    uint32_t low, high, processor;
    __asm__ volatile("rdtscp; lfence" : "=c"(processor), "=d"(high), "=a"(low));
    return (uint64_t)high << 32 | low;
}

static uint64_t joined(void) {
    uint64_t all;
    __asm__ volatile("lfence\n\trdtsc\n\tshl $32, %%rdx\n\tor %%rdx, %%rax" : "=a"(all) : : "rdx", "cc");
    return all;
}

static uint64_t moved(void) {
    uint32_t low, high;
    __asm__ volatile("RDTSCP\n\tmov %%edx, %0\n\tmov %%eax, %1" : "=r"(high), "=r"(low) : : "rax", "rcx", "rdx");
    return (uint64_t)high << 32 | low;
}

static uint64_t cycles_of(uint64_t (*read)(void), long milliseconds) {
    uint64_t start = read();
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
    return read() - start;
}

static void *work(void *searched) {
    uint64_t (*const ways[])(void) = {intrinsic, with_processor, halves, narrow_halves, joined, moved};
    for (int way = 0; way < 6; way++) {
        uint64_t before = intrinsic(), between = ways[way]();
        assert(before <= between && between <= intrinsic());
        if (searched) {
            uint64_t ratio = cycles_of(ways[way], 100000) / cycles_of(ways[way], 100);
            assert(990 <= ratio && ratio <= 1010);
        }
    }
    // Readings take ever longer, but those that calibrate the counter stay close together.
    for (int round = 0; searched && round < 1000; round++) {
        uint64_t before = intrinsic();
        clock_gettime(CLOCK_REALTIME, &(struct timespec){0});
        assert(intrinsic() - before < 10000);
    }
    return NULL;
}

int main(int words, char **word) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, words > 1 ? word : NULL);
    pthread_join(thread, NULL);
}
