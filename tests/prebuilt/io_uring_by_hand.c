// expect: race
// A ring without liburing, used as Rust's crate uses it: one thread stores the tail, and another enters.
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../c/support.h"

static struct io_uring_params parameters;
static char *rings;
static struct io_uring_sqe *entries;
static int fd, ends[2];
int before, after, piped;

#define FIELD(offset) ((unsigned *)(rings + parameters.offset))

static void *map(size_t size, off_t offset) { return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset); }

static void submit(void) {
    static char byte;
    before = 1;
    entries[2] = (struct io_uring_sqe){.opcode = IORING_OP_READ, .fd = ends[0], .addr = (size_t)&byte, .len = 1};
    *FIELD(sq_off.array) = 2;
    __atomic_store_n(FIELD(sq_off.tail), 1, __ATOMIC_RELEASE);
    if (!fixed()) after = 1; // side A
}

static void *write_pipe(void *unused) {
    piped = 1;
    assert(write(ends[1], "a", 1) == 1);
    return unused;
}

static void complete(void) {
    assert(syscall(SYS_io_uring_enter, fd, 1, 0, 0, NULL, 0) == 1);
    pthread_t writer = spawn(write_pipe, NULL);
    while (__atomic_load_n(FIELD(cq_off.tail), __ATOMIC_ACQUIRE) == 0) sched_yield();
    USE(before + piped);
    USE(after); // side A
    pthread_join(writer, NULL);
}

int main(void) {
    fd = syscall(SYS_io_uring_setup, 4, &parameters);
    if (fd < 0) return 77;
    assert(pipe(ends) == 0);
    rings = map(4096, IORING_OFF_SQ_RING);
    entries = map(4 * sizeof *entries, IORING_OFF_SQES);
    unordered(submit, complete);
}
