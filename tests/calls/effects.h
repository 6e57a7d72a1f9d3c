// The table's effects once more, naively: which bytes and descriptors a row claims.
#pragma once

#include "samples.h"

enum { NONE = 0, ALL_ONES = -1, SHORT = 2, INT = 4, WIDE = 4, WORD = 8, SIGNALS = 8, MOST_BUFFERS = 12 };
struct regex_t {
    regex_t it;
};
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
    int fds[2], fd_count, opened;
    void *stream;
} claim;
static long returned;
static int succeeded;

static void touch(long start, size_t size, enum use use) {
    if (start == 0 || size == 0) return;
    assert(claim.count < MOST_BUFFERS);
    claim.buffers[claim.count++] = (struct buffer){(unsigned char *)start, size, use};
}

static void touch_vector(const struct iovec *parts, long count, size_t total, enum use use) {
    touch((long)parts, count * sizeof *parts, READ);
    for (int i = 0; i < count; i++) {
        size_t size = parts[i].iov_len < total ? parts[i].iov_len : total;
        touch((long)parts[i].iov_base, size, use);
        total -= size;
    }
}

static void touch_message(const struct msghdr *message, size_t total, enum use use) {
    touch((long)message, sizeof *message, READ);
    touch_vector(message->msg_iov, message->msg_iovlen, total, use);
    if (use == WRITE) touch((long)&message->msg_flags, INT, UPDATE);
}

static void touch_messages(struct mmsghdr *array, long count, enum use use) {
    for (int i = 0; i < count; i++) touch_message(&array[i].msg_hdr, use == READ ? -1 : array[i].msg_len, use);
    for (int i = 0; i < returned; i++) touch((long)&array[i].msg_len, INT, WRITE);
}

// What follows from a result is worked out only once there is one.
#define AFTER(effect) (succeeded ? (effect) : (void)0)

// Operands.
#define does_narrow(size) ((unsigned)(size))
#define does_bytes(size) (size)
#define does_least(one, other) ((one) < (other) ? (one) : (other))
#define does_if_any(word, size) ((word) ? (size) : 0)
#define does_if_same(pointer, result) ((pointer) == (result) ? (pointer) : 0)
#define does_distance(start, end) ((end) - (start))
#define does_size_of_address(family) ((family) == AF_INET ? 4 : 16)
#define does_size_of_entry(entry) (offsetof(struct dirent, d_name) + strlen(((struct dirent *)entry)->d_name) + 1)
// We cannot close these.
#define does_standard_input() 0
#define does_standard_output() 0
#define does_standard_error() 0

// Memory.
#define does_text(text) ((text) ? touch(text, strlen((char *)text) + 1, READ) : (void)0)
#define does_own_text(text) does_text(text)
#define does_wide_text(text) touch(text, (wcslen((wchar_t *)text) + 1) * WIDE, READ)
#define does_texts(list) touch_texts((char **)list)
#define does_reads(from, size) touch(from, size, READ)
#define does_outputs(fd, from, size) touch(from, size, READ)
#define does_has_read(from, size) AFTER(touch(from, size, READ))
#define does_writes(to, size) AFTER(touch(to, size, WRITE))
#define does_updates(to, size) AFTER(touch(to, size, UPDATE))
#define does_takes(to, size) touch(to, size, UPDATE)
#define does_fills(to, size) does_writes(to, returned < size ? returned : size)
#define does_fills_measured(to, length) (does_writes(to, *(unsigned *)length), does_updates(length, INT))
#define does_writes_text(to) does_writes(to, (to) ? strlen((char *)(to)) + 1 : 0)
#define does_writes_wide_text(to) does_writes(to, (wcslen((wchar_t *)to) + 1) * WIDE)
#define does_writes_through(place, size) does_writes(*(long *)place, size)
#define does_sorts(array, count, unit) touch(array, count * unit, UPDATE)
#define does_gathers(fd, vector, count) touch_vector((void *)vector, count, -1, READ)
#define does_scatters(vector, count) AFTER(touch_vector((void *)vector, count, returned, WRITE))
#define does_reads_message(fd, message) touch_message((void *)message, -1, READ)
#define does_fills_message(message) AFTER(touch_message((void *)message, returned, WRITE))
#define does_reads_messages(fd, array, count) touch_messages((void *)array, count, READ)
#define does_fills_messages(array, count) AFTER(touch_messages((void *)array, returned, WRITE))
#define does_looks_up(entry, size, to, room, found) (does_takes(entry, size), does_takes(to, room), does_takes(found, WORD))
#define does_keeps(state, result, size) does_writes(result, size)
#define does_keeps_text(state, text) does_writes_text(text)
#define does_keeps_entry(state, entry, size, texts) does_writes(entry, size)

static void touch_texts(char **list) {
    int count = 0;
    for (; list[count]; count++) does_text((long)list[count]);
    touch((long)list, (count + 1) * WORD, READ);
}

