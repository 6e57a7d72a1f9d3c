// expect: use-after-free
// shows: 67108864 bytes
// glibc unmaps a block of this size when it is freed, or when it moves.
#include "support.h"

#define SIZE (64 << 20)

char *volatile freed, *volatile moved, *volatile grown;

void release(void) {
    if (fixed()) return;
    free(freed); // side A
    // The block above it is in the way.
    grown = realloc(moved, 3 * SIZE); // side B
}

void use(void) {
    USE(freed[100]);      // side A
    moved[SIZE - 1] = 1; // side B
}

int main(void) {
    // Addresses that are no longer watched have no past.
    for (int i = 0; i < 20; i++) {
        freed = malloc(SIZE);
        freed[100] = 1;
        free(freed);
    }
    freed = calloc(1, SIZE);
    moved = calloc(1, SIZE);
    unordered(release, use);
}
