// Programs that count on time, wait for what lies outside, or loop for long. The first argument names
// one, and with a second it is mended.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *name;
static int mended, ends[2];
static sem_t done;
static atomic_int claimed, sent, flag;
static struct counter {
    pthread_mutex_t lock;
    long value;
} counter = {PTHREAD_MUTEX_INITIALIZER};

static int is(const char *other) {
    return strcmp(name, other) == 0;
}

static int is_done_in_a_second(void) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 1;
    return sem_timedwait(&done, &limit) == 0;
}

// Two threads take turns, and each spins for its own.
static void alternate(int me) {
    static atomic_int turn;
    for (int round = 0; round < 20; round++) {
        for (int own = me; !atomic_compare_exchange_strong(&turn, &own, !me); own = me) {
        }
    }
}

// Gives what a flag behind a spin lock was, and may set it.
static int pass_gate(int opens) {
    static atomic_int lock;
    static int is_open;
    while (atomic_exchange(&lock, 1)) {
        while (lock) {
        }
    }
    int was_open = is_open;
    is_open |= opens;
    // One more step shifts the phase of a loop.
    if (mended) {
        lock = 2;
        mended = 0;
    }
    lock = 0;
    return was_open;
}

static void *work(void *none) {
    if (is("gate")) {
        pass_gate(1);
    }
    if (is("alternates")) {
        alternate(1);
    }
    if (is("shifted") || is("delegates")) {
        usleep(is("shifted") ? 1500000 : 10000);
    }
    sent += !atomic_exchange(&claimed, 1);
    atomic_store_explicit(&flag, 1, memory_order_relaxed);
    sem_post(&done);
    return none;
}

// It sends for a worker that is late, or else says whether the main thread was.
static void *await_done(void *none) {
    if (!is_done_in_a_second()) {
        sent += is("answers") || (mended ? !atomic_exchange(&claimed, 1) : !claimed);
    }
    return none;
}

// A timer that counts on the worker to be done before its second tick.
static void tick(void) {
    sem_t never;
    sem_init(&never, 0, 0);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    for (int ticks = 0; ticks < 2; ticks++) {
        limit.tv_sec += 1;
        sem_timedwait(&never, &limit);
    }
    sent += !claimed;
}

// Mended, it counts on its own stack.
static void count(void) {
    struct counter own = {PTHREAD_MUTEX_INITIALIZER}, *it = mended ? &own : &counter;
    for (int round = 0; round < 30000; round++) {
        pthread_mutex_lock(&it->lock);
        it->value = is("counts") ? it->value + 1 : !it->value;
        pthread_mutex_unlock(&it->lock);
    }
}

static void park_for_Mutex(void);

// Each of these waits is for ever.
static void hang(void) {
    char byte;
    if (is("child")) {
        if (fork() == 0) {
            close(ends[1]);
            _exit(read(ends[0], &byte, 1));
        }
        sem_wait(&done);
        sem_wait(&done);
    } else if (is("parks")) {
        park_for_Mutex();
    } else if (is("kernel")) {
        flock(open(".", O_RDONLY), LOCK_EX);
        flock(open(".", O_RDONLY), LOCK_EX);
    } else if (is("polls")) {
        if (fork() == 0) {
            close(ends[1]);
            _exit(read(ends[0], &byte, 1));
        }
        while (waitpid(-1, NULL, WNOHANG) == 0) {
            usleep(1000);
        }
    }
}

int main(int words, char **word) {
    name = word[1];
    mended = words > 2;
    sem_init(&done, 0, 0);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    pthread_t thread;
    pthread_create(&thread, NULL, is("answers") ? await_done : work, NULL);
    if (is("answers")) {
        usleep(mended ? 200000 : 0);
        work(NULL);
    } else if (is("delegates")) {
        pthread_t waiter;
        pthread_create(&waiter, NULL, await_done, NULL);
        pthread_join(waiter, NULL);
    } else if (is("watchdog")) {
        assert(is_done_in_a_second());
    } else if (is("sleeps")) {
        usleep(10000);
        assert(atomic_load_explicit(&flag, memory_order_relaxed));
    } else if (is("fallback") && !is_done_in_a_second()) {
        sent += mended ? !atomic_exchange(&claimed, 1) : !claimed;
    } else if (is("shifted")) {
        // The worker is done half a second before this sleep ends, unless it starts late.
        is_done_in_a_second();
        sleep(1);
        sent += !claimed;
    } else if (is("alternates")) {
        alternate(0);
    } else if (is("gate")) {
        while (!pass_gate(0)) {
        }
    } else if (is("ticks")) {
        tick();
    } else if (is("counts") || is("flips")) {
        count();
    } else if (is("slow")) {
        if (fork() == 0) {
            _exit(usleep(300000));
        }
        wait(NULL);
    } else if (is("forks")) {
        if (fork() == 0) {
            pthread_create(&thread, NULL, work, NULL);
            _exit(pthread_join(thread, NULL));
        }
        wait(NULL);
    } else if (!mended && claimed) {
        hang();
    }
    pthread_join(thread, NULL);
    assert(sent == 1);
}

// As parking_lot does, on a word that is no lock's. A report names a wait by a library's frames.
#line 1 "/usr/include/parking.h"
__attribute__((noinline)) static void park_for_Mutex(void) {
    static atomic_int is_parked;
    for (is_parked = 1; is_parked;) {
        syscall(SYS_futex, &is_parked, FUTEX_WAIT_PRIVATE, 1, NULL);
    }
}
