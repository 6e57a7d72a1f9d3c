//! The process, its memory, clocks and signals, and the system.
//!
//! libc's functions for mappings, forks, sleeping and signals do more than a row can say, or take
//! other structures than the kernel, so they have files of their own.

calls! {
    #[apart] [][mmap](hint, size, _, flags) -> Long(start)
        => replaces(hint, size, flags), maps(start, size);
    #[apart] [][munmap](start, size) => unmaps(start, size);
    #[apart] [][mremap](old, old_size, size) -> Long(start) => remaps(old, old_size, start, size);
    #[apart] [][exit_group](status) => exits(status);
    #[apart] [][fork]() => forks();
    #[apart] [][vfork]() => lends_thread();
    #[dry] [][process_vm_readv](_, vector, count) -> Long => scatters(vector, count);
    #[dry] [][process_vm_writev](_, vector, count) -> Long => gathers(vector, count);

    [getrandom][getrandom](to, size) -> Long => draws(to, size), fills(to, size);
    [getentropy][](to, size) => draws_entropy(to, size), writes(to, size);

    [getrlimit getrlimit64][getrlimit](resource, to) => writes(to, size_of::<rlimit>());
    [setrlimit setrlimit64][setrlimit](resource, new) => reads(new, size_of::<rlimit>());
    [prlimit prlimit64][prlimit64](_, resource, new, to)
        => reads(new, size_of::<rlimit>()), writes(to, size_of::<rlimit>());
    [getrusage][getrusage](_, to) => writes(to, size_of::<rusage>());
    [uname][uname](to) => writes(to, size_of::<utsname>());
    [sysinfo][sysinfo](to) => writes(to, size_of::<sysinfo>());
    [][sched_getaffinity](_, room, to) => fills(to, room);
    #[dry] [][sched_setaffinity](_, size, from) => reads(from, narrow(size));
    #[dry] [][sched_setparam](_, new) => reads(new, INT);
    [][sched_rr_get_interval](_, to) => writes(to, size_of::<timespec>());

    [][time](to) -> Long => writes(to, WORD);
    [][gettimeofday](to) => writes(to, size_of::<timeval>());
    [][clock_getres clock_gettime](_, to) => writes(to, size_of::<timespec>());
    #[dry] [][clock_settime](_, time) => reads(time, size_of::<timespec>());
    [][nanosleep](time) => reads(time, size_of::<timespec>());
    [][clock_nanosleep](_, _, time) => reads(time, size_of::<timespec>());
    [getitimer][getitimer](_, to) => writes(to, size_of::<itimerval>());
    [setitimer][setitimer](_, new, to)
        => reads(new, size_of::<itimerval>()), writes(to, size_of::<itimerval>());
    [timerfd_gettime][timerfd_gettime](timer, to) => writes(to, size_of::<itimerspec>());
    [timerfd_settime][timerfd_settime](timer, _, new, to)
        => reads(new, size_of::<itimerspec>()), writes(to, size_of::<itimerspec>());
    #[dry] [][timer_gettime](_, to) => writes(to, size_of::<itimerspec>());
    #[dry] [][timer_settime](_, _, new, to)
        => reads(new, size_of::<itimerspec>()), writes(to, size_of::<itimerspec>());

    [][rt_sigprocmask](_, new, to, set_size) => reads(new, set_size), writes(to, set_size);
    // The kernel's `sigaction` is shorter than libc's.
    [][rt_sigaction](signal, new, to, set_size) => reads(new, 4 * WORD), writes(to, 4 * WORD);
    #[dry] [][rt_sigtimedwait](new, _, time, set_size)
        => reads(new, set_size), reads(time, size_of::<timespec>());
    #[dry] [][sigaltstack](new, to) => reads(new, 3 * WORD), writes(to, 3 * WORD);
    #[dry] [][signalfd signalfd4](_, new, set_size) => reads(new, set_size);

    #[dry] [][mq_open mq_unlink delete_module](name) => text(name);
    #[dry] [][mq_timedsend](_, from, size) => reads(from, size);
    #[dry] [][mq_timedreceive](_, to, size) -> Long => fills(to, size);
    #[dry] [][mq_notify](_, new) => reads(new, size_of::<sigevent>());
    #[dry] [][mq_getsetattr](_, new, to)
        => reads(new, size_of::<mq_attr>()), writes(to, size_of::<mq_attr>());
    #[dry] [][msgsnd](_, from, size) => reads(from, size + WORD);
    #[dry] [][capget capset](new) => reads(new, 2 * INT);
    #[dry] [][setdomainname sethostname](from, size) => reads(from, narrow(size));
    #[dry] [][init_module](from, size, name) => reads(from, size), text(name);
    #[dry] [][request_key](name, other_name) => text(name), text(other_name);
    #[dry] [][add_key](name, other_name, from, size) => text(name), text(other_name), reads(from, size);
}
