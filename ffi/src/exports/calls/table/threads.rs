//! The attributes of threads and locks, and sets of signals.

calls! {
    [pthread_attr_init][](to) -> Zero => updates(to, 7 * WORD);
    [pthread_attr_setdetachstate pthread_attr_setguardsize pthread_attr_setinheritsched
        pthread_attr_setschedpolicy pthread_attr_setscope pthread_attr_setstacksize pthread_attr_destroy]
        [](attributes) -> Nothing => takes(attributes, 7 * WORD);
    [pthread_attr_getdetachstate pthread_attr_getinheritsched pthread_attr_getschedparam
        pthread_attr_getschedpolicy pthread_attr_getscope pthread_barrierattr_getpshared
        pthread_condattr_getclock pthread_condattr_getpshared pthread_mutexattr_getprioceiling
        pthread_mutexattr_getprotocol pthread_mutexattr_getpshared pthread_mutexattr_getrobust
        pthread_mutexattr_gettype pthread_rwlockattr_getkind_np pthread_rwlockattr_getpshared]
        [](attributes, to) -> Zero => reads(attributes, INT), writes(to, INT);
    [pthread_attr_getguardsize pthread_attr_getstacksize][](attributes, to) -> Zero
        => reads(attributes, INT), writes(to, WORD);
    [pthread_attr_getstack][](attributes, to, other_to) -> Zero
        => reads(attributes, INT), writes(to, WORD), writes(other_to, WORD);
    [pthread_attr_getaffinity_np@"GLIBC_2.3.4"][](attributes, room, to) -> Zero => writes(to, room);
    [pthread_mutexattr_init pthread_mutexattr_settype pthread_mutexattr_setpshared pthread_mutexattr_setrobust
        pthread_mutexattr_setprotocol pthread_barrierattr_init pthread_rwlockattr_setkind_np
        pthread_condattr_init pthread_condattr_setclock pthread_condattr_setpshared][](new) -> Zero => updates(new, INT);
    [pthread_getaffinity_np@"GLIBC_2.3.4"][](thread, room, to) -> Zero => writes(to, room);
    #[may_fail] [pthread_setaffinity_np@"GLIBC_2.3.4"][](thread, room, new) -> Zero => reads(new, room), concerns_thread(ALL_ONES);
    [pthread_key_create][](to) -> Zero => writes(to, INT);
    [pthread_setcancelstate][](_, to) -> Zero => writes(to, INT);
    [pthread_getcpuclockid][](thread, to) -> Zero => writes(to, INT), concerns_thread(ALL_ONES);
    [pthread_getname_np][](thread, to, room) -> Zero => writes_text(to), concerns_thread(ALL_ONES);
    [pthread_getschedparam][](thread, to, other_to) -> Zero => writes(to, INT), writes(other_to, INT);
    [pthread_setschedparam][](thread, _, new) -> Zero => reads(new, INT), concerns_thread(ALL_ONES);

    [sigemptyset sigfillset][](to) => writes(to, SIGNALS);
    [sigaddset sigdelset][](new, signal) => updates(new, SIGNALS);
    [sigismember][](new, signal) => reads(new, SIGNALS);
    [sigandset sigorset][](to, new, other_new) => reads(new, SIGNALS), reads(other_new, SIGNALS), writes(to, SIGNALS);
    [sigprocmask pthread_sigmask][](_, new, to) -> Zero => reads(new, SIGNALS), writes(to, SIGNALS), concerns_thread(new);
    [sigpending][](to) => writes(to, SIGNALS), concerns_thread(ALL_ONES);
    #[dry] [sigsuspend][](new) => reads(new, SIGNALS), suspends(new);
    [sigwait][](pending, to) -> Zero => reads(pending, SIGNALS), writes(to, INT), accepts_signal(to), concerns_thread(ALL_ONES);
    [sigwaitinfo][](pending, to) => reads(pending, SIGNALS), updates(to, 16 * WORD), accepts_signal(NONE), concerns_thread(ALL_ONES);
    [sigtimedwait][](pending, to, time)
        => reads(pending, SIGNALS), reads(time, size_of::<timespec>()), updates(to, 16 * WORD), accepts_signal(NONE), concerns_thread(ALL_ONES);
}
