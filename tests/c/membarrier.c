// expect: race
// A compiler barrier pairs with membarrier, but not with another compiler barrier.
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support.h"

int early, read_first, published, late, turn;

static void heavy(void) { assert(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0); }

static void heavy_if_fixed(void) { fixed() ? heavy() : __atomic_signal_fence(__ATOMIC_SEQ_CST); }

static void *wait_for_registration(void *unused) {
    early = 1;
    pass_turn(&turn, 1);
    await_turn(&turn, 2);
    return unused;
}

static void read_lightly(void) { USE(read_first); } // side A

static void reclaim(void) {
    heavy_if_fixed();
    read_first = 1; // side A
}

static void publish(void) {
    published = 1; // side B
    heavy_if_fixed();
    if (!fixed()) late = 1; // side C
}

static void use_lightly(void) {
    USE(published); // side B
    USE(late);      // side C
}

// So many that no table of hashes keeps them apart.
static int stored[4096], loaded[4096], elsewhere;

static void store_many(void) {
    elsewhere = 1; // side D
    for (int i = 0; i < 4096; i++) __atomic_store_n(&stored[i], 1, __ATOMIC_RELAXED);
}

static void load_others(void) {
    for (int i = 0; i < 4096; i++) USE(__atomic_load_n(fixed() ? &stored[i] : &loaded[i], __ATOMIC_RELAXED));
    heavy();
    USE(elsewhere); // side D
}

// An atomic turn would be a light half, so this one is not checked.
static volatile int has_stored;
__attribute__((no_sanitize("thread"))) static NOINLINE int swap_stored(int now) { return now ? has_stored = now : has_stored; }
static void *store_and_tell(void *unused) { return store_many(), swap_stored(1), unused; }

int main(void) {
    pthread_t thread = spawn(wait_for_registration, NULL);
    await_turn(&turn, 1);
    assert(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0);
    heavy();
    early = 2;
    pass_turn(&turn, 2);
    pthread_join(thread, NULL);

    unordered(read_lightly, reclaim);
    unordered(publish, use_lightly);

    thread = spawn(store_and_tell, NULL);
    while (!swap_stored(0)) sched_yield();
    load_others();
    pthread_join(thread, NULL);
}
