// expect: race
// An event follows only its own member, and a read only the writes whose data has passed.
#include "support.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/timerfd.h>
#include <unistd.h>

int by_member, by_instance, by_timer, by_queue, by_reader, by_lock, registered, nested;
int epolls[3], events[3], timers[2], queue[2], file, locks[2];

static void watch(int epoll, int fd) {
    assert(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLET, {.fd = fd}}) == 0);
}

static void hear(int epoll) { assert(epoll_wait(epoll, &(struct epoll_event){0}, 1, -1) == 1); }
static void arm(int timer) { timerfd_settime(timer, 0, &(struct itimerspec){{0}, {0, 1}}, NULL); }

static void first(void) {
    by_member = 1; // side A
    eventfd_write(events[1], 1);
    by_instance = 1; // side B
    eventfd_write(events[2], 1);
    by_timer = 1; // side C
    arm(timers[0]);
    by_queue = 1; // side D
    USE(write(queue[1], "2", 1));
    by_reader = 1; // side E
    int copy = dup(file);
    USE(fixed() ? pwrite(copy, "y", 1, 0) : pread(copy, &(char){0}, 1, 0));
    close(copy);
    flock(locks[0], LOCK_EX);
    by_lock = 1; // side F
    flock(locks[0], LOCK_UN);
}

static void second(void) {
    hear(epolls[0]);
    if (fixed()) hear(epolls[0]);
    USE(by_member); // side A
    if (fixed()) hear(epolls[1]);
    USE(by_instance); // side B
    USE(read(timers[!fixed()], &(long){0}, 8));
    USE(by_timer); // side C
    USE(read(queue[0], (char[2]){0}, 1 + fixed()));
    USE(by_queue); // side D
    USE(pread(file, &(char){0}, 1, 0));
    USE(by_reader); // side E
    flock(locks[!fixed()], LOCK_EX);
    USE(by_lock); // side F
}

static void add_ready(void) { registered = 1, watch(fcntl(epolls[2], F_DUPFD_CLOEXEC, 0), events[0]); }
static void hear_added(void) { hear(epolls[2]), assert(registered); }
static void wake_inner(void) { nested = 1, eventfd_write(events[2], 1); }
static void hear_outer(void) { hear(epolls[2]), assert(nested); }

int main(void) {
    for (int i = 0; i < 3; i++) epolls[i] = epoll_create1(0), events[i] = eventfd(i == 0, 0);
    watch(epolls[0], events[0]), watch(epolls[0], events[1]), watch(epolls[1], events[2]);
    for (int i = 0; i < 2; i++) timers[i] = timerfd_create(CLOCK_MONOTONIC, 0), locks[i] = fileno(tmpfile());
    arm(timers[1]);
    assert(pipe(queue) == 0 && write(queue[1], "1", 1) == 1 && write(file = fileno(tmpfile()), "x", 1) == 1);
    unordered(first, second);
    unordered(add_ready, hear_added);
    eventfd_read(events[2], &(eventfd_t){0});
    watch(epolls[2], epolls[1]);
    unordered(wake_inner, hear_outer);
}
