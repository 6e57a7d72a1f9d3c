// expect: race
// A program that goes past libc says so through hooks, and gets libc's edges and checks.
#include "support.h"
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// gcc has the symbols, but not <sanitizer/linux_syscall_hooks.h>.
#define DECLARE(name) \
    void __sanitizer_syscall_pre_impl_##name(long, long, long, long); \
    void __sanitizer_syscall_post_impl_##name(long, long, long, long, long);
#define CALL(name, a, b, c, d) ({ \
    __sanitizer_syscall_pre_impl_##name((long)(a), (long)(b), (long)(c), (long)(d)); \
    long result = syscall(SYS_##name, a, b, c, d, 0); \
    __sanitizer_syscall_post_impl_##name(result, (long)(a), (long)(b), (long)(c), (long)(d)); \
    result; })
DECLARE(read) DECLARE(write) DECLARE(close) DECLARE(access) DECLARE(getpid) DECLARE(fork)
DECLARE(io_submit) DECLARE(io_getevents)

int pipes[3][2], sent, closed, forked, submitted, stray;
char in[8], out[8], path[8] = "/", unfilled[8];
aio_context_t context;

static void send_byte(void) { sent = 1, CALL(write, pipes[0][1], "x", 1, 0); }
static void get_byte(void) { assert(CALL(read, pipes[0][0], &(char){0}, 1, 0) == 1 && sent); }

static void close_end(void) { closed = 1, CALL(close, pipes[1][1], 0, 0, 0); }
static void get_end(void) { assert(read(pipes[1][0], &(char){0}, 1) == 0 && closed); }

static void submit(void) {
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE, .aio_fildes = fileno(tmpfile())};
    struct iocb *requests[] = {&request};
    request.aio_buf = (long)"x", request.aio_nbytes = 1, submitted = 1;
    assert(CALL(io_submit, context, 1, requests, 0) == 1);
}
static void complete(void) {
    struct io_event event;
    assert(CALL(io_getevents, context, 1, 1, &event) == 1 && submitted);
}

static void change(void) {
    in[0] = 1; // side A
    out[0] = 1; // side B
    path[0] = '.'; // side C
    stray = 1; // side D
}
static void use(void) {
    CALL(write, pipes[2][1], out, 1, 0); // side B
    CALL(read, pipes[2][0], in, 8, 0); // side A
    CALL(access, path, F_OK, 0, 0); // side C
    assert(CALL(getpid, 0, 0, 0, 0) == getpid());
    USE(stray); // side D
}

static void fill(void) { unfilled[0] = 1; }
static void fail_to_fill(void) { assert(CALL(read, -1, unfilled, 8, 0) == -1); }

// The child's memory is a snapshot, so what other threads did lies in its past.
static void *outlast_fork(void *turn) {
    forked = 1, pass_turn(turn, 1), await_turn(turn, 2);
    return NULL;
}
static void fork_and_read(void) {
    int turn = 0;
    pthread_t other = spawn(outlast_fork, &turn);
    await_turn(&turn, 1);
    int status, child = CALL(fork, 0, 0, 0, 0);
    if (child == 0) _exit(!forked);
    assert(waitpid(child, &status, 0) == child && status == 0);
    pass_turn(&turn, 2), pthread_join(other, NULL);
}

int main(void) {
    for (int i = 0; i < 3; i++) assert(pipe(pipes[i]) == 0);
    unordered(send_byte, get_byte);
    unordered(close_end, get_end);
    unordered(fill, fail_to_fill);
    fork_and_read();
    // A container may forbid it.
    if (syscall(SYS_io_setup, 1, &context) == 0) unordered(submit, complete);
    in_turn(change, use);
}
