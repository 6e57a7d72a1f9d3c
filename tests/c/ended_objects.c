// expect: use-after-free
// shows: earlier close of a stream
#include "support.h"
#include <semaphore.h>
#include <stdio.h>

struct request {
    long allocators_words[4];
    sem_t answered;
} *request;
FILE *stream;

static void end(void) {
    free(request); // side A
    fclose(stream); // side B
}

static void use(void) {
    sem_post(&request->answered); // side A
    USE(fileno(stream)); // side B
}

int main(void) {
    request = malloc(sizeof *request), stream = fopen("/dev/null", "w");
    sem_init(&request->answered, 0, 0);
    if (fixed()) in_turn(use, end);
    else in_turn(end, use);
}
