// Its argument names what two threads race on. With -DLIBRARY it is the library that maps pages.
#include <sys/mman.h>

#ifdef LIBRARY
char *pages(void) { return mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
#else
#include "../c/support.h"
#include <string.h>
#include <unistd.h>

char *pages(void), *mapped;
int fd, ends[2][2], message;

static void use(void) { USE(lseek(fd, 0, SEEK_CUR)); }
static void end(void) { close(fd); }
static void get(void) { USE(getenv("NAME")); }
static void set(void) { setenv("NAME", "value", 1); }
static void map(void) { __atomic_store_n(&mapped, pages(), __ATOMIC_RELAXED); }
static void look(void) { USE(*__atomic_load_n(&mapped, __ATOMIC_RELAXED)); }
static void tell(void) { message = 1, USE(write(ends[0][1], "x", 1)); }
static void hear(void) { USE(read(ends[0][0], &(char){0}, 1)), USE(message); }
static void hear_other(void) { USE(read(ends[1][0], &(char){0}, 1)), USE(message); }

int main(int count, char **words) {
    dup2(0, fd = 50);
    assert(pipe(ends[0]) == 0 && pipe(ends[1]) == 0 && write(ends[1][1], "x", 1) == 1);
    if (!strcmp(words[1], "descriptor")) unordered(use, end);
    if (!strcmp(words[1], "environment")) unordered(get, set);
    if (!strcmp(words[1], "mapping")) unordered(map, look);
    if (!strcmp(words[1], "same_pipe")) unordered(tell, hear);
    if (!strcmp(words[1], "other_pipe")) unordered(tell, hear_other);
}
#endif
