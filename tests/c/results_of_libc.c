// expect: race
// What libc hands out, moves and takes back for the program.
#include <netdb.h>
#include <stdio.h>

#include "support.h"

struct addrinfo *address;
FILE *stream;
char *volatile line;
size_t capacity;
void *volatile result;

void *nothing(void *argument) { return argument; }

void first(void) {
    USE(address->ai_family); // side A
    USE(line); // side B
    USE(result); // side C
    setenv("CHANGED", "1", 1); // side D
}

void second(void) {
    freeaddrinfo(address); // side A
    USE(getline((char **)&line, &capacity, stream)); // side B
    USE(system(":")); // side D
    USE(pthread_join(spawn(nothing, NULL), (void **)&result)); // side C
}

int main(void) {
    assert(getaddrinfo("127.0.0.1", NULL, NULL, &address) == 0);
    stream = fopen("/dev/null", "r");
    in_turn(first, second);
}
