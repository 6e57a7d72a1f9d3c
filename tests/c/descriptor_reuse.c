// expect: clean
// A number that is used again is a new object, also if it was opened or closed unseen.
#include "support.h"
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int shared, ends[2], watched;
FILE *stream;

// No pass takes this text for a system call.
static long unseen(long number, long first, long second) {
    __asm__ volatile("nop; syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
    return number;
}

static void use(int fd) { assert(write(fd, "x", 1) == 1); }
static int open_unseen(const char *path) { return unseen(SYS_open, (long)path, O_WRONLY); }

static void seen(void) {
    int fd = open("/dev/null", O_WRONLY);
    use(fd), close(fd);
    FILE *file = tmpfile();
    fputs("line", file), fflush(file), fclose(file);
}

static void opened_unseen(void) {
    int fd = open_unseen("/dev/null");
    use(fd), close(fd);
}

static void closed_unseen(void) {
    int fd = open("/dev/zero", O_WRONLY);
    use(fd), unseen(SYS_close, fd, 0);
}

static void closed_with_others(void) {
    int fd = fcntl(shared, F_DUPFD, 200);
    use(fd), closefrom(200);
}

static void write_shared(void) { use(shared), fputs("line", stream), USE(fileno(stream)); }

static void redirect(void) {
    int other = open("/dev/zero", O_WRONLY);
    dup2(other, shared), close(other);
    assert(freopen("/dev/zero", "w", stream));
    flockfile(stream), fputs_unlocked("line", stream), funlockfile(stream);
}

// Whoever has got the data may close the descriptor that sent it.
static void send_last(void) { use(ends[1]); }
static void close_sender(void) { assert(read(ends[0], &(char){0}, 1) == 1), close(ends[1]); }

static void wait_for_it(void) { poll(&(struct pollfd){watched, POLLIN}, 1, 0); }
static void close_watched(void) { close(watched); }

int main(void) {
    void (*ways[])(void) = {seen, opened_unseen, closed_unseen, closed_with_others};
    shared = open("/dev/null", O_WRONLY), stream = fopen("/dev/null", "w");
    for (int i = 0; i < 16; i++) unordered(ways[i / 4], ways[i % 4]);
    unordered(write_shared, redirect);
    unordered(redirect, write_shared);
    assert(pipe(ends) == 0);
    unordered(send_last, close_sender);
    watched = dup(shared);
    unordered(wait_for_it, close_watched);
}
