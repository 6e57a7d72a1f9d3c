// expect: use-after-free
// shows: so they are also a data race
// libc would unmap a block of this size, and the use would only fault.
#include "support.h"

char *volatile block;

void release(void) {
    if (!fixed()) free(block); // side A
}

void use(void) {
    USE(block[3 << 20]); // side A
}

int main(void) {
    block = calloc(4, 1 << 20);
    unordered(release, use);
}
