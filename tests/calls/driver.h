// Makes each call on a thread of its own, and holds its row against what happens:
//
// - The call changes no byte but those that the row writes, and the last word of each of those.
// - The last byte of each buffer races with this thread, and no byte outside them does. What the
//   call only reads does not race with a read. In the clean twin nothing races.
// - To close a descriptor or a stream that it uses or opens races with it.
// - What it sends or receives is ordered.
#pragma once

#include "../c/support.h"
#include "effects.h"
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

// Older headers lack these.
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

enum returns { Int, Long, Nonzero, Zero, Nothing };

extern struct call {
    const char *name;
    void (*prepare)(long *arguments), (*describe)(long *arguments);
    long (*make)(long *arguments);
    enum returns returns;
    int is_dry, may_fail;
} calls[];

static long (*named(const char *name))(long, ...) {
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function) printf("there is no %s\n", name), exit(1);
    return function;
}

static long with_errno(long result) { return result < 0 && result > -4096 ? errno = -result, -1 : result; }

// The routes. None ends in a tail call, which would lose its line.
#define SIX a[0], a[1], a[2], a[3], a[4], a[5]
#define KEPT(call) ({ long result = call; USE(result); result; })
#define KERNEL(text, name) ({ \
    long number = SYS_##name, w[] = {SIX}; \
    register long r10 __asm__("r10") = w[3], r8 __asm__("r8") = w[4], r9 __asm__("r9") = w[5]; \
    __asm__ volatile(text : "+a"(number) : "D"(w[0]), "S"(w[1]), "d"(w[2]), "r"(r10), "r"(r8), "r"(r9) \
        : "rcx", "r11", "memory"); \
    number; })
#define HOOKED(name, call) ({ \
    named("__sanitizer_syscall_pre_impl_" name)(SIX); \
    long result = call; \
    named("__sanitizer_syscall_post_impl_" name)(result, SIX); \
    with_errno(result); })
#define BY_LIBC(name) KEPT(named(#name)(SIX))
#define BY_SYSCALL(name) KEPT(syscall(SYS_##name, SIX))
#define BY_ASSEMBLY(name) with_errno(KERNEL("syscall", name))
// No pass takes this text for a system call.
#define BY_HOOKS(name) HOOKED(#name, KERNEL("nop; syscall", name))
#define BY_DRY_HOOKS(name) HOOKED(#name, 1)

void AnnotateIgnoreReadsBegin(const char *, int), AnnotateIgnoreReadsEnd(const char *, int);
void AnnotateIgnoreWritesBegin(const char *, int), AnnotateIgnoreWritesEnd(const char *, int);
#define UNCHECKED(work) \
    (AnnotateIgnoreReadsBegin("", 0), AnnotateIgnoreWritesBegin("", 0), work, \
        AnnotateIgnoreWritesEnd("", 0), AnnotateIgnoreReadsEnd("", 0))

static const struct call *call;
static long arguments[6];
static unsigned char before[sizeof arena];
static int turn, error, reports, faults, sent, received, does_receive, is_fixed;

void __tsan_on_report(void *report) { __atomic_fetch_add(&reports, 1, __ATOMIC_RELAXED); }

static void fault(const char *what, long number) {
    printf("%s: %s %ld\n", call->name, what, number), fflush(stdout), faults++;
}

static void expect_reports(int count, const char *otherwise, long number) {
    if (__atomic_exchange_n(&reports, 0, __ATOMIC_RELAXED) != count) fault(otherwise, number);
}

static void note(long result, int number) {
    returned = call->returns == Int || call->returns == Zero ? (int)result : result, error = number;
    succeeded = call->returns == Nothing || returned != (call->returns == Nonzero ? 0 : -1);
    if (call->returns == Zero) succeeded = returned == 0, error = returned;
}

static void *make_call(void *unused) {
    await_turn(&turn, 1);
    sent = 1;
    long result = call->make(arguments);
    int number = errno;
    if (does_receive && (int)result != -1) USE(received);
    UNCHECKED(note(result, number));
    pass_turn(&turn, 2);
    return NULL;
}

static void describe(void) {
    memset(&claim, 0, sizeof claim);
    call->describe(arguments);
}

// The strongest use that the row makes of a byte, or -1.
static int use_of(const unsigned char *byte) {
    int use = -1;
    for (struct buffer *it = claim.buffers; it < claim.buffers + claim.count; it++)
        if (byte >= it->start && byte < it->start + it->size && (int)it->use > use) use = it->use;
    return use;
}

