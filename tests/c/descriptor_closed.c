// expect: race
// ThreadSanitizer's commonest report on a descriptor.
#include "support.h"
#include <fcntl.h>
#include <unistd.h>

int fd;

static void use(void) { USE(write(fd, "x", 1)); } // side A
static void end(void) { USE(close(fd)); } // side A

int main(void) {
    fd = open("/dev/null", O_WRONLY);
    in_turn(use, end);
}
