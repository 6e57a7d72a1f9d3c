//! The process, its memory, clocks and signals, and the system.
//!
//! libc's functions for mappings, forks, sleeping and signals do more than a row can say, or take
//! other structures than the kernel, so they have files of their own.

calls! {
    #[apart] [][mmap](hint, size, access, flags, fd, offset) -> Long(start)
        => replaces(hint, size, flags), maps(start, size, access, flags, fd),
            shares_pages(start, size, flags, fd, offset);
    #[apart] [][munmap](start, size) => unmaps(start, size);
    #[apart] [][mremap](old, old_size, size, flags, target) -> Long(start)
        => remaps([old, old_size, size, flags, target], start);
    #[apart] [][exit_group](status) => exits(status);
    #[apart] [_Fork][fork]() => forks();
    #[apart] [][vfork]() => lends_thread();
    #[dry] [process_vm_readv][process_vm_readv](_, vector, count) -> Long => scatters(vector, count);
    #[dry] [process_vm_writev][process_vm_writev](_, vector, count) -> Long => gathers(ALL_ONES, vector, count);
    [mincore][mincore](page, one, to) => writes(to, if_any(one, 1));

    [wait][](child_status) => writes(child_status, INT);
    [waitpid][](child, to) -> Int(found) => writes(to, if_any(found, INT));
    [wait3][](child_status, _, to) -> Int(found)
        => writes(child_status, if_any(found, INT)), writes(to, if_any(found, size_of::<rusage>()));
    [wait4][wait4](child, to, _, other_to) -> Int(found)
        => writes(to, if_any(found, INT)), writes(other_to, if_any(found, size_of::<rusage>()));
    [waitid][waitid](one, child, to, exited) => updates(to, 7 * INT);
    [system][](command) => own_text(command), consults(ENVIRONMENT);
    [posix_spawn@"GLIBC_2.15" posix_spawnp@"GLIBC_2.15"][](to, shell, _, _, list) -> Zero
        => own_text(shell), texts(list), writes(to, INT);
    #[may_fail] [execv execvp][](new_path, list) => text(new_path), texts(list), consults(ENVIRONMENT), executes();
    #[may_fail] [execve execvpe][execve](new_path, list, other_list)
        => text(new_path), texts(list), texts(other_list), executes();
    #[may_fail] [fexecve][](file, list, other_list) => uses(file), texts(list), texts(other_list), executes();
    #[may_fail] [execveat][execveat](directory, new_path, list, other_list)
        => uses(directory), text(new_path), texts(list), texts(other_list), executes();
    #[apart] [ptrace][ptrace](request, _, _, data) -> Long => traces(request, data), concerns_thread(ALL_ONES);
    [posix_spawn_file_actions_init][](to) -> Zero => updates(to, 10 * WORD);
    [posix_spawn_file_actions_addclose posix_spawn_file_actions_adddup2 posix_spawn_file_actions_destroy]
        [](new) -> Zero => updates(new, 2 * WORD);
    [posix_spawn_file_actions_addopen][](new, _, path) -> Zero => updates(new, 2 * WORD), own_text(path);
    [prctl][prctl](get_name, to) => adjusts(get_name, to), concerns_thread(ALL_ONES);

    [getrandom][getrandom](to, size) -> Long => draws(to, size), fills(to, size);
    [arc4random_buf][](to, size) -> Nothing => writes(to, size);
    [getentropy][](to, size) => draws_entropy(to, size), writes(to, size);

    [getrlimit getrlimit64][getrlimit](resource, to) => writes(to, size_of::<rlimit>());
    [setrlimit setrlimit64][setrlimit](resource, new) => reads(new, size_of::<rlimit>());
    [prlimit prlimit64][prlimit64](_, resource, new, to)
        => reads(new, size_of::<rlimit>()), writes(to, size_of::<rlimit>());
    [getrusage][getrusage](_, to) => writes(to, size_of::<rusage>()), concerns_thread(ALL_ONES);
    [uname][uname](to) => writes(to, size_of::<utsname>());
    [sysinfo][sysinfo](to) => writes(to, size_of::<sysinfo>());
    [times][times](to) -> Long => writes(to, size_of::<tms>());
    [getloadavg][](to, count) -> Int(got) => writes(to, got * WORD);
    [gethostname __gethostname_chk getdomainname __getdomainname_chk][](to, room, other_room) => writes_text(to);
    [getgroups][getgroups](room, to) -> Int(got) => writes(to, if_any(room, got * INT));
    [__getgroups_chk][](size, to, room) -> Int(got) => writes(to, if_any(size, got * INT));
    [getresuid getresgid][getresuid getresgid](found, other_found, to)
        => writes(found, INT), writes(other_found, INT), writes(to, INT);
    [getcpu][](to, other_to) => writes(to, INT), writes(other_to, INT);
    [sched_getparam][sched_getparam](_, to) => writes(to, INT);
    [sched_getaffinity@"GLIBC_2.3.4"][](_, room, to) => writes(to, room);
    [][sched_getaffinity](_, room, to) => fills(to, room);
    #[dry] [sched_setaffinity@"GLIBC_2.3.4"][sched_setaffinity](_, size, from) => reads(from, narrow(size)), concerns_thread(ALL_ONES);
    #[dry] [sched_setparam][sched_setparam](_, new) => reads(new, INT), concerns_thread(ALL_ONES);
    [sched_rr_get_interval][sched_rr_get_interval](_, to) => writes(to, size_of::<timespec>());

    [][time](to) -> Long => writes(to, WORD);
    [][gettimeofday](to) => writes(to, size_of::<timeval>());
    [clock_getres][clock_getres](_, to) => writes(to, size_of::<timespec>());
    [][clock_gettime](clock, to) => tells_time(clock, to), writes(to, size_of::<timespec>());
    [timespec_getres][](to, one) => writes(to, size_of::<timespec>());
    [clock_getcpuclockid][](_, to) -> Zero => writes(to, INT);
    [ftime][](to) => writes(to, WORD + 3 * SHORT);
    #[dry] [clock_settime][clock_settime](_, time) => reads(time, size_of::<timespec>());
    [][nanosleep](time, left) => reads(time, size_of::<timespec>()), sleeps(NONE, NONE, time, left);
    [][clock_nanosleep](clock, flags, time, left)
        => reads(time, size_of::<timespec>()), sleeps(clock, flags, time, left);
    [getitimer][getitimer](_, to) => writes(to, size_of::<itimerval>());
    [setitimer][setitimer](_, new, to)
        => reads(new, size_of::<itimerval>()), writes(to, size_of::<itimerval>());
    #[dry] [timer_create@"GLIBC_2.3.3"][](_, new, to) => reads(new, 2 * WORD), writes(to, WORD), concerns_thread(ALL_ONES);
    #[dry] [timer_gettime@"GLIBC_2.3.3"][timer_gettime](_, to) => writes(to, size_of::<itimerspec>());
    #[dry] [][timer_settime](_, _, new, to)
        => reads(new, size_of::<itimerspec>()), writes(to, size_of::<itimerspec>());

    // With a wrong first argument, programs probe whether an address can be read.
    [][rt_sigprocmask](_, new, to, set_size) => has_read(new, SIGNALS), writes(to, set_size), concerns_thread(ALL_ONES);
    // The kernel's `sigaction` is shorter than libc's.
    [][rt_sigaction](signal, new, to, set_size) => reads(new, 4 * WORD), writes(to, 4 * WORD);
    #[dry] [][rt_sigtimedwait](new, _, time, set_size)
        => reads(new, set_size), reads(time, size_of::<timespec>()), accepts_signal(NONE), concerns_thread(ALL_ONES);
    #[dry] [sigaltstack][sigaltstack](new, to) => reads(new, 3 * WORD), writes(to, 3 * WORD), concerns_thread(new);

    #[dry] [mq_unlink][mq_open mq_unlink delete_module](name) => text(name);
    #[dry] [mq_send mq_timedsend][mq_timedsend](queue, from, size) => reads(from, size), posts(queue, from, size);
    #[dry] [mq_receive mq_timedreceive][mq_timedreceive](queue, to, size) -> Long => fills(to, size), collects(queue, to);
    #[dry] [][mq_notify](_, new) => reads(new, size_of::<sigevent>());
    #[dry] [][mq_getsetattr](_, new, to)
        => reads(new, size_of::<mq_attr>()), writes(to, size_of::<mq_attr>());
    #[dry] [msgsnd][msgsnd](queue, from, size) => reads(from, size + WORD), posts_typed(queue, from, size);
    #[dry] [msgrcv][msgrcv](queue, to, size) -> Long(got) => writes(to, got + WORD), collects_typed(queue, to);
    #[dry] [shmctl][](_, one, to) => asks_status(one, to, size_of::<shmid_ds>());
    #[dry] [capget capset][capget capset](new) => reads(new, 2 * INT), concerns_thread(ALL_ONES);
    #[dry] [][setdomainname sethostname](from, size) => reads(from, narrow(size));
    #[dry] [][init_module](from, size, name) => reads(from, size), text(name);
    #[dry] [][request_key](name, other_name) => text(name), text(other_name);
    #[dry] [][add_key](name, other_name, from, size) => text(name), text(other_name), reads(from, size);
}
