// expect: race
// Each misaligned access starts in a word that hits, and only its last byte is shared.
#include "support.h"
#include <stdint.h>

_Alignas(8) unsigned char bytes[160];

struct header {
    uint64_t length;
    uint32_t kind;
};

NOINLINE void put16(void *at) { *(uint16_t *)at = 1; } // side A
NOINLINE void put32(void *at) { *(uint32_t *)at = 1; } // side B
NOINLINE void put64(void *at) { *(uint64_t *)at = 1; } // side C
NOINLINE uint64_t get64(void *at) { return *(uint64_t *)at; } // side D

NOINLINE void fill(struct header *header) {
    header->length = 1;
    header->kind = 1; // side E
}

NOINLINE void prepare(uint64_t *word) { *word = 0; }

void first(void) {
    int words[] = {0, 32, 64, 96, 128, 136};
    for (int i = 0; i < 6; i++) prepare((uint64_t *)(bytes + words[i]));
    volatile int odd = 1;
    put16(bytes + 6 + odd);
    put32(bytes + 36 + odd);
    put64(bytes + 66 + odd);
    USE(get64(bytes + 102 + odd));
    fill((struct header *)(bytes + 132 + odd));
}

void second(void) {
    bytes[8] = 2;   // side A
    bytes[40] = 2;  // side B
    bytes[74] = 2;  // side C
    bytes[110] = 2; // side D
    bytes[144] = 2; // side E
}

int main(void) { in_turn(first, second); }
