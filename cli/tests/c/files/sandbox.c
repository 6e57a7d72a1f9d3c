// Forks beside a thread that allocates, after forbidding itself membarrier and, with an argument, mprotect.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int is_started, is_done;

static void allocate(void) {
    void *volatile block = malloc(64);
    free(block);
}

static void *churn(void *unused) {
    for (; !__atomic_load_n(&is_done, __ATOMIC_RELAXED); __atomic_store_n(&is_started, 1, __ATOMIC_RELAXED)) allocate();
    return unused;
}

static void forbid(unsigned call) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) abort();
}

int main(int count, char **words) {
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    while (!__atomic_load_n(&is_started, __ATOMIC_RELAXED)) sched_yield();
    forbid(SYS_membarrier);
    if (count > 1) forbid(SYS_mprotect);
    int children = 0;
    for (int round = 0, status; round < 20; round++) {
        if (!fork()) {
            allocate();
            _exit(0);
        }
        children += wait(&status) > 0 && status == 0;
    }
    __atomic_store_n(&is_done, 1, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
    printf("%d children\n", children);
}
