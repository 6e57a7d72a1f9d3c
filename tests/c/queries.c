// expect: misuse
// shows: a lock is held where none may be
// shows: the hook saw mutex-held-in-wrong-context in handle_event at line 32
#include <stdio.h>

#include "support.h"

void __tsan_check_no_mutexes_held(void);
void *__tsan_get_current_report(void);
int __tsan_get_report_data(void *, const char **, int *, int *, int *, int *, int *, int *, int *,
                           void **, unsigned long);
int __tsan_get_report_stack(void *, unsigned long, void **, unsigned long);
void __sanitizer_symbolize_pc(void *, const char *, char *, size_t);
size_t __sanitizer_get_allocated_size(const volatile void *);
size_t __sanitizer_get_current_allocated_bytes(void);

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void __tsan_on_report(void *report) {
    const char *kind;
    char place[64];
    void *trace[4];
    int stacks, other;
    assert(report == __tsan_get_current_report());
    __tsan_get_report_data(report, &kind, &other, &stacks, &other, &other, &other, &other, &other, trace, 4);
    assert(stacks == 2 && __tsan_get_report_stack(report, 0, trace, 4));
    __sanitizer_symbolize_pc(trace[1], "%F at line %l", place, sizeof place);
    fprintf(stderr, "the hook saw %s %s\n", kind, place);
}

NOINLINE void handle_event(void) {
    __tsan_check_no_mutexes_held(); // side A
    USE(0);
}

int main(void) {
    size_t before = __sanitizer_get_current_allocated_bytes();
    assert(__sanitizer_get_allocated_size(malloc(5001)) == 5001);
    assert(__sanitizer_get_current_allocated_bytes() > before + 5000);

    pthread_mutex_lock(&mutex);
    if (fixed()) pthread_mutex_unlock(&mutex);
    handle_event();
}
