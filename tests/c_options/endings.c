// Ends as its first argument says. With a second argument, a race comes first.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int shared, turn, never[2];
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

void *first(void *unused) {
    shared = 1;
    __atomic_store_n(&turn, 1, __ATOMIC_RELAXED);
    return unused;
}

void run(void *(*routine)(void *), int races) {
    pthread_t thread;
    pthread_create(&thread, NULL, routine, NULL);
    while (races && !__atomic_load_n(&turn, __ATOMIC_RELAXED)) sched_yield();
    if (races) shared = 2;
    pthread_join(thread, NULL);
}

__attribute__((noinline)) void store_wildly(int *volatile place) { *place = 1; }

void *dive(void *above) {
    char room[512];
    memset(room, 1, sizeof room);
    return above == room ? NULL : (char *)dive(room) + room[9];
}

void *idle(void *how) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += 100000;
    if (how == (void *)0) return (void *)read(never[0], &time, 1);
    if (how == (void *)1) return (void *)(long)poll(NULL, 0, 100000000);
    if (how == (void *)2) return (void *)(long)sleep(100000);
    pthread_mutex_lock(&mutex);
    for (;;) how == (void *)3 ? pthread_cond_wait(&condition, &mutex) : pthread_cond_timedwait(&condition, &mutex, &time);
}

void nothing(int signal) {}

int main(int count, char **words) {
#define IS(name) if (!strcmp(words[1], name))
    struct sigaction action;
    if (count > 2) run(first, 1);
    IS("default") return sigaction(SIGSEGV, NULL, &action) || action.sa_handler != SIG_DFL || action.sa_flags;
    IS("wild") store_wildly((int *)8);
    IS("once") {
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = nothing, .sa_flags = SA_RESETHAND}, NULL);
        store_wildly((int *)8);
    }
    IS("overflow") dive(NULL);
    IS("thread_overflow") run(dive, 0);
    IS("abort") assert(0);
    IS("handled_abort") signal(SIGABRT, nothing), abort();
    IS("term") signal(SIGTERM, SIG_DFL), raise(SIGTERM);
    IS("pipe") signal(SIGPIPE, SIG_DFL), pipe(never), close(never[0]), write(never[1], "", 1);
    IS("_exit") _exit(5);
    IS("exit_group") syscall(SYS_exit_group, 5);
    IS("exec") {
        assert(execl("/nothing", "nothing", NULL) == -1 && errno == ENOENT);
        execle("/bin/sh", "sh", "-c", "echo $0 $1 $2 $3 $A; exit 5", "a", "b", "c", "d", NULL, (char *[]){"A=e", NULL});
    }
    IS("exec_signal") execlp("sh", "sh", "-c", "trap 'echo got; exit' USR1; kill -USR1 $PPID; while :; do :; done", NULL);
    IS("daemon") daemon(1, 1);
    IS("idle") {
        pthread_t thread;
        pipe(never);
        for (long how = 0; how < 5; how++) pthread_create(&thread, NULL, idle, (void *)how);
    }
    IS("child") {
        if (!fork()) execve(words[0], (char *[]){words[0], "return", "racy", NULL}, (char *[]){NULL});
        wait(NULL);
    }
}
