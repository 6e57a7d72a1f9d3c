// expect: race
// A handler runs outside the regions of the code that it interrupts, which are back afterwards.
#include <semaphore.h>
#include <signal.h>

#include "support.h"

void AnnotateIgnoreSyncBegin(const char *, int), AnnotateIgnoreSyncEnd(const char *, int);
void AnnotateIgnoreWritesBegin(const char *, int), AnnotateIgnoreWritesEnd(const char *, int);

static sem_t handled;
int before, after, ignored;

static void handle(int signal) {
    before = signal;
    sem_post(&handled);
    if (signal == SIGUSR2) after = 1; // side A
}

static void interrupt(void) {
    int signal = fixed() ? SIGUSR1 : SIGUSR2;
    AnnotateIgnoreSyncBegin("", 0), AnnotateIgnoreWritesBegin("", 0);
    raise(signal);
    ignored = 1;
    AnnotateIgnoreSyncEnd("", 0), AnnotateIgnoreWritesEnd("", 0);
}

static void follow(void) {
    sem_wait(&handled);
    USE(before + ignored);
    USE(after); // side A
}

int main(void) {
    sem_init(&handled, 0, 0);
    signal(SIGUSR1, handle), signal(SIGUSR2, handle);
    unordered(interrupt, follow);
}
