// Producers with and without tokens, and consumers of one item and of several, on blocks that are soon reused.
#include <atomic>
#include <cassert>
#include <thread>
#include <vector>

#include "concurrentqueue.h"

struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
    static const size_t BLOCK_SIZE = 2, EXPLICIT_INITIAL_INDEX_SIZE = 2, IMPLICIT_INITIAL_INDEX_SIZE = 2;
};

constexpr int EACH = 8;

int main() {
    moodycamel::ConcurrentQueue<int, Traits> queue(2);
    std::atomic<int> taken{0};
    int sums[2] = {};
    std::vector<std::thread> threads;
    threads.emplace_back([&] {
        for (int item = 1; item <= EACH; item++) queue.enqueue(item);
    });
    threads.emplace_back([&] {
        moodycamel::ProducerToken token(queue);
        for (int item = 1; item <= EACH; item++) queue.enqueue(token, item);
    });
    for (int side : {0, 1})
        threads.emplace_back([&, side] {
            while (taken.load(std::memory_order_relaxed) < 2 * EACH) {
                int items[3];
                int count = side ? queue.try_dequeue_bulk(items, 3) : queue.try_dequeue(items[0]);
                for (int at = 0; at < count; at++) sums[side] += items[at];
                if (count) taken.fetch_add(count, std::memory_order_relaxed);
                else std::this_thread::yield();
            }
        });
    for (auto &thread : threads) thread.join();
    assert(sums[0] + sums[1] == EACH * (EACH + 1));
}
