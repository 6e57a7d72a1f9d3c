// expect: signal-unsafe-call
// shows: used the allocator in its handler of SIGUSR1
// A handler may allocate where its thread has asked for the signal, and so may code after a jump out of one.
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "support.h"

int handled;
pthread_t main_thread;
sigjmp_buf outside;

void allocate(int signal) { USE(malloc(8)); }

void interrupt(int signal) {
    if (!fixed()) USE(malloc(8)); // side A
    pass_turn(&handled, 1);
}

void jump(int signal) { siglongjmp(outside, 1); }

void *send(void *signal) { return (void *)(long)pthread_kill(main_thread, (long)signal); }

int main(void) {
    sigset_t blocked, open;
    main_thread = pthread_self();
    signal(SIGHUP, jump);
    if (!sigsetjmp(outside, 1)) kill(getpid(), SIGHUP), abort();
    allocate(0);

    signal(SIGUSR2, allocate);
    raise(SIGUSR2);

    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &blocked, &open);
    pthread_join(spawn(send, (void *)SIGUSR2), NULL);
    sigsuspend(&open);

    signal(SIGUSR1, interrupt);
    pthread_join(spawn(send, (void *)SIGUSR1), NULL);
    await_turn(&handled, 1);
}
