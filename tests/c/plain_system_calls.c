// expect: race
// A call through `syscall()` has the edges and checks of libc's function.
#include "support.h"
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int ends[2], sent, forked;
char in[8];
long page;

static void send_byte(void) { sent = 1, syscall(SYS_write, ends[1], "xy", 2); }
static void get_byte(void) { assert(syscall(SYS_read, ends[0], &(char){0}, 1) == 1 && sent); }

// The second asks for the first one's address.
static void use_a_page(void) {
    long hint = __atomic_load_n(&page, __ATOMIC_RELAXED);
    long start = syscall(SYS_mmap, hint, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    *(volatile char *)start = 1;
    syscall(SYS_munmap, start, 4096);
    __atomic_store_n(&page, start, __ATOMIC_RELAXED);
}

static void *outlast_fork(void *turn) {
    forked = 1, pass_turn(turn, 1), await_turn(turn, 2);
    return NULL;
}

static void change(void) { in[0] = 1; } // side A
static void fill(void) {
    syscall(SYS_read, ends[0], in, sizeof in); // side A
}

int main(void) {
    assert(pipe(ends) == 0);
    unordered(send_byte, get_byte);
    unordered(use_a_page, use_a_page);

    int status, turn = 0;
    pthread_t other = spawn(outlast_fork, &turn);
    await_turn(&turn, 1);
    if (syscall(SYS_fork) == 0) _exit(!forked);
    assert(wait(&status) > 0 && status == 0);
    pass_turn(&turn, 2), pthread_join(other, NULL);

    // A path that the kernel refuses is not looked at.
    const char *volatile nowhere = (char *)8;
    assert(stat(nowhere, &(struct stat){0}) == -1 && errno == EFAULT);
    assert(syscall(SYS_access, nowhere, F_OK) == -1 && errno == EFAULT);
    in_turn(change, fill);
}
