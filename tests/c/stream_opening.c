// expect: race
// shows: the object is a stream, opened by the main thread
// shows: fopen
// omits: malloc
#include <stdio.h>

#include "support.h"

FILE *stream;

void use(void) { USE(ftell(stream)); } // side A
void end(void) { USE(fclose(stream)); } // side A

int main(void) {
    stream = fopen("/dev/null", "r");
    in_turn(use, end);
}
