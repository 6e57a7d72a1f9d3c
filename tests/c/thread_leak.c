// expect: thread-leak
// shows: 2 threads from here
// A thread that still runs at the exit is no leak, and neither is one that is detached.
#include <unistd.h>

#include "support.h"

void *nothing(void *unused) { return unused; }

void *idle(void *unused) { return pause() ? unused : NULL; }

int main(void) {
    pthread_t threads[2];
    for (volatile int index = 0; index < 2; index++) {
        pthread_create(&threads[index], NULL, nothing, NULL); // side A
    }
    spawn(idle, NULL);
    pthread_detach(spawn(nothing, NULL));
    if (fixed()) pthread_join(threads[0], NULL), pthread_detach(threads[1]);
}
