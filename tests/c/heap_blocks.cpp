// expect: race
// Each way to free a block is a write of it.
#include "support.h"

struct Pair { int first, second; };
int *plain, *zeroed, *array;
Pair *object;

template <class T> NOINLINE T peek(const T *place) { return *place; } // side A

void use() {
    USE(peek(&plain[3]));
    USE(zeroed[1]);      // side B
    USE(object->second); // side C
    USE(array[5]);       // side D
}

void release() {
    free(plain);              // side A via free
    USE(realloc(zeroed, 99)); // side B via realloc
    delete object;            // side C
    delete[] array;           // side D
}

int main() {
    plain = (int *)malloc(20);
    zeroed = (int *)calloc(4, sizeof(int));
    object = new Pair;
    array = new int[6];
    in_turn(use, release);
}
