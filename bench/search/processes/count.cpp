// Two threads count in two ways.
#include <gtest/gtest.h>

#include <atomic>
#include <mutex>
#include <thread>

TEST(Two, Count) {
    std::atomic<int> atomic{0};
    std::mutex mutex;
    int locked = 0;
    auto count = [&] {
        atomic++;
        std::lock_guard<std::mutex> guard(mutex);
        locked++;
    };
    std::thread first(count), second(count);
    first.join();
    second.join();
    EXPECT_EQ(atomic + locked, 4);
}
