// Two threads add to one count, for the cases of each test framework.
#include <atomic>
#include <thread>

static int twice(void (*add)(std::atomic<int> &)) {
    std::atomic<int> count{0};
    std::thread other([&] { add(count); });
    add(count);
    other.join();
    return count;
}
