// Cases of Catch2. Only one schedule in many fails the second.
#include <atomic>
#include <catch2/catch.hpp>
#include <thread>

static int twice(void (*add)(std::atomic<int> &)) {
    std::atomic<int> count{0};
    std::thread other([&] { add(count); });
    add(count);
    other.join();
    return count;
}

TEST_CASE("adds, in one step", "[sound]") {
    REQUIRE(twice([](std::atomic<int> &count) { count++; }) == 2);
}

TEST_CASE("adds [in two]") {
    REQUIRE(twice([](std::atomic<int> &count) { count = count + 1; }) == 2);
}

TEST_CASE("idles", "[sound]") {}
