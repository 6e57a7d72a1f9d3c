// The table's effects once more, naively: which bytes and descriptors a row claims.
#pragma once

#include "samples.h"

enum { NONE = 0, INT = sizeof(int), WORD = sizeof(long), MOST_BUFFERS = 8 };
// A call may leave the bytes of an update as they were.
enum use { READ, WRITE, UPDATE };

static struct {
    struct buffer {
        unsigned char *start;
        size_t size;
        enum use use;
    } buffers[MOST_BUFFERS];
    int count;
    // The other ends of the descriptors, or 0.
    int sends_to, receives_from;
} claim;
static long returned;
static int succeeded;

static void touch(long start, size_t size, enum use use) {
    if (start == 0 || size == 0) return;
    assert(claim.count < MOST_BUFFERS);
    claim.buffers[claim.count++] = (struct buffer){(unsigned char *)start, size, use};
}

static void touch_vector(const struct iovec *parts, long count, size_t total, enum use use) {
    for (int i = 0; i < count; i++) {
        size_t size = parts[i].iov_len < total ? parts[i].iov_len : total;
        touch((long)parts[i].iov_base, size, use);
        total -= size;
    }
}

static void touch_message(const struct msghdr *message, size_t total, enum use use) {
    touch((long)message, sizeof *message, READ);
    touch_vector(message->msg_iov, message->msg_iovlen, total, use);
}

static void touch_messages(struct mmsghdr *array, long count, enum use use) {
    for (int i = 0; i < count; i++) touch_message(&array[i].msg_hdr, use == READ ? -1 : array[i].msg_len, use);
    for (int i = 0; i < returned; i++) touch((long)&array[i].msg_len, INT, WRITE);
}

// What follows from a result is worked out only once there is one.
#define AFTER(effect) (succeeded ? (effect) : (void)0)

#define does_narrow(size) ((unsigned)(size))
#define does_text(text) touch(text, strlen((char *)text) + 1, READ)
#define does_reads(from, size) touch(from, size, READ)
#define does_has_read(from, size) AFTER(touch(from, size, READ))
#define does_writes(to, size) AFTER(touch(to, size, WRITE))
#define does_fills(to, size) does_writes(to, returned < size ? returned : size)
#define does_writes_text(to) does_writes(to, strlen((char *)to) + 1)
#define does_writes_through(place, size) does_writes(*(long *)place, size)
#define does_sorts(array, count, unit) touch(array, count * unit, UPDATE)
#define does_gathers(vector, count) touch_vector((void *)vector, count, -1, READ)
#define does_scatters(vector, count) AFTER(touch_vector((void *)vector, count, returned, WRITE))
#define does_reads_message(message) touch_message((void *)message, -1, READ)
#define does_fills_message(message) AFTER(touch_message((void *)message, returned, WRITE))
#define does_reads_messages(array, count) touch_messages((void *)array, count, READ)
#define does_fills_messages(array) AFTER(touch_messages((void *)array, returned, WRITE))

#define does_sends(fd) (claim.sends_to = other_end[fd])
#define does_receives(fd) (claim.receives_from = other_end[fd])
#define does_connects(fd) does_sends(fd)
#define does_watches(epoll) does_sends(epoll)
#define does_hears(epoll, ...) does_receives(epoll)
#define does_closes(fd) (does_sends(fd), AFTER((void)(other_end[fd] = 0)))
#define does_polls(entries, count, ...) touch_entries((void *)entries, count)
#define does_selects(end, readable, ...) receive_from_set(end, (void *)readable)

static void touch_entries(struct pollfd *entries, long count) {
    for (int i = 0; i < count; i++) does_writes((long)&entries[i].revents, sizeof(short));
    does_receives(entries[count - 1].fd);
}

static void receive_from_set(int end, fd_set *set) {
    for (int fd = 0; fd < end; fd++)
        if (FD_ISSET(fd, set)) does_receives(fd);
}

// These show only in a search, or in later calls.
#define does_awaits(...) 0
#define does_awaits_bytes(...) 0
#define does_draws(...) 0
#define does_draws_entropy(...) 0
#define does_makes_event(...) 0
#define does_makes_pair(...) 0
