//! What each system call does, under its name in `<sanitizer/linux_syscall_hooks.h>`.

use std::ffi::{c_int, c_long};

use super::Effect::{self, *};
use crate::exports::intercept::descriptor::Buffers::{self, Message, One, Vector};

const NOTHING: Buffers = One(0, 0);
const MESSAGE: usize = size_of::<libc::msghdr>();
const STATUS: usize = size_of::<libc::stat>();
const TIME: usize = size_of::<libc::timespec>();
const LIMIT: usize = size_of::<libc::rlimit>();
const STACK: usize = size_of::<libc::stack_t>();
const QUEUE: usize = size_of::<libc::mq_attr>();
/// The kernel's `sigaction`, which is shorter than libc's.
const ACTION: usize = size_of::<[usize; 4]>();

hooks! {
    // Descriptors.
    [read pread64 recv recvfrom](fd, to, size) => Receives(fd, One(to, size));
    [readv preadv](fd, to, count) => Receives(fd, Vector(to, count));
    [recvmsg](fd, message) => Reads(message, MESSAGE), Receives(fd, Message(message));
    [recvmmsg](fd, array) => ReceivesMany(fd, array);
    [accept accept4](fd) => Receives(fd, NOTHING);
    [write pwrite64 send sendto](fd, from, size) => Sends(fd, One(from, size));
    [writev pwritev](fd, from, count) => Sends(fd, Vector(from, count));
    [sendmsg](fd, message) => Reads(message, MESSAGE), Sends(fd, Message(message));
    [sendmmsg](fd, array, count) => SendsMany(fd, array, count);
    [connect](fd, peer, size) => Sends(fd, One(peer, size));
    [shutdown](fd) => Sends(fd, NOTHING);
    [sendfile sendfile64](to, from) => Sends(to, NOTHING), Receives(from, NOTHING);
    [splice copy_file_range](from, _at, to) => Sends(to, NOTHING), Receives(from, NOTHING);
    [tee](from, to) => Sends(to, NOTHING), Receives(from, NOTHING);
    [close](fd) => Closes(fd);
    [dup2 dup3](_old, fd) => Closes(fd);
    [eventfd eventfd2]() => MakesEvent;
    [socketpair](_domain, kind, _protocol, ends) => MakesPair(kind, ends);
    [pipe pipe2](ends) => Writes(ends, size_of::<[c_int; 2]>());
    [poll ppoll](array, count) => Polls(array, count);
    [select pselect6](limit, readable) => Selects(limit, readable);
    [epoll_ctl](fd) => Watches(fd);
    [epoll_wait epoll_pwait epoll_pwait2](fd, events) => GetsEvents(fd, events);
    [io_setup](_count, to) => Writes(to, size_of::<usize>());
    [io_submit](_context, count, requests) => Submits(requests, count);
    [io_getevents](_context, _least, _most, events) => Completes(events);
    [io_cancel](_context, request) => Cancels(request);

    // Memory and processes.
    [mmap_pgoff](_hint, size) => Maps(size);
    [munmap](start, size) => Unmaps(start, size);
    [fork]() => Forks;
    [vfork]() => LendsThread;
    [process_vm_readv](_process, to, count) => Scatters(Vector(to, count));
    [process_vm_writev](_process, from, count) => Gathers(Vector(from, count));

    // Paths and names.
    [access acct chdir chmod chown chown16 chroot creat delete_module lchown lchown16 mkdir mknod
        mq_open mq_unlink oldumount open rmdir spu_create swapoff swapon truncate umount unlink
        uselib utime utimes](path) => Text(path);
    [faccessat fchmodat fchmodat2 fchownat fremovexattr futimesat inotify_add_watch mkdirat mknodat
        name_to_handle_at openat quotactl unlinkat utimensat](_fd, path) => Text(path);
    [link lremovexattr pivot_root removexattr rename request_key symlink](one, other)
        => Text(one), Text(other);
    [linkat renameat](_fd, old, _other, new) => Text(old), Text(new);
    [symlinkat](old, _fd, new) => Text(old), Text(new);
    [mount](device, path, kind) => Text(device), Text(path), Text(kind);
    [init_module](image, size, options) => Reads(image, size), Text(options);
    [openat2](_fd, path, how, size) => Text(path), Reads(how, size);
    [add_key lsetxattr setxattr](one, other, from, size)
        => Text(one), Text(other), Reads(from, size);
    [fsetxattr](_fd, name, from, size) => Text(name), Reads(from, size);
    [getxattr lgetxattr](path, name, to, size) => Text(path), Text(name), Scatters(One(to, size));
    [fgetxattr readlinkat](_fd, name, to, size) => Text(name), Scatters(One(to, size));
    [listxattr llistxattr readlink](path, to, size) => Text(path), Scatters(One(to, size));
    [stat stat64 newstat lstat lstat64 newlstat](path, to) => Text(path), Writes(to, STATUS);
    [fstatat64 newfstatat](_fd, path, to) => Text(path), Writes(to, STATUS);
    [statfs](path, to) => Text(path), Writes(to, size_of::<libc::statfs>());
    [statfs64](path, size, to) => Text(path), Writes(to, size);

    // Other buffers.
    [fstat fstat64 newfstat](_fd, to) => Writes(to, STATUS);
    [fstatfs](_fd, to) => Writes(to, size_of::<libc::statfs>());
    [getcwd getrandom](to, size) => Scatters(One(to, size));
    [flistxattr getdents getdents64 mq_timedreceive](_fd, to, size) => Scatters(One(to, size));
    [setdomainname sethostname](from, size) => Reads(from, size);
    [bind mq_timedsend signalfd signalfd4](_fd, from, size) => Reads(from, size);
    [setsockopt](_fd, _level, _name, from, size) => Reads(from, size);
    [sched_setaffinity](_process, size, from) => Reads(from, size);
    [sched_getaffinity](_process, size, to) => Scatters(One(to, size));
    [sched_setparam](_process, from) => Reads(from, size_of::<c_int>());
    [msgsnd](_queue, from, size) => Reads(from, size.saturating_add(size_of::<c_long>()));
    [time](to) => Writes(to, size_of::<libc::time_t>());
    [gettimeofday](to) => Writes(to, TIME);
    [clock_getres clock_gettime sched_rr_get_interval](_clock, to) => Writes(to, TIME);
    [clock_settime](_clock, from) => Reads(from, TIME);
    [nanosleep](time) => Reads(time, TIME);
    [clock_nanosleep](_clock, _flags, time) => Reads(time, TIME);
    [getitimer timer_gettime timerfd_gettime](_timer, to) => Writes(to, 2 * TIME);
    [setitimer](_timer, new, old) => Reads(new, 2 * TIME), Writes(old, 2 * TIME);
    [timer_settime timerfd_settime](_timer, _flags, new, old)
        => Reads(new, 2 * TIME), Writes(old, 2 * TIME);
    [rt_sigtimedwait](set, _to, time, size) => Reads(set, size), Reads(time, TIME);
    [rt_sigprocmask](_how, new, old, size) => Reads(new, size), Writes(old, size);
    [rt_sigaction](_signal, new, old) => Reads(new, ACTION), Writes(old, ACTION);
    [sigaltstack](new, old) => Reads(new, STACK), Writes(old, STACK);
    [getrlimit](_resource, to) => Writes(to, LIMIT);
    [setrlimit](_resource, from) => Reads(from, LIMIT);
    [prlimit64](_process, _resource, new, old) => Reads(new, LIMIT), Writes(old, LIMIT);
    [getrusage](_who, to) => Writes(to, size_of::<libc::rusage>());
    [newuname uname](to) => Writes(to, size_of::<libc::utsname>());
    [sysinfo](to) => Writes(to, size_of::<libc::sysinfo>());
    [capget capset](header) => Reads(header, size_of::<[u32; 2]>());
    [mq_notify](_queue, event) => Reads(event, size_of::<libc::sigevent>());
    [mq_getsetattr](_queue, new, old) => Reads(new, QUEUE), Writes(old, QUEUE);
}

