// expect: race
// A forked child has in its past the threads that had ended, joined or not. Its parent does not.
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

int data, id;

void first(void) {
    __atomic_store_n(&id, syscall(SYS_gettid), __ATOMIC_RELAXED);
    data = 1; // side A
}

void second(void) {
    int status;
    while (syscall(SYS_tgkill, getpid(), __atomic_load_n(&id, __ATOMIC_RELAXED), 0) == 0) sched_yield();
    if (fork() == 0) {
        data = 2;
        exit(0);
    }
    assert(wait(&status) > 0 && status == 0);
    data = 3; // side A
}

int main(void) { in_turn(first, second); }
