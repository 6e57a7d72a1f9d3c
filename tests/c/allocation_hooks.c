// expect: race
// flags: -fno-builtin
// The hooks see each block while it lives, and are checked like other code.
#include "support.h"
#include <string.h>

int __sanitizer_install_malloc_and_free_hooks(void (*)(void *, size_t), void (*)(void *));
int __sanitizer_get_ownership(const void *);
void *__sanitizer_get_allocated_begin(const void *);
void free_sized(void *, size_t);

enum { WATCHED = 777, COUNTED = 778 };
char calls[16];
void *watched, *kept;
int length, counted, initialised, compared;

static void note(char call, void *block) {
    if (block == watched) calls[length++] = __sanitizer_get_ownership(block) ? call : '?';
}
void __sanitizer_malloc_hook(void *block, size_t size) {
    if (size == WATCHED) watched = block, note('M', block);
    if (size == COUNTED) counted++; // side A
}
void __sanitizer_free_hook(void *block) { note('F', block); }
int __sanitizer_ignore_free_hook(void *block) { return block == kept; }
static void on_malloc(void *block, size_t size) { if (size == WATCHED) note('m', block); }
static void on_free(void *block) { note('f', block); }

void __sanitizer_weak_hook_strncmp(void *pc, const char *a, const char *b, size_t size, int order) {
    if (size == WATCHED) compared = pc && *a == 'a' && *b == 'b' && order < 0;
}

void __tsan_on_initialize(void) { initialised = 1; }
// It has the last word on the status.
int __tsan_on_finalize(int failed) {
    assert(failed == !fixed());
    return failed;
}

static void allocate(void) { USE(malloc(COUNTED)); }

int main(void) {
    assert(initialised && __sanitizer_install_malloc_and_free_hooks(on_malloc, NULL) == 0);
    assert(__sanitizer_install_malloc_and_free_hooks(on_malloc, on_free) == 1);
    char *block = kept = malloc(WATCHED);
    assert(__sanitizer_get_allocated_begin(block + WATCHED - 1) == block);
    assert(!__sanitizer_get_ownership(block + 8) && !__sanitizer_get_ownership(&kept));
    free(block);
    block[0] = 1, kept = NULL;
    free_sized(block, WATCHED);
    assert(!__sanitizer_get_ownership(watched) && !__sanitizer_get_allocated_begin(watched));
    assert(strcmp(calls, "MmFf") == 0);
    watched = NULL;
    assert(strncmp("a", "b", WATCHED) < 0 && compared);
    in_turn(allocate, allocate);
}