// A futex orders nothing by itself: the atomic operations around it do.
inert_hooks! {
    adjtimex alarm bdflush brk clock_adjtime dup epoll_create epoll_create1 exit exit_group
    fanotify_init fanotify_mark fchdir fchmod fchown fchown16 fcntl fcntl64 fdatasync flock
    fstatfs64 fsync ftruncate futex get_mempolicy get_robust_list getcpu getegid getegid16 geteuid
    geteuid16 getgid getgid16 getgroups getgroups16 gethostname getpeername getpgid getpgrp getpid
    getppid getpriority getresgid getresgid16 getresuid getresuid16 getsid getsockname getsockopt
    gettid getuid getuid16 inotify_init inotify_init1 inotify_rm_watch io_destroy ioctl ioperm
    ioprio_get ioprio_set ipc kexec_load keyctl kill listen llseek lookup_dcookie lseek madvise
    mbind migrate_pages mincore mlock mlockall move_pages mprotect mremap msgctl msgget msgrcv msync
    munlock munlockall ni_syscall nice old_getrlimit old_mmap old_readdir old_select olduname
    open_by_handle_at pause pciconfig_iobase pciconfig_read pciconfig_write perf_event_open
    personality ptrace reboot remap_file_pages restart_syscall rt_sigpending rt_sigqueueinfo
    rt_tgsigqueueinfo sched_get_priority_max sched_get_priority_min sched_getparam
    sched_getscheduler sched_setscheduler sched_yield semctl semget semop semtimedop set_mempolicy
    set_robust_list set_tid_address setfsgid setfsgid16 setfsuid setfsuid16 setgid setgid16
    setgroups setgroups16 setns setpgid setpriority setregid setregid16 setresgid setresgid16
    setresuid setresuid16 setreuid setreuid16 setsid settimeofday setuid setuid16 sgetmask shmat
    shmctl shmdt shmget sigaction signal sigpending sigprocmask socket socketcall spu_run ssetmask
    stime sync syncfs sysctl sysfs syslog tgkill timer_create timer_delete timer_getoverrun
    timerfd_create times tkill umask unshare ustat vhangup vmsplice wait4 waitid waitpid
}
