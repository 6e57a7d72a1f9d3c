// Correct uses of what a search must stand in for. The argument names one, which three threads run.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t semaphore;
static mtx_t c11_lock;
static cnd_t c11_changed;
static atomic_int turn;
static int counts[5], ends[2];

static struct timespec in_an_hour(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_sec += 3600;
    return time;
}

static void initialise(void) {
    sched_yield();
    counts[4]++;
}

static void locks(long me) {
    pthread_once(&once, initialise);
    assert(counts[4] == 1);
    assert(pthread_mutex_lock(&checked) == 0 && pthread_mutex_lock(&checked) == EDEADLK);
    counts[0]++;
    pthread_mutex_unlock(&checked);
    assert(pthread_mutex_lock(&recursive) == 0 && pthread_mutex_lock(&recursive) == 0);
    pthread_mutex_unlock(&recursive);
    counts[1]++;
    pthread_mutex_unlock(&recursive);
    pthread_rwlock_wrlock(&shared);
    counts[2]++;
    pthread_rwlock_unlock(&shared);
    pthread_rwlock_rdlock(&shared);
    assert(counts[2] > 0);
    pthread_rwlock_unlock(&shared);
    pthread_spin_lock(&spin);
    counts[3]++;
    pthread_spin_unlock(&spin);
}

static void meetings(long me) {
    for (int round = 1; round <= 2; round++) {
        counts[me] = round;
        turn += pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
        assert(counts[(me + 1) % 3] == round);
        pthread_barrier_wait(&barrier);
        assert(turn == round);
        pthread_barrier_wait(&barrier);
    }
    if (me == 0) {
        counts[3] = 1;
        sem_post(&semaphore);
    } else {
        assert(sem_wait(&semaphore) == 0 && counts[3]++ > 0);
        sem_post(&semaphore);
    }
}

static int negate(void *number) {
    return -(int)(long)number;
}

static void c11(long me) {
    assert(mtx_lock(&c11_lock) == thrd_success);
    while (counts[0] != me) {
        assert(cnd_wait(&c11_changed, &c11_lock) == thrd_success);
    }
    counts[0]++;
    cnd_broadcast(&c11_changed);
    mtx_unlock(&c11_lock);
    thrd_t child;
    int results[2] = {1, 1};
    thrd_create(&child, negate, (void *)me);
    assert(thrd_join(child, results) == thrd_success && results[0] == -me && results[1] == 1);
}

static void times(long me) {
    time_t start = time(NULL);
    clockid_t clock = me == 1 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    struct timespec limit = in_an_hour(clock);
    if (me == 0) {
        sleep(3600);
    } else if (me == 1) {
        pthread_mutex_lock(&lock);
        while (pthread_cond_clockwait(&never, &lock, clock, &limit) != ETIMEDOUT) {
        }
        pthread_mutex_unlock(&lock);
    } else {
        assert(sem_timedwait(&semaphore, &limit) == -1 && errno == ETIMEDOUT);
    }
    assert(time(NULL) - start >= 3600);
    for (start = time(NULL); time(NULL) == start;) {
    }
}

static void spins(long me) {
    if (me == 2) {
        sleep(60);
    }
    while (atomic_load_explicit(&turn, memory_order_relaxed) != 2 - me) {
    }
    atomic_store_explicit(&turn, 3 - me, memory_order_relaxed);
}

static void descriptors(long me) {
    char byte;
    if (me == 0) {
        sleep(60);
        assert(write(ends[1], "x", 1) == 1);
        assert(recv(ends[1], &byte, 1, MSG_DONTWAIT | MSG_PEEK) == 1 || errno == EAGAIN);
        assert(read(ends[1], &byte, 1) == 1 && read(ends[1], &byte, 1) == 1);
        return;
    }
    if (me == 1) {
        struct epoll_event event = {.events = EPOLLIN};
        int epoll = epoll_create1(0);
        epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event);
        assert(epoll_wait(epoll, &event, 1, -1) == 1);
    } else {
        fd_set set;
        FD_ZERO(&set);
        FD_SET(ends[0], &set);
        assert(select(ends[0] + 1, &set, NULL, NULL, NULL) == 1);
        assert(poll(&(struct pollfd){ends[0], POLLIN}, 1, -1) == 1 && poll(NULL, 0, 60000) == 0);
    }
    assert(write(ends[0], "y", 1) == 1);
}

// The write is too large for the socket, and so blocks in the kernel.
static void kernel(long me) {
    static char bytes[2][1 << 20];
    if (me == 0) {
        assert(write(ends[1], bytes[0], sizeof bytes[0]) == sizeof bytes[0]);
    } else if (me == 1) {
        assert(recv(ends[0], bytes[1], sizeof bytes[1], MSG_WAITALL) == sizeof bytes[1]);
    } else {
        int status;
        pid_t child = fork();
        if (child == 0) {
            usleep(1000);
            _exit(3);
        }
        assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 3);
    }
}

static void unlock(void *mutex) {
    pthread_mutex_unlock(mutex);
}

static void *wait_for_ever(void *kind) {
    if ((long)kind == 0) {
        pthread_mutex_lock(&lock);
        pthread_cleanup_push(unlock, &lock);
        for (;;) {
            pthread_cond_wait(&never, &lock);
        }
        pthread_cleanup_pop(0);
    }
    char byte;
    return (void *)((long)kind == 1 ? sem_wait(&semaphore) : read(ends[0], &byte, 1));
}

static void cancels(long me) {
    pthread_t child;
    void *result;
    pthread_create(&child, NULL, wait_for_ever, (void *)me);
    assert(pthread_tryjoin_np(child, &result) == EBUSY);
    pthread_cancel(child);
    assert(pthread_join(child, &result) == 0 && result == PTHREAD_CANCELED);
}

