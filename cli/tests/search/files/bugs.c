// Bugs that need a rare schedule. The first argument names one, and a second mends it.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static bool mended;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_int flag, value;
static int plain, count, *_Atomic pointer = &count;

static void *update(long me) {
    if (mended) {
        atomic_fetch_add(&value, 1);
    } else {
        int old = atomic_load(&value);
        atomic_store(&value, old + 1); // the lost update
    }
    if (atomic_fetch_add(&flag, 1) == 1) {
        assert(value == 2);
    }
    return NULL;
}

static void *stale(long me) {
    if (me == 0) {
        atomic_store_explicit(&value, 7, memory_order_relaxed);
        atomic_store_explicit(&flag, 1, mended ? memory_order_release : memory_order_relaxed);
    } else if (atomic_load_explicit(&flag, memory_order_acquire)) {
        int seen = atomic_load_explicit(&value, memory_order_relaxed); // the stale load
        assert(seen == 7);
    }
    return NULL;
}

static void *race(long me) {
    if (me == 0 && !mended) {
        plain = 1;
    }
    pthread_mutex_lock(&locks[0]);
    pthread_mutex_unlock(&locks[0]);
    if (me == 1) {
        plain = 2; // the race
    }
    return NULL;
}

static void *deadlock(long me) {
    long first = mended ? 0 : me;
    pthread_mutex_lock(&locks[first]);
    pthread_mutex_lock(&locks[1 - first]); // the second lock
    pthread_mutex_unlock(&locks[0]);
    pthread_mutex_unlock(&locks[1]);
    return NULL;
}

static void *livelock(long me) {
    if (me == 0) {
        atomic_store(&flag, 1);
        atomic_store(&flag, 2);
    } else if (atomic_load(&flag) == 1) {
        while (mended ? atomic_load(&flag) < 1 : atomic_load(&flag) != 1) { // the endless loop
        }
    }
    return NULL;
}

static void *crash(long me) {
    if (me == 0) {
        pointer = NULL;
    } else {
        int *seen = pointer;
        if (seen != NULL) {
            plain = *(mended ? seen : pointer); // the crash
        }
    }
    return NULL;
}

static void *spurious(long me) {
    pthread_mutex_lock(&locks[0]);
    if (me == 0) {
        plain = 1;
        pthread_cond_signal(&changed);
    } else if (plain == 0) {
        do {
            pthread_cond_wait(&changed, &locks[0]);
        } while (mended && plain == 0);
        assert(plain == 1);
    }
    pthread_mutex_unlock(&locks[0]);
    return NULL;
}

static void *weak(long me) {
    int expected = 0;
    atomic_int *own = me ? &flag : &value;
    assert(mended ? atomic_compare_exchange_strong(own, &expected, 1)
                  : atomic_compare_exchange_weak(own, &expected, 1));
    return NULL;
}

static void *timeout(long me) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_nsec += 2000000;
    pthread_mutex_lock(&locks[0]);
    plain |= me == 0;
    pthread_cond_signal(&changed);
    while (plain == 0 && pthread_cond_timedwait(&changed, &locks[0], &limit) != ETIMEDOUT) {
    }
    assert(mended || plain == 1);
    pthread_mutex_unlock(&locks[0]);
    return NULL;
}

static void *random_bytes(long me) {
    unsigned char byte;
    getrandom(&byte, 1, 0);
    assert(mended || byte % 16 != 0);
    return NULL;
}

static void *spin_then_sleep(long me) {
    if (me == 0) {
        value = 1;
        if (flag) {
            pthread_mutex_lock(&locks[0]);
            pthread_cond_signal(&changed);
            pthread_mutex_unlock(&locks[0]);
        }
        return NULL;
    }
    for (int spins = 0; spins < 200; spins++) {
        if (value) {
            return NULL;
        }
    }
    pthread_mutex_lock(&locks[0]);
    flag = 1;
    if (!mended || !value) {
        pthread_cond_wait(&changed, &locks[0]); // the late sleep
    }
    pthread_mutex_unlock(&locks[0]);
    return NULL;
}

