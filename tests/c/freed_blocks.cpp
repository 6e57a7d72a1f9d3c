// expect: use-after-free
// A use after free, of any bytes of the block.
#include "support.h"

char *bytes;
int *array;

void release() {
    if (fixed()) return;
    free(bytes);    // side A via free
    delete[] array; // side B
}

void use() {
    USE(bytes[27]); // side A
    USE(array[9]);  // side B
}

int main() {
    bytes = (char *)malloc(29);
    array = new int[12];
    unordered(release, use);
}
