// expect: race
// Sending a signal happens before accepting it, and before no other signal.
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

static pthread_t main_thread;
static int reader;
int directed, unawaited, queued, unread, timed;

static sigset_t only(int signal) {
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, signal);
    return set;
}

static void accept_signal(int signal) {
    sigset_t set = only(signal);
    int got;
    assert(sigwait(&set, &got) == 0 && got == signal);
}

static void send_two(void) {
    directed = 1;
    pthread_kill(main_thread, SIGUSR1);
    unawaited = 1; // side A
    kill(getpid(), SIGUSR2);
}

static void accept_one(void) {
    accept_signal(SIGUSR1);
    USE(directed);
    sigset_t set = only(SIGUSR2);
    if (fixed()) assert(sigwaitinfo(&set, NULL) == SIGUSR2);
    USE(unawaited); // side A
}

static void queue_two(void) {
    queued = 1;
    sigqueue(getpid(), SIGRTMIN, (union sigval){0});
    unread = 1; // side B
    tgkill(getpid(), getpid(), SIGRTMIN + 1);
}

static void read_one(void) {
    struct signalfd_siginfo got;
    assert(read(reader, &got, sizeof got) == sizeof got && got.ssi_signo == SIGRTMIN);
    USE(queued);
    if (fixed()) accept_signal(SIGRTMIN + 1);
    USE(unread); // side B
}

static void set_timer(void) {
    timer_t timer;
    assert(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    timed = 1;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
}

static void accept_timer(void) {
    sigset_t set = only(SIGALRM);
    assert(sigtimedwait(&set, NULL, &(struct timespec){60}) == SIGALRM);
    USE(timed);
}

int main(void) {
    sigset_t all, set = only(SIGRTMIN);
    sigfillset(&all), sigdelset(&all, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    main_thread = pthread_self(), reader = signalfd(-1, &set, 0);
    unordered(send_two, accept_one);
    unordered(queue_two, read_one);
    unordered(set_timer, accept_timer);
}