static void *watch_the_clock(long me) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    while (me == 1 && !flag) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        assert((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 20000000);
    }
    flag = 1;
    return NULL;
}

static void *rare_branch(long me) {
    for (int round = 0; me == 0 && round < 5000; round++) {
        if (round == 4000 && !mended) {
            value = -1;
        }
        value = round;
    }
    while (me == 1 && !flag) {
        assert(value >= 0);
    }
    flag = 1;
    return NULL;
}

static void *after_sleep(long me) {
    usleep(me * 1000);
    return stale(me);
}

static void *read_twice(long me) {
    static pthread_rwlock_t kinds[] = {PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                                       PTHREAD_RWLOCK_INITIALIZER};
    pthread_rwlock_t *lock = &kinds[mended];
    if (me == 0) {
        pthread_rwlock_wrlock(lock);
    } else {
        pthread_rwlock_rdlock(lock);
        pthread_rwlock_rdlock(lock); // the second read
        pthread_rwlock_unlock(lock);
    }
    pthread_rwlock_unlock(lock);
    return NULL;
}

static void initialise(void) {
    pthread_mutex_lock(&locks[0]);
    pthread_mutex_unlock(&locks[0]);
}

static void *once(long me) {
    static pthread_once_t control = PTHREAD_ONCE_INIT;
    if (me == 0) {
        pthread_once(&control, initialise);
        return NULL;
    }
    pthread_mutex_lock(&locks[0]);
    if (mended) {
        pthread_mutex_unlock(&locks[0]);
    }
    pthread_once(&control, tzset);
    if (!mended) {
        pthread_mutex_unlock(&locks[0]);
    }
    return NULL;
}

// Each thread sets its own word and then looks at the other's.
static void *exchange(long me) {
    static atomic_int unseen;
    atomic_compare_exchange_strong(me ? &flag : &value, &(int){0}, 1);
    if (mended) {
        atomic_signal_fence(memory_order_seq_cst);
    }
    if (!atomic_load_explicit(me ? &value : &flag, memory_order_relaxed)) {
        assert(atomic_fetch_add(&unseen, 1) == 0);
    }
    return NULL;
}

static void *private_exchange(long me) {
    static atomic_int unseen;
    atomic_store_explicit(me ? &flag : &value, 1, memory_order_relaxed);
    atomic_int own = 0, *volatile dummy = &own;
    if (mended) {
        atomic_compare_exchange_strong(dummy, &(int){0}, 1);
    }
    if (!atomic_load_explicit(me ? &value : &flag, memory_order_relaxed)) {
        assert(atomic_fetch_add(&unseen, 1) == 0);
    }
    return NULL;
}

// It races either way. Only the third round can show a pair that is half written.
static void *torn(long me) {
    static volatile int low, high;
    for (int round = 1; round <= 3; round++) {
        if (me == 0) {
            *(mended ? &high : &low) = round;
            *(mended ? &low : &high) = round;
        } else {
            int seen = low;
            assert(seen < 3 || high == 3);
        }
    }
    return NULL;
}

static void *gives_up(long me) {
    if (atomic_exchange(&flag, 1) == 0 && me == 1 && !mended) {
        abort(); // the abort
    }
    return NULL;
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void *(*routine)(long);
    } bugs[] = {
        {"update", update},     {"stale", stale}, {"race", race},         {"deadlock", deadlock},
        {"livelock", livelock}, {"crash", crash}, {"spurious", spurious}, {"weak", weak},
        {"timeout", timeout},   {"random", random_bytes},
        {"spin", spin_then_sleep}, {"clock", watch_the_clock}, {"branch", rare_branch},
        {"sleep", after_sleep}, {"readers", read_twice}, {"once", once},
        {"exchange", exchange}, {"private", private_exchange}, {"torn", torn}, {"abort", gives_up},
    };
    mended = count > 2;
    size_t index = 0;
    while (strcmp(bugs[index].name, words[1]) != 0) {
        index++;
    }
    puts("started");
    fflush(stdout);
    pthread_t threads[2];
    for (long me = 0; me < 2; me++) {
        pthread_create(&threads[me], NULL, (void *(*)(void *))bugs[index].routine, (void *)me);
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}
