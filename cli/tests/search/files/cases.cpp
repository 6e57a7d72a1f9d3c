// Cases of GoogleTest. Only one schedule in many fails the second.
#include <atomic>
#include <gtest/gtest.h>
#include <thread>

static int twice(void (*add)(std::atomic<int> &)) {
    std::atomic<int> count{0};
    std::thread other([&] { add(count); });
    add(count);
    other.join();
    return count;
}

TEST(Counter, Adds) {
    EXPECT_EQ(twice([](std::atomic<int> &count) { count++; }), 2);
}

TEST(Counter, Loses) {
    EXPECT_EQ(twice([](std::atomic<int> &count) { count = count + 1; }), 2);
}

TEST(Alone, Idles) {}
