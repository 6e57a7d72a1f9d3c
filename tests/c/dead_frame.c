// expect: race
// The earlier write is that of the local which is there now, and not of one that was there before.
#include "support.h"

long *lent;
int turn;

NOINLINE void checksum(void) {
    long sums[64];
    for (int i = 0; i < 64; i++) sums[i] = i;
    USE(sums);
}

NOINLINE void submit(void) {
    long request[8];
    request[0] = 7; // side A via submit not checksum
    if (fixed()) __atomic_thread_fence(__ATOMIC_RELEASE);
    __atomic_store_n(&lent, request, __ATOMIC_RELAXED);
    pass_turn(&turn, 1);
    while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) != 2) sched_yield();
}

void *serve(void *unused) {
    await_turn(&turn, 1);
    USE(*__atomic_load_n(&lent, __ATOMIC_ACQUIRE)); // side A
    __atomic_store_n(&turn, 2, __ATOMIC_RELEASE);
    return unused;
}

int main(void) {
    pthread_t server = spawn(serve, NULL);
    for (int i = 0; i < 1000; i++) checksum();
    submit();
    pthread_join(server, NULL);
}
