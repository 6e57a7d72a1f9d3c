// `main` returns while a thread waits for what the first argument names, and then that thread races.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DELAY = 100000 };
volatile int shared, own;
int turn, is_racy;
sigset_t alarms;

void *late(void *by) {
#define BY(name) if (!strcmp(by, name))
    struct itimerspec soon = {.it_value.tv_nsec = DELAY * 1000};
    int ends[2];
    long word;
    timer_t timer;
    BY("timerfd") timerfd_settime(ends[0] = timerfd_create(CLOCK_MONOTONIC, 0), 0, &soon, NULL);
    BY("alarm") ualarm(DELAY, 0);
    BY("timer") timer_create(CLOCK_MONOTONIC, NULL, &timer), timer_settime(timer, 0, &soon, NULL);
    if (!strcmp(by, "child") || !strcmp(by, "output")) {
        if (pipe(ends) == 0 && fork() == 0) usleep(DELAY), _exit(0);
        close(ends[1]);
    }
    __atomic_store_n(&turn, 1, __ATOMIC_RELAXED);

    if (!strcmp(by, "alarm") || !strcmp(by, "timer")) sigwaitinfo(&alarms, NULL);
    else BY("child") wait(NULL);
    else if (read(ends[0], &word, sizeof word) < 0) return NULL;
    *(is_racy ? &shared : &own) = 1;
    return NULL;
}

int main(int count, char **words) {
    pthread_t thread;
    is_racy = !strcmp(words[2], "racy");
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, NULL);
    pthread_create(&thread, NULL, late, words[1]);
    pthread_detach(thread);
    while (!__atomic_load_n(&turn, __ATOMIC_RELAXED)) sched_yield();
    shared = 2;
}
