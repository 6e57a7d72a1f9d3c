// Calls functions that gcc's libtsan.so.2 defines, and libc in another way or not at all.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <regex.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

static void farewell(void) { puts("at exit"); }

int main(void) {
    regex_t pattern;
    regmatch_t range = {0, 1};
    assert(regcomp(&pattern, "b", 0) == 0);
    assert(regexec(&pattern, "ab", 1, &range, REG_STARTEND) == REG_NOMATCH);

    timer_t timer = (timer_t)-1;
    struct itimerspec time = {.it_value = {1000, 0}};
    assert(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer) == 0);
    assert(timer_settime(timer, 0, &time, NULL) == 0 && timer_gettime(timer, &time) == 0);
    assert(time.it_value.tv_sec > 0 && timer_delete(timer) == 0);

    cpu_set_t processors;
    assert(sched_getaffinity(0, sizeof processors, &processors) == 0 && CPU_COUNT(&processors));

    // The old one hands a file without `#!` to the shell.
    FILE *script = fdopen(open("script", O_WRONLY | O_CREAT, 0700), "w");
    assert(fputs("exit\n", script) >= 0 && fclose(script) == 0);
    assert(posix_spawn(&(pid_t){0}, "script", NULL, NULL, (char *[]){"", NULL}, NULL) == ENOEXEC);
    struct stat status;
    assert(stat("script", &status) == 0 && status.st_mode & S_IXUSR);

    // No look-up of ours comes between a failure and its message.
    volatile double three = 3;
    assert(!dlopen("./nothing", RTLD_NOW) && lgamma(three) > 0.69 && dlerror());
    return atexit(farewell);
}
