// expect: race
// shows: the hooks saw all
// What a debugger, or a hook, can learn about an address and about a report.
#include "support.h"
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef unsigned long word;
const char *__tsan_locate_address(void *, char *, size_t, void **, size_t *);
int __tsan_get_alloc_stack(void *, void **, size_t, int *, uint64_t *);
int __tsan_get_report_data(void *, const char **, int *, int *, int *, int *, int *, int *, int *, void **, word);
int __tsan_get_report_loc(void *, word, const char **, void **, void **, word *, int *, int *, int *, void **, word);
int __tsan_get_report_mutex(void *, word, uint64_t *, void **, int *, void **, word);
int __tsan_get_report_thread(void *, word, int *, uint64_t *, int *, const char **, int *, void **, word);
void __sanitizer_symbolize_pc(void *, const char *, char *, size_t);
void __sanitizer_symbolize_global(void *, const char *, char *, size_t);
int __sanitizer_get_module_and_offset_for_pc(void *, char *, size_t, void **);
void __sanitizer_set_report_path(const char *), __sanitizer_set_report_fd(void *);
const char *__sanitizer_get_report_path(void);
void __sanitizer_print_stack_trace(void), __sanitizer_dump_coverage(void **, word);

extern char __executable_start[];
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
long table[5];
__thread int local;
char *block;
int writer, printed, summed_up;

static int is_in(void *pc, const char *function) {
    char name[64];
    __sanitizer_symbolize_pc(pc, "%f", name, sizeof name);
    return strcmp(name, function) == 0;
}

void __sanitizer_on_print(const char *text) { printed |= !!strstr(text, "Previous write of size 1"); }
void __sanitizer_report_error_summary(const char *line) {
    summed_up = strstr(line, "SUMMARY: ThreadSanitizer: data race ") == line;
}

void __tsan_on_report(void *report) {
    const char *text;
    void *address, *start, *trace[8];
    int locations, mutexes, threads, number, parent, other;
    uint64_t id;
    word size;
    __tsan_get_report_data(report, &text, &other, &other, &other, &locations, &mutexes, &threads, &other, trace, 8);
    assert(locations == 1 && mutexes == 1 && threads == 2);
    assert(__tsan_get_report_loc(report, 0, &text, &address, &start, &size, &number, &other, &other, trace, 8));
    assert(!strcmp(text, "heap") && start == block && size == 40 && number == 0 && is_in(trace[1], "main"));
    assert(__tsan_get_report_mutex(report, 0, &id, &address, &other, trace, 8) && address == &mutex);
    assert(!__tsan_get_report_mutex(report, 1, &id, &address, &other, trace, 8));
    assert(__tsan_get_report_thread(report, 1, &number, &id, &other, &text, &parent, trace, 8));
    assert(number == 1 && id == writer && parent == 0 && !strcmp(text, "writer"));
    assert(!strcmp(__tsan_locate_address(block, NULL, 0, NULL, NULL), "heap"));
    if (printed && summed_up) fputs("the hooks saw all\n", stderr);
}

static void change(void) {
    pthread_setname_np(pthread_self(), "writer");
    writer = gettid();
    pthread_mutex_lock(&mutex);
    block[3] = 1; // side A
    pthread_mutex_unlock(&mutex);
}
static void look(void) { USE(block[3]); } // side A

static void check_outputs(void) {
    char text[4096], wanted[4096], folder[] = "/tmp/racewatch-XXXXXX";
    void *pc = check_outputs, *offset;
    word words[3];
    int ends[2];
    assert(__sanitizer_get_module_and_offset_for_pc(pc, text, sizeof text, &offset));
    assert(!strcmp(text, realpath("/proc/self/exe", wanted)) && (char *)pc - (word)offset == __executable_start);

    assert(getcwd(wanted, sizeof wanted) && chdir(mkdtemp(folder)) == 0);
    __sanitizer_dump_coverage(&pc, 1);
    sprintf(text, "debugger_queries.%d.sancov", getpid());
    assert(fread(words, 8, 3, fopen(text, "r")) == 2 && words[1] == (word)offset);
    assert(unlink(text) == 0 && chdir(wanted) == 0 && rmdir(folder) == 0);

    __sanitizer_set_report_path("log");
    sprintf(wanted, "log.%d", getpid());
    assert(!strcmp(__sanitizer_get_report_path(), wanted) && pipe(ends) == 0);
    __sanitizer_set_report_fd((void *)(long)ends[1]);
    __sanitizer_print_stack_trace();
    assert(memmem(text, read(ends[0], text, sizeof text), "main", 4));
    __sanitizer_set_report_path("stderr");
}

int main(void) {
    char name[16];
    void *start, *trace[8];
    size_t size;
    int thread = -1;
    uint64_t id;
    block = malloc(40);
    assert(!strcmp(__tsan_locate_address(block + 9, name, 16, &start, &size), "heap") && start == block && size == 40);
    assert(!strcmp(__tsan_locate_address(table + 2, name, 4, &start, &size), "global") && !strcmp(name, "tab"));
    assert(start == table && size == sizeof table);
    assert(!strcmp(__tsan_locate_address(name, name, 16, &start, &size), "stack"));
    assert(!strcmp(__tsan_locate_address(&local, name, 16, &start, &size), "tls"));
    assert(__tsan_get_alloc_stack(block + 9, trace, 8, &thread, &id) >= 2 && is_in(trace[1], "main"));
    assert(thread == 0 && id == getpid() && !__tsan_get_alloc_stack(table, trace, 8, &thread, &id));
    __sanitizer_symbolize_global(table + 1, "<%g>", name, sizeof name);
    assert(!memcmp(name, "<table>\0", 9));
    check_outputs();
    in_turn(change, look);
}