// What these do with the samples.
#define does_formats_date(format, date) does_has_read(date + offsetof(struct tm, tm_year), INT)
#define does_parses_date(format, date) does_writes(date + offsetof(struct tm, tm_hour), INT)
#define does_matches(text, ...) does_text(text)
#define does_converts(to, cursor, size) (touch(cursor_start, 1, READ), does_takes(cursor, WORD), does_updates(to, size))
#define does_controls(fd, command, lock) (does_uses(fd), does_updates(lock, sizeof(struct flock)))
#define does_requests(fd, request, count) (does_uses(fd), does_writes(count, INT))
#define does_adjusts(option, name) does_writes(name, 16)

// Streams.
#define does_uses_stream(it) (claim.stream = (void *)(it))
#define does_uses_unlocked(it) does_uses_stream(it)
#define does_names_stream(it) does_uses_stream(it)
#define does_makes_stream(it) AFTER((void)does_uses_stream(it))
#define does_opens_stream(it) does_makes_stream(it)
#define does_makes_folder(it) does_makes_stream(it)
#define does_opens_folder(it) does_makes_stream(it)
#define does_flushes(it) does_uses(fileno((FILE *)it))
#define does_closes_stream(it) AFTER(forget_stream((void *)it))
#define does_closes_folder(it) does_closes_stream(it)

// Descriptors.
static void does_uses(int fd) {
    assert(claim.fd_count < 2);
    claim.fds[claim.fd_count++] = fd;
}

#define does_opens(fd) AFTER(does_uses(claim.opened = fd))
#define does_opens_unless(old, fd) does_opens(fd)
#define does_opens_each(array, count) AFTER((does_uses(keep(((int *)array)[0])), does_uses(keep(((int *)array)[1]))))
#define does_makes_pair(array) does_opens_each(array, 2)
#define does_copies(fd, copy) (does_uses(fd), does_opens(copy))
#define does_sends(fd) (does_uses(fd), claim.sends_to = other_end[fd])
#define does_sends_message(fd, ...) does_sends(fd)
#define does_sends_messages(fd, ...) does_sends(fd)
#define does_shuts_down(fd, how) does_sends(fd)
#define does_redirects(original, fd) (does_uses(original), does_sends(fd))
#define does_closes(fd) (does_sends(fd), AFTER((void)(other_end[fd] = 0)))
#define does_receives(fd) (does_uses(fd), claim.receives_from = other_end[fd])
#define does_hears(epoll, ...) (does_uses(epoll), claim.receives_from = other_end[member])
#define does_polls(entries, count, ...) touch_entries((void *)entries, count)
#define does_selects(end, readable, ...) (receive_from_set(end, (void *)readable), does_updates(readable, end / 8))

static void touch_entries(struct pollfd *entries, long count) {
    for (int i = 0; i < count; i++) {
        does_has_read((long)&entries[i], offsetof(struct pollfd, revents));
        does_writes((long)&entries[i].revents, sizeof(short));
    }
    claim.receives_from = other_end[entries[count - 1].fd];
}

static void receive_from_set(int end, fd_set *set) {
    for (int fd = 0; fd < end; fd++)
        if (FD_ISSET(fd, set)) claim.receives_from = other_end[fd];
}

// `c/connections.c` and `c/event_loops.c` have the edges of these.
#define does_sends_to(fd, ...) does_uses(fd)
#define does_listens(fd) does_uses(fd)
#define does_connects(fd, ...) does_uses(fd)
#define does_accepts(listener) (does_uses(listener), does_opens(returned))
#define does_locks(fd, ...) does_uses(fd)
#define does_watches(epoll, operation, fd, event) (does_uses(epoll), does_uses(fd), does_reads(event, sizeof(struct epoll_event)))

// These show only in a search, in later calls, or beside another call.
#define does_awaits(...) 0
#define does_awaits_bytes(...) 0
#define does_sleeps(...) 0
#define does_suspends(...) 0
#define does_tells_time(...) 0
#define does_sets_timerfd(...) 0
#define does_draws(...) 0
#define does_draws_entropy(...) 0
#define does_puts_out(...) 0
#define does_takes_in(...) 0
#define does_receives_rights(...) 0
#define does_receives_all_rights(...) 0
#define does_asks_status(...) 0
#define does_consults(...) 0
#define does_resolves(...) 0
#define does_executes() 0
#define does_concerns_thread(...) 0
#define does_sets_locale(...) 0
#define does_shares(...) 0
#define does_shares_unless(...) 0

// `c/` has a program for the edges of each of these.
#define does_posts(...) 0
#define does_posts_typed(...) 0
#define does_collects(...) 0
#define does_collects_typed(...) 0
#define does_accepts_signal(...) 0
#define does_may_accept_signals(...) 0
#define does_makes_signal_reader(...) 0
#define does_reopens(...) 0
