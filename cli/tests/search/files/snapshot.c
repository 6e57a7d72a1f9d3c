// Does before its first spawn what its argument says. Each run that gets to its end adds a line to the
// file of that name: whether its parent is a snapshot, when it has started, and what it has seen.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) !strcmp(mode, name)

static volatile char pages[256][4096];

static void *allocate(void *unused) { return malloc(8); }

// Written as bytes, so that it does not follow virtual time.
static unsigned long long real_cycles(void) {
    unsigned long long low, high;
    __asm__ volatile(".byte 0x0f, 0x31" : "=a"(low), "=d"(high));
    return high << 32 | low;
}

static int is_copy(void) {
    char path[64];
    struct stat own, parent;
    snprintf(path, sizeof path, "/proc/%d/exe", getppid());
    return !stat("/proc/self/exe", &own) && !stat(path, &parent) && own.st_ino == parent.st_ino;
}

static int spawn_and_join(struct dl_phdr_info *module, size_t size, void *block) {
    pthread_t thread;
    pthread_create(&thread, 0, allocate, 0);
    pthread_join(thread, block);
    return 1;
}

static long faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

int main(int count, char **words) {
    const char *mode = words[1];
    unsigned long long start = real_cycles(), seen = 0;
    pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    int *shared = 0, file = -1, status = 0;
    char text[8] = "";
    assert(write(1, "started\n", 8) == 8);

    if (IS("effect")) assert(!mkdir("made", 0700));
    if (IS("stat")) seen = access("stat", F_OK) == 0;
    if (IS("pid")) seen = getpid();
    if (IS("lock")) pthread_mutex_lock(&mutex);
    if (IS("random")) getrandom(&seen, sizeof seen, 0);
    if (IS("shared")) shared = mmap(0, 4, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (IS("open")) file = open("/etc/passwd", O_RDONLY);
    if (IS("input")) assert(read(0, text, 2) == 2);

    void *block;
    // The loader's lock names its holder, so a copy cannot give it back.
    for (int round = 0; IS("loader") && round < 2; round++) dl_iterate_phdr(spawn_and_join, &block);
    spawn_and_join(0, 0, &block);

    assert(lseek(1, 0, SEEK_CUR) == 8);
    if (IS("quiet")) seen = (long)block ^ (long)malloc(8);
    if (IS("effect")) rmdir("made");
    if (IS("pid")) assert(seen == getpid());
    if (IS("lock")) assert(!pthread_mutex_unlock(&mutex));
    if (IS("shared")) assert(++*shared == 1);
    if (IS("open")) assert(lseek(file, 1, SEEK_CUR) == 1);
    if (IS("input") || IS("late-input")) {
        read(0, text + strlen(text), 4);
        assert(!strcmp(text, "text"));
    }
    if (IS("child")) {
        if (!fork()) _exit(3);
        assert(wait(&status) > 0 && WEXITSTATUS(status) == 3 && wait(0) == -1);
    }
    if (IS("descriptors")) {
        for (int fd = 3; fd < 64; fd++) seen = 2 * seen + (fcntl(fd, F_GETFD) >= 0);
    }
    if (IS("faults")) {
        seen = faults();
        for (int page = 0; page < 256; page++) assert(pages[page][0]++ == 0);
        seen = faults() - seen;
    }
    if (IS("status") && is_copy()) return 3;
    while (IS("endless") && is_copy()) sched_yield(), __atomic_add_fetch(&status, 1, __ATOMIC_RELAXED);

    fprintf(fopen(mode, "a"), "%d %llu %llu\n", is_copy(), start, seen);
}
