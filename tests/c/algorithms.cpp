// expect: race
// flags: -O2
// The C++ library does these with builtins.
#include "support.h"
#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>

std::array<char, 24> filled, source;
std::array<int, 6> copied, numbers;
std::array<unsigned char, 16> compared, other;
char split[8];
static_assert(std::string_view("ab") < std::string_view("ac"));

static void call() {
    filled.fill('a'); // side A
    USE(std::copy(numbers.begin(), numbers.end(), copied.begin())); // side B
    USE(compared == other); // side C
    USE(__builtin_memcpy(split, &source, std::tuple_size<std::tuple<int, int>>::value)); // side D
}

static void poke() {
    USE(filled[23]); // side A
    USE(copied[5]); // side B
    USE(compared[0] = 1); // side C
    USE(split[1]); // side D
    USE(split[2]);
}

int main() { in_turn(call, poke); }
