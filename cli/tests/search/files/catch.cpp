// Cases of Catch2. Only one schedule in many fails the second.
#include "twice.h"
#include <catch2/catch.hpp>

TEST_CASE("adds, in one step", "[sound]") {
    REQUIRE(twice([](std::atomic<int> &count) { count++; }) == 2);
}

TEST_CASE("adds [in two]") {
    REQUIRE(twice([](std::atomic<int> &count) { count = count + 1; }) == 2);
}

TEST_CASE("idles", "[sound]") {}
