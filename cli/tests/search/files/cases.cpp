// Cases of GoogleTest. Only one schedule in many fails the second.
#include "twice.h"
#include <gtest/gtest.h>

TEST(Counter, Adds) {
    EXPECT_EQ(twice([](std::atomic<int> &count) { count++; }), 2);
}

TEST(Counter, Loses) {
    EXPECT_EQ(twice([](std::atomic<int> &count) { count = count + 1; }), 2);
}

TEST(Alone, Idles) {}