// The cancelled thread waits for its turn for so long that it looks what has become of the other.
static void dawdles(long me) {
    pthread_t child;
    pthread_create(&child, NULL, wait_for_ever, (void *)1);
    sleep(100);
    pthread_cancel(child);
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;) {
    }
    pthread_join(child, NULL);
}

static void note(int signal) {
    turn = 1;
}

static void *wait_for_signal(void *kind) {
    char byte;
    int status;
    do {
        status = (long)kind == 0   ? nanosleep(&(struct timespec){1000}, NULL)
                 : (long)kind == 1 ? poll(&(struct pollfd){ends[0], POLLIN}, 1, -1)
                                   : read(ends[0], &byte, 1);
    } while (status == 0);
    assert(errno == EINTR && turn == 1);
    return NULL;
}

static void signals(long me) {
    pthread_t child;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note}, NULL);
    pthread_create(&child, NULL, wait_for_signal, (void *)me);
    while (pthread_tryjoin_np(child, NULL) == EBUSY) {
        pthread_kill(child, SIGUSR1);
        sleep(1);
    }
}

static sem_t stopped, resumed;
static atomic_int is_over;
static _Thread_local long way;

static void stop(int signal) {
    int before = errno;
    sem_post(&stopped);
    if (way == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigsuspend(&none);
    } else {
        while (sem_wait(&resumed) != 0) {
        }
    }
    errno = before;
}

static void *mutate(void *kind) {
    way = (long)kind;
    sem_post(&stopped);
    while (!is_over) {
        way == 2 ? sem_wait(&semaphore) : sched_yield();
    }
    return NULL;
}

// As a collector does, one thread stops another in a handler: one that runs, or one that waits.
static void suspends(long me) {
    pthread_mutex_lock(&lock);
    struct sigaction action = {.sa_handler = stop};
    sigaddset(&action.sa_mask, SIGUSR2);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = note}, NULL);
    sem_init(&stopped, 0, 0);
    sem_init(&resumed, 0, 0);
    is_over = 0;
    pthread_t child;
    pthread_create(&child, NULL, mutate, (void *)me);
    sem_wait(&stopped);
    pthread_kill(child, SIGUSR1);
    sem_wait(&stopped);
    is_over = 1;
    me == 0 ? pthread_kill(child, SIGUSR2) : sem_post(&resumed);
    if (me == 2) {
        sem_post(&semaphore);
    }
    pthread_join(child, NULL);
    pthread_mutex_unlock(&lock);
}

// One watchdog sleeps and one looks every second, while a loop around a lock does the work.
static void watchdogs(long me) {
    if (me == 0) {
        for (int round = 0; round < 10000; round++) {
            pthread_mutex_lock(&lock);
            pthread_mutex_unlock(&lock);
        }
        is_over = 1;
    }
    for (int second = 0; second < 30 && !is_over; second += me == 1 ? 1 : 30) {
        sleep(me == 1 ? 1 : 30);
    }
    assert(is_over);
}

void __tsan_mutex_pre_lock(void *, unsigned), __tsan_mutex_post_lock(void *, unsigned, int);
void __tsan_mutex_pre_divert(void *, unsigned), __tsan_mutex_post_divert(void *, unsigned);

// As in Abseil's Mutex, the edge that orders the two lies in a lock's own code, where it is ignored.
static void hides_edge(long me) {
    static atomic_int tokens, is_queued;
    static char locks[3];
    __tsan_mutex_pre_lock(&locks[me], 0);
    if (me == 0) {
        atomic_store_explicit(&tokens, 1, memory_order_relaxed);
        is_queued = 1;
    } else if (is_queued) {
        __tsan_mutex_pre_divert(&locks[me], 0);
        assert(atomic_load_explicit(&tokens, memory_order_relaxed) == 1);
        __tsan_mutex_post_divert(&locks[me], 0);
    }
    __tsan_mutex_post_lock(&locks[me], 1 << 4 | 1 << 5, 0); // a try that has failed
    is_over = 1;
}

static void remaps(long me) {
    is_over = 1;
    void *pages = mmap(NULL, 4 << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(mremap(pages, 4 << 12, 1 << 12, 0) == pages);
}

// The process ends while these wait.
static void leftovers(long me) {
    pthread_t child;
    pthread_create(&child, NULL, wait_for_ever, (void *)me);
    pthread_detach(child);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*routine)(long);
    } uses[] = {
        {"locks", locks},   {"meetings", meetings}, {"c11", c11},
        {"times", times},   {"spins", spins},       {"descriptors", descriptors},
        {"kernel", kernel}, {"cancels", cancels},   {"leftovers", leftovers},
        {"signals", signals}, {"suspends", suspends}, {"watchdogs", watchdogs},
        {"remaps", remaps},   {"dawdles", dawdles},   {"hides", hides_edge},
    };
    size_t index = 0;
    while (strcmp(uses[index].name, words[1]) != 0) {
        index++;
    }
    pthread_spin_init(&spin, 0);
    pthread_barrier_init(&barrier, NULL, 3);
    sem_init(&semaphore, 0, 0);
    mtx_init(&c11_lock, mtx_plain);
    cnd_init(&c11_changed);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    pthread_t threads[3];
    for (long me = 0; me < 3; me++) {
        pthread_create(&threads[me], NULL, (void *(*)(void *))uses[index].routine, (void *)me);
    }
    for (int me = 0; me < 3; me++) {
        pthread_join(threads[me], NULL);
    }
}
