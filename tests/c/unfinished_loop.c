// expect: race
// What a loop has done so far is checked, though the process ends inside it.
#include "support.h"
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIZE (1 << 20)

unsigned char *bytes;

void stop(int signal) { _exit(0); }

void write_one(void) {
    bytes[5] = 1; // side A
}

NOINLINE void scramble(unsigned char *at, long count, unsigned state) {
    for (long i = 0; i < count; i++) at[i] = state = state * state + 12345; // side A
}

void run_on(void) { scramble(bytes, 2 * SIZE + fixed(), getpid()); }

int main(void) {
    bytes = mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(bytes + SIZE, SIZE, PROT_NONE);
    signal(SIGSEGV, stop);
    in_turn(write_one, run_on);
}
