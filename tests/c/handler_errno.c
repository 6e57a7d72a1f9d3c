// expect: errno-in-signal-handler
// shows: returned from its handler of SIGUSR1 with another errno
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "support.h"

int handled, restores;
pthread_t main_thread;

void handler(int signal) { // side A
    int saved = errno;
    close(-1);
    if (restores) errno = saved;
    pass_turn(&handled, 1);
}

void *send(void *unused) { return pthread_kill(main_thread, SIGUSR1) ? NULL : unused; }

int main(void) {
    main_thread = pthread_self();
    restores = fixed();
    signal(SIGUSR1, handler);
    // The handler's own value is no different.
    errno = EBADF;
    pthread_join(spawn(send, NULL), NULL);
    await_turn(&handled, 1);
    assert(errno == EBADF);
}
