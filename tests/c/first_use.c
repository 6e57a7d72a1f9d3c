// expect: race
// To initialise, map or move something writes it, and no later use publishes that.
#include "support.h"
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096, LARGE = 3 << 20 };
pthread_mutex_t mutex;
pthread_rwlock_t rwlock;
pthread_spinlock_t spin;
pthread_barrier_t barrier;
sem_t semaphore, ended;
char *fresh, *moved, *shrunk, written[LARGE], gathered[LARGE];
int file;

static char *map(size_t size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // side G
}

static void init_mutex(void) {
    pthread_mutex_init(&mutex, NULL); // side A
    pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex);
}

static void use_mutex(void) { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); } // side A

static void init_rwlock(void) {
    pthread_rwlock_init(&rwlock, NULL); // side B
    pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock);
}

static void use_rwlock(void) { pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock); } // side B

static void init_spin(void) {
    pthread_spin_init(&spin, 0); // side C
    pthread_spin_lock(&spin), pthread_spin_unlock(&spin);
}

static void use_spin(void) { pthread_spin_trylock(&spin), pthread_spin_unlock(&spin); } // side C

static void init_barrier(void) {
    pthread_barrier_init(&barrier, NULL, 1); // side D
    pthread_barrier_wait(&barrier);
}

static void use_barrier(void) { pthread_barrier_wait(&barrier); } // side D

static void init_semaphore(void) {
    sem_init(&semaphore, 0, 0); // side E
    sem_post(&semaphore);
}

static void use_semaphore(void) { sem_wait(&semaphore); } // side E

static void use_memory(void) {
    sem_post(&ended); // side F
    __atomic_store_n(&fresh, map(PAGE), __ATOMIC_RELAXED);
    USE(moved[1]); // side H
    USE(shrunk[0]);
    USE(shrunk[PAGE]); // side I
    written[LARGE - 1] = 1; // side J
    gathered[LARGE - 1] = 1; // side K
}

static void change_memory(void) {
    sem_destroy(&ended); // side F
    USE(__atomic_load_n(&fresh, __ATOMIC_RELAXED)[8]); // side G
    USE(mremap(moved, PAGE, 256 * PAGE, MREMAP_MAYMOVE)); // side H
    USE(mremap(shrunk, 2 * PAGE, PAGE, MREMAP_MAYMOVE)); // side I
    USE(write(file, written, LARGE)); // side J
    USE(writev(file, (struct iovec[]){{"x", 1}, {gathered, LARGE}}, 2)); // side K
}

int main(void) {
    in_turn(init_mutex, use_mutex);
    in_turn(init_rwlock, use_rwlock);
    in_turn(init_spin, use_spin);
    in_turn(init_barrier, use_barrier);
    in_turn(init_semaphore, use_semaphore);
    sem_init(&ended, 0, 0);
    moved = map(2 * PAGE), shrunk = map(2 * PAGE), file = fileno(tmpfile());
    in_turn(use_memory, change_memory);
}
