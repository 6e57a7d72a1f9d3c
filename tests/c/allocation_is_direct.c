// expect: clean
// Without a wrapper of the program's, the allocator has no need to walk the stack, which is slow.
#include "support.h"

int _Unwind_Backtrace(void *visit, void *argument) { abort(); }

int main(void) {
    void *volatile block = malloc(1);
    free(block);
    block = realloc(calloc(1, 1), 2);
    free(block);
}
