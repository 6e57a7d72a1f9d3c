// expect: race
// shows: heap block of 24 bytes
// flags: -fno-builtin
// A program defines functions of libc itself, and may pass their calls on to the interceptors.
#include "support.h"
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *__interceptor_malloc(size_t), *__interceptor_calloc(size_t, size_t);
void __interceptor_free(void *);
char *___interceptor_strcpy(char *, const char *);
// We have no interceptors for these.
double __interceptor_frexp(double, int *);
int __interceptor_atexit(void (*)(void));

int blocks, copies, measured;

static NOINLINE void *counted(void *block, int change) {
    __atomic_fetch_add(&blocks, change, __ATOMIC_RELAXED);
    return block;
}
void *malloc(size_t size) { return counted(__interceptor_malloc(size), 1); }
void *calloc(size_t count, size_t size) { return counted(__interceptor_calloc(count, size), 1); }
void free(void *block) { __interceptor_free(block), counted(NULL, -1); }

size_t strlen(const char *text) {
    __atomic_store_n(&measured, 1, __ATOMIC_RELAXED);
    return strchr(text, 0) - text;
}

// A mock, through which no report must go.
ssize_t write(int fd, const void *from, size_t size) { abort(); }

// Another tool stands between the program and the interceptor.
char *__interceptor_strcpy(char *to, const char *from) {
    copies++;
    return ___interceptor_strcpy(to, from); // side A
}

FILE *stream;
char *text;

// libc allocates the stream's buffer and frees it, under a lock of its own.
static void print(void) { fputs("x", stream); }
static void reopen_stream(void) { USE(freopen("/dev/null", "w", stream)); }

static void change(void) { text[0] = 1; } // side A
static void copy(void) { strcpy(text, "abc"); }
static void succeed(void) { _exit(0); }

int main(void) {
    int before = blocks, exponent;
    text = malloc(24);
    assert(blocks == before + 1 && strlen("four") == 4 && measured);
    assert(__interceptor_frexp(12, &exponent) == 0.75 && exponent == 4);
    stream = fopen("/dev/null", "w");
    unordered(print, reopen_stream);
    in_turn(change, copy);
    assert(copies == 1 && __interceptor_atexit(succeed) == 0);
    return 1;
}
