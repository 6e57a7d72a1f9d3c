// Waits for the kernel's timers behind a watchdog. With an argument it may first lose an update.
#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND, SPAN = 5 * MILLISECOND };
static sem_t ticked;
static atomic_int count;

static long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec of(long time) {
    return (struct timespec){time / SECOND, time % SECOND};
}

static void tick(union sigval unused) {
    sem_post(&ticked);
}

// As rustix does it.
static int set_in_assembly(int descriptor, int flags, const struct itimerspec *new, struct itimerspec *old) {
    long result = SYS_timerfd_settime;
    register struct itimerspec *fourth __asm__("r10") = old;
    __asm__ volatile("syscall" : "+a"(result) : "D"(descriptor), "S"(flags), "d"(new), "r"(fourth) : "rcx", "r11", "memory");
    return result;
}

static void wait_for_descriptor(int flags, __typeof__(set_in_assembly) *set) {
    int descriptor = timerfd_create(CLOCK_MONOTONIC, 0);
    long start = now(CLOCK_MONOTONIC);
    set(descriptor, flags, &(struct itimerspec){.it_value = of((flags ? start : 0) + SPAN)}, NULL);
    assert(poll(&(struct pollfd){descriptor, POLLIN}, 1, 60000) == 1);
    assert(now(CLOCK_MONOTONIC) - start >= SPAN);
}

static void wait_for_each(int flags) {
    wait_for_descriptor(flags, timerfd_settime);
    wait_for_descriptor(flags, set_in_assembly);

    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick}, &timer);
    long start = now(CLOCK_MONOTONIC);
    timer_settime(timer, flags, &(struct itimerspec){.it_value = of((flags ? start : 0) + SPAN)}, NULL);
    struct timespec limit = of(now(CLOCK_REALTIME) + 60L * SECOND);
    assert(sem_timedwait(&ticked, &limit) == 0);
    assert(now(CLOCK_MONOTONIC) - start >= SPAN);
}

static void *add(void *is_wrong) {
    is_wrong ? count = count + 1 : count++;
    return NULL;
}

int main(int words, char **word) {
    sem_init(&ticked, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, add, word[1]);
    add(word[1]);
    pthread_join(thread, NULL);
    assert(count == 2);
    // Virtual time is then far ahead.
    sleep(1000);
    wait_for_each(0);
    wait_for_each(TIMER_ABSTIME);
}
