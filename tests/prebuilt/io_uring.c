// expect: race
// package: liburing
// shows: 'io_uring'
// omits: not instrumented
#include <liburing.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../c/support.h"

static struct io_uring ring, second_ring;
static int ends[2], other_ends[2];
int before, after, piped, unrelated, messaged, connected;
char filled[8], sent[8];

static struct io_uring_sqe *entry(void) { return io_uring_get_sqe(&ring); }

// It never calls the library, so only its load of the tail tells of the look.
static int reap(struct io_uring *from) {
    while (io_uring_cq_ready(from) == 0) sched_yield();
    int result = from->cq.cqes[*from->cq.khead & from->cq.ring_mask].res;
    io_uring_cq_advance(from, 1);
    return result;
}

static int submit_and_wait(void) {
    struct io_uring_cqe *done;
    assert(io_uring_submit(&ring) >= 0 && io_uring_wait_cqe(&ring, &done) == 0);
    return reap(&ring);
}

static void submit(void) {
    before = 1;
    io_uring_prep_nop(entry());
    io_uring_submit(&ring);
    if (!fixed()) after = 1; // side A // side bell
}

static void complete(void) {
    reap(&ring);
    USE(before);
    USE(after); // side A
}

static void write_two_pipes(void) {
    piped = 1;
    assert(write(ends[1], "a", 1) == 1);
    unrelated = 1; // side B
    assert(write(other_ends[1], "b", 1) == 1);
}

static void read_one(void) {
    static char bytes[2];
    int fds[] = {ends[0]};
    assert(io_uring_register_files(&ring, fds, 1) == 0);
    struct io_uring_sqe *request = entry();
    io_uring_prep_readv(request, 0, &(struct iovec){bytes, 1}, 1, 0);
    request->flags |= IOSQE_FIXED_FILE;
    assert(submit_and_wait() == 1);
    USE(piped);
    if (fixed()) {
        io_uring_prep_poll_add(entry(), other_ends[0], 1);
        submit_and_wait();
    }
    USE(unrelated); // side B
}

static void buffers_in_flight(void) {
    io_uring_prep_read(entry(), ends[0], filled, sizeof filled, 0);
    io_uring_submit(&ring); // side C
    assert(write(ends[1], "c", 1) == 1);
    if (!fixed()) USE(filled[0]); // side C
    assert(submit_and_wait() == 1);
    USE(filled[0]);

    io_uring_prep_write(entry(), ends[1], sent, 1, 0);
    io_uring_submit(&ring); // side D
    if (!fixed()) sent[0] = 1; // side D
    assert(submit_and_wait() == 1);
    sent[0] = 2;

    // The second of a chain starts when the first has ended.
    struct io_uring_sqe *first = entry();
    io_uring_prep_write(first, ends[1], sent, 1, 0);
    first->flags |= IOSQE_IO_LINK, first->user_data = 1;
    struct io_uring_sqe *next = entry();
    io_uring_prep_read(next, ends[0], sent, 1, 0);
    next->user_data = 2;
    assert(submit_and_wait() == 1 && submit_and_wait() == 1);
}

static void send_message(void) {
    messaged = 1;
    io_uring_prep_msg_ring(entry(), second_ring.ring_fd, 0, 7, 0);
    submit_and_wait();
}

static void receive_message(void) {
    reap(&second_ring);
    USE(messaged);
}

static void send_through_ring(void) {
    connected = 1;
    io_uring_prep_send(entry(), ends[1], "d", 1, 0);
    assert(submit_and_wait() == 1);
}

static void receive_plainly(void) {
    char byte;
    assert(recv(ends[0], &byte, 1, 0) == 1);
    USE(connected);
}

static int bell;

static void hear_bell(void) {
    eventfd_t count;
    assert(eventfd_read(bell, &count) == 0);
    USE(before);
    USE(after); // side bell
}

// The new ring may lie where the other thread's did.
static void use_own_ring(void) {
    struct io_uring own;
    assert(io_uring_queue_init(4, &own, 0) == 0);
    io_uring_prep_nop(io_uring_get_sqe(&own));
    io_uring_submit(&own);
    reap(&own);
    io_uring_queue_exit(&own);
}

int main(void) {
    if (io_uring_queue_init(8, &ring, 0) != 0) return 77;
    assert(io_uring_queue_init(8, &second_ring, 0) == 0);
    assert(pipe(ends) == 0 && pipe(other_ends) == 0);
    unordered(submit, complete);
    unordered(write_two_pipes, read_one);
    buffers_in_flight();
    unordered(send_message, receive_message);
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    unordered(send_through_ring, receive_plainly);
    unordered(use_own_ring, use_own_ring);
    assert(io_uring_register_eventfd(&ring, bell = eventfd(0, 0)) == 0);
    unordered(submit, hear_bell);
}
