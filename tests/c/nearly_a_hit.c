// expect: race
// Each access adds one byte to those that its thread has just touched, and only that byte is shared.
#include "support.h"

typedef int __attribute__((aligned(1), may_alias)) loose_int;
typedef union {
    char bytes[16];
    short shorts[8];
    int ints[4];
    long longs[2];
} words;

volatile words a, b, c, d, e, f;

NOINLINE void write_all_but(volatile words *some, int gap) {
    for (int at = 0; at < 16; at++)
        if (at != gap) some->bytes[at] = 1;
}

NOINLINE void first(void) {
    write_all_but(&a, 5);
    a.bytes[5] = 1; // side A
    write_all_but(&b, 7);
    b.shorts[3] = 1; // side B
    write_all_but(&c, 4);
    c.ints[1] = 1; // side C
    write_all_but(&d, 3);
    d.longs[0] = 1; // side D
    write_all_but(&e, 8);
    *(volatile loose_int *)&e.bytes[5] = 1; // side E
    write_all_but(&f, 3);
    USE(f.shorts[1]); // side F
}

NOINLINE void second(void) {
    USE(a.bytes[5]); // side A
    USE(b.bytes[7]); // side B
    USE(c.bytes[4]); // side C
    USE(d.bytes[3]); // side D
    USE(e.bytes[8]); // side E
    f.bytes[3] = 2; // side F
}

int main(void) { in_turn(first, second); }
