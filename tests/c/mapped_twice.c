// expect: race
// A lock in a file is one lock at all its addresses, and another than the lock beside it.
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "support.h"

static struct shared {
    pthread_mutex_t locks[2];
    sem_t posted;
} *views[2];
int guarded, beside, signalled;

static void through_first(void) {
    pthread_mutex_lock(&views[0]->locks[0]);
    guarded++;
    pthread_mutex_unlock(&views[1]->locks[0]);
    pthread_mutex_lock(&views[0]->locks[1]);
    beside++; // side A
    pthread_mutex_unlock(&views[0]->locks[1]);
    signalled++;
    sem_post(&views[0]->posted);
}

static void through_second(void) {
    pthread_mutex_lock(&views[1]->locks[fixed()]);
    guarded++;
    beside++; // side A
    pthread_mutex_unlock(&views[1]->locks[fixed()]);
    sem_wait(&views[1]->posted);
    signalled++;
}

static void use_views(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    for (int i = 0; i < 2; i++) pthread_mutex_init(&views[i]->locks[i], &attributes);
    sem_init(&views[0]->posted, 1, 0);
    unordered(through_first, through_second);
}

int main(void) {
    const size_t page = 4096;
    int fd = memfd_create("locks", 0), segment = shmget(IPC_PRIVATE, page, 0600);
    assert(ftruncate(fd, 2 * page) == 0 && segment >= 0);
    char *whole = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    views[0] = (struct shared *)(whole + page);
    views[1] = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, page);
    munmap(whole, page);
    use_views();
    for (int i = 0; i < 2; i++) views[i] = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    use_views();
}
