// Findings that look alike. Each word on the command line adds one; `fixed` orders all.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#define NOINLINE __attribute__((noinline))

static std::vector<std::string> words;
static bool has(const char *word) { return std::count(words.begin(), words.end(), word); }

template <class F, class G> void in_turn(F first, G second) {
    auto order = has("fixed") ? std::memory_order_seq_cst : std::memory_order_relaxed;
    std::atomic<bool> done{false};
    std::thread early([&] { first(); done.store(true, order); });
    while (!done.load(order)) std::this_thread::yield();
    second();
    early.join();
}

volatile long balance;
NOINLINE long peek() { return balance; }
NOINLINE long bill() { return 2 * balance; }
NOINLINE void deposit() { balance = 5; }

template <class F> void twice(F work) { in_turn(work, work); }
NOINLINE void count(long *p) {
    twice([p] { ++*p; });
}
NOINLINE void move_money(long *p) {
    twice([p] { ++*p; });
}

// The accesses are std's, and only its callers tell them apart.
int many[400];
NOINLINE void fill_most() { for (int i = 0; i < 396; i += 2) std::swap(many[i], many[i + 1]); }
NOINLINE void fill_last() { std::swap(many[398], many[399]); }
NOINLINE void clear_all() { for (volatile int &each : many) each = 0; }

static void take(pthread_mutex_t *lock) { pthread_mutex_lock(lock); }
NOINLINE void both(pthread_mutex_t *outer, pthread_mutex_t *inner) {
    take(outer); take(inner);
    pthread_mutex_unlock(inner); pthread_mutex_unlock(outer);
}
pthread_mutex_t inode, journal, peer, routes;
NOINLINE void disk_write() { both(&inode, &journal); asm(""); }
NOINLINE void disk_sync() { both(&inode, &journal); asm("nop"); }
NOINLINE void disk_flush() { both(&journal, &inode); asm(""); }
NOINLINE void net_send() { both(&peer, &routes); asm(""); }
NOINLINE void net_reroute() { both(&routes, &peer); asm(""); }

int main(int size, char **all) {
    words.assign(all + 1, all + size);
    static long hits, money;
    bool bills = has("bill");
    if (has("peek")) in_turn([=] { peek(); if (bills) bill(); }, deposit);
    if (has("lambdas")) count(&hits), move_money(&money);
    if (has("std")) in_turn([] { fill_most(); fill_last(); }, clear_all);
    if (has("disk")) disk_write();
    if (has("sync")) disk_sync();
    if (has("disk") && !has("fixed")) disk_flush();
    if (has("net")) net_send();
    if (has("net") && !has("fixed")) net_reroute();
}
