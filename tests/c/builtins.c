// expect: race
// flags: -O2 -U_FORTIFY_SOURCE
// The calls that gcc would expand in place, out of its own sight.
#include "support.h"
#include <stdio.h>
#include <string.h>

char to[9][32], from[32] = "abcdef";
static const char digits[] = "0001020304";
volatile int three = 3;
// A comparison of constants is a constant.
static int order = __builtin_memcmp("ab", "ac", 2);

static void call(void) {
    USE(__builtin_memset(to[0], 1, 24)); // side A
    USE(__builtin_memcpy(to[1], from, 24)); // side B
    USE(__builtin_memmove(to[2], from, 24)); // side C
    USE(__builtin_memcpy(to[3], digits + 2 * three, 2)); // side D
    USE(__builtin_strcpy(to[4], "a constant")); // side E
    USE(__builtin_memcpy(to[5], from, three & 15)); // side F
    USE(sprintf(to[6], "%s", "a constant")); // side G
    USE(__builtin_memcmp(to[7], from, 16) == 0); // side H
    USE(__builtin_strcmp(to[8], "a")); // side I
}

static void poke(void) {
    USE(to[0][23]); // side A
    USE(to[1][23]); // side B
    USE(to[2][23]); // side C
    USE(to[3][1]); // side D
    USE(to[4][10]); // side E
    USE(to[5][2]); // side F
    USE(to[6][10]); // side G
    USE(to[7][0] = 1); // side H
    USE(to[8][0] = 1); // side I
    USE(to[0][24] + to[1][24] + to[2][24] + to[3][2] + to[4][11] + to[5][3] + to[6][11]);
}

int main(void) {
    in_turn(call, poke);
    assert(order < 0 && !strcmp(to[3], "03") && !strcmp(to[5], "abc"));
}