static void compare_with_real_call(void) {
    describe();
    // A container or a file system may lack the call.
    int is_excused = call->may_fail || error == ENOSYS || error == EPERM || error == ENOTSUP;
    if (!succeeded && !is_excused) fault("fails with", error);
    for (size_t at = 0; at < used; at++)
        if (arena[at] != before[at] && use_of(arena + at) < WRITE) fault("also writes byte", at);
    for (int i = 0; i < claim.count && !call->is_dry; i++) {
        struct buffer it = claim.buffers[i];
        size_t size = it.size < WORD ? it.size : WORD, at = it.start + it.size - size - arena;
        if (it.use == WRITE && at < used && !memcmp(arena + at, before + at, size))
            fault("does not write the end of buffer", i);
    }
}

#define POKE(index) \
    if (index < claim.count) { \
        struct buffer it = claim.buffers[index]; \
        volatile unsigned char *last = it.start + it.size - 1; \
        if (it.use == READ) *last = 0; else USE(*last); \
        expect_reports(!is_fixed, "is wrongly checked at the end of buffer", index); \
    }

static void poke(void) {
    for (size_t at = 0; at < used; at++) {
        volatile unsigned char *byte = arena + at;
        if (use_of(arena + at) < READ) *byte = 0;
        if (use_of(arena + at) == READ) USE(*byte);
    }
    expect_reports(0, "races outside its buffers, or lacks an edge; buffers:", claim.count);
    // A line for each, as for the calls.
    POKE(0)
    POKE(1)
    POKE(2)
    POKE(3)
    POKE(4)
    POKE(5)
    POKE(6)
    POKE(7)
    POKE(8)
    POKE(9)
    POKE(10)
    POKE(11)
}

// Only the hook, since the call may have closed it already.
#define CLOSE(index) \
    if (index < claim.fd_count && claim.fds[index] > STDERR_FILENO) { \
        named("__sanitizer_syscall_pre_impl_close")(claim.fds[index]); \
        expect_reports(!is_fixed, "does not race with closing its descriptor", index); \
    }

static void close_objects(void) {
    CLOSE(0)
    CLOSE(1)
    if (claim.opened > STDERR_FILENO) close(claim.opened);
    if (!claim.stream) return;
    if (claim.stream == open_listing || strstr(call->name, "opendir")) closedir(claim.stream);
    else fclose(claim.stream);
    expect_reports(!is_fixed, "does not race with closing its stream", 0);
    forget_stream(claim.stream);
}

static int libc_lacks(const char *route_and_name) {
    const char *name = route_and_name + strlen("LIBC_");
    // These are checked only if the link finds them, and a sysroot may be older than the system.
    if (!__GLIBC_PREREQ(2, 36) && !strcmp(name, "arc4random_buf")) return 1;
    if (!__GLIBC_PREREQ(2, 38) && (strstr(name, "lcpy") || strstr(name, "lcat"))) return 1;
    return !strncmp(route_and_name, "LIBC_", name - route_and_name) && !dlsym(RTLD_NEXT, name)
        && !dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
}

static void check_call(void) {
    clear_samples();
    memset(arguments, 0, sizeof arguments);
    call->prepare(arguments);
    memcpy(before, arena, sizeof arena);
    turn = succeeded = returned = 0;
    describe();
    does_receive = claim.receives_from;

    pthread_t caller = spawn(make_call, NULL);
    received = 1;
    if (does_receive) named("__sanitizer_syscall_pre_impl_write")(does_receive, 0L, 0L);
    pass_turn(&turn, 1), await_turn(&turn, 2);
    if (is_fixed) pthread_join(caller, NULL);
    UNCHECKED(compare_with_real_call());
    poke();
    close_objects();
    if (claim.sends_to) {
        // Some data, and then its end.
        named("__sanitizer_syscall_post_impl_read")(1, claim.sends_to, 0L, 0L);
        named("__sanitizer_syscall_post_impl_read")(0, claim.sends_to, 0L, 0L);
        USE(sent);
        expect_reports(0, "makes no edge to descriptor", claim.sends_to);
    }
    if (!is_fixed) pthread_join(caller, NULL);
}

int main(int count, char **words) {
    root = words[1], is_fixed = fixed();
    for (call = calls; call->name; call++)
        if (!libc_lacks(call->name)) check_call();
    if (!faults) printf("%td calls agree with their rows\n", call - calls);
    return faults != 0;
}
