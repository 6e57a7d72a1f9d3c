// expect: race
// shows: close of file descriptor 100 by the main thread
// shows: earlier use of file descriptor 100 by thread
// shows: is file descriptor 100, opened by the main thread
// shows: data race on a stream
// Opening and closing change a descriptor or a stream, and every call on it is a use.
#include "support.h"
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int used, closed, twice, reopened;
FILE *printed, *unlocked;
DIR *listed;

static int open_as(int number) {
    int fd = open("/dev/null", O_WRONLY), copy = fcntl(fd, F_DUPFD, number); // side D
    return close(fd), copy;
}

static void first(void) {
    USE(write(used, "x", 1)); // side A
    close(closed); // side B
    close(twice); // side C
    close(reopened);
    open_as(reopened);
    fprintf(printed, "%d", used); // side E
    USE(readdir(listed)); // side F
    fputs_unlocked("line", unlocked); // side G
}

static void second(void) {
    close(used); // side A
    USE(write(closed, "x", 1)); // side B
    close(twice); // side C
    USE(write(reopened, "x", 1)); // side D
    fclose(printed); // side E
    closedir(listed); // side F
    fputs("line", unlocked); // side G
}

int main(void) {
    used = open_as(100), closed = open_as(101), twice = open_as(102), reopened = open_as(110);
    printed = fopen("/dev/null", "w"), unlocked = fopen("/dev/null", "w"), listed = opendir("/");
    in_turn(first, second);
}
