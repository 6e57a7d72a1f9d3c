// expect: clean
// Blocks that libc hands from thread to thread under its own locks, and a stream's visible lock.
#include "support.h"
#include <dirent.h>
#include <dlfcn.h>
#include <locale.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

// A compiler's own <iconv.h> may lead to GNU libiconv, and these must be glibc's.
typedef void *iconv_t;
iconv_t iconv_open(const char *, const char *);
int iconv_close(iconv_t);

FILE *file;
DIR *directory;
int under_lock, registered;

static void at_end(void) { assert(registered == 1); }

static void use_libc(const char *zone) {
    struct addrinfo *found, hints = {.ai_flags = AI_NUMERICHOST};
    struct passwd entry, *user;
    char room[1024];
    struct tm parts;
    fprintf(file, "%s\n", zone);
    USE(readdir(directory));
    assert(getaddrinfo("127.0.0.1", NULL, &hints, &found) == 0);
    freeaddrinfo(found);
    tzset();
    USE(localtime_r(&(time_t){0}, &parts));
    freelocale(newlocale(LC_ALL_MASK, "C.UTF-8", 0) ?: duplocale(LC_GLOBAL_LOCALE));
    USE(getpwnam_r("root", &entry, room, sizeof room, &user));
    USE(strlen(strerror(12345)));
    iconv_t converter = iconv_open("UTF-16", "UTF-8");
    if (converter != (iconv_t)-1) iconv_close(converter);
    assert(!dlopen("no such library", RTLD_NOW));
    assert(strcasestr(zone, "t") && strstr(dlerror(), "no such library"));
}

static void first(void) { use_libc("EST5"); }

static void second(void) { use_libc("CET-1"); }

static void count(void) {
    flockfile(stdout);
    under_lock++;
    funlockfile(stdout);
}

static void *register_handler(void *turn) {
    registered = 1;
    atexit(at_end);
    pass_turn(turn, 1);
    return NULL;
}

int main(void) {
    static int turn;
    file = fopen("/dev/null", "w");
    directory = opendir("/");
    setenv("TZ", "EST5", 1);
    unordered(first, second);
    fclose(file);
    closedir(directory);
    unordered(count, count);
    pthread_detach(spawn(register_handler, &turn));
    await_turn(&turn, 1);
}
