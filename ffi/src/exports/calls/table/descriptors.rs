//! Input, output, and waiting for them.

calls! {
    [read __read_chk][read](fd, to, size, room) -> Long
        => awaits_bytes(fd, size), receives(fd), fills(to, size), may_accept_signals(fd, to);
    [pread pread64 __pread_chk __pread64_chk][pread64](file, to, size, _, room) -> Long
        => receives(file), fills(to, size);
    [readv][readv](fd, vector, count) -> Long
        => awaits(fd, NONE), receives(fd), scatters(vector, count);
    [preadv preadv64 preadv2 preadv64v2][preadv preadv2](file, vector, count) -> Long
        => receives(file), scatters(vector, count);
    [recv][](fd, to, size, flags) -> Long => awaits(fd, flags), receives(fd), fills(to, size);
    [recvfrom][recvfrom](fd, to, size, flags, other_to, measure) -> Long
        => awaits(fd, flags), receives(fd), fills(to, size), fills_measured(other_to, measure);
    [__recv_chk][](fd, to, size, room, flags) -> Long
        => awaits(fd, flags), receives(fd), fills(to, size);
    [recvmsg][recvmsg](fd, message, flags) -> Long
        => awaits(fd, flags), receives(fd), fills_message(message), receives_rights(message);
    [recvmmsg][recvmmsg](fd, messages, count, flags)
        => awaits(fd, flags), receives(fd), fills_messages(messages, count), receives_all_rights(messages);

    [write send][write](fd, from, size) -> Long => outputs(fd, from, size), sends(fd);
    [sendto][sendto](datagrams, from, size, _, mailbox, length) -> Long
        => outputs(datagrams, from, size), reads(mailbox, narrow(length)), sends_to(datagrams, mailbox, length);
    [pwrite pwrite64][pwrite64](file, from, size) -> Long => outputs(file, from, size), sends(file);
    [writev pwritev pwritev64 pwritev2 pwritev64v2][writev pwritev pwritev2](file, vector, count) -> Long
        => gathers(file, vector, count), sends(file);
    [vmsplice][](sink, vector, count) -> Long => gathers(sink, vector, count), sends(sink);
    [sendmsg][sendmsg](fd, message) -> Long => reads_message(fd, message), sends_message(fd, message);
    [sendmmsg][sendmmsg](fd, messages, count)
        => reads_messages(fd, messages, count), sends_messages(fd, messages, count);

    [sendfile sendfile64][sendfile](fd, file, offset, size) -> Long
        => sends(fd), receives(file), takes(offset, WORD);
    [splice][splice](source, no_offset, fd, other_no_offset, size) -> Long
        => sends(fd), receives(source), takes(no_offset, WORD), takes(other_no_offset, WORD);
    [tee][tee](source, sink, size) -> Long => sends(sink), receives(source);
    [copy_file_range][copy_file_range](file, offset, other_file, other_offset, size) -> Long
        => sends(other_file), receives(file), takes(offset, WORD), takes(other_offset, WORD);

    [pipe pipe2][pipe pipe2](to) => writes(to, 2 * INT), opens_each(to, 2);
    [socketpair][socketpair](domain, kind, _, to) => writes(to, 2 * INT), makes_pair(to);
    [socket][socket](domain, kind) -> Int(new) => opens(new);
    [eventfd epoll_create1 inotify_init inotify_init1 timerfd_create]
        [eventfd eventfd2 epoll_create1 inotify_init inotify_init1 timerfd_create]() -> Int(new) => opens(new);
    [epoll_create][epoll_create](count) -> Int(new) => opens(new);
    [posix_openpt][](read_and_write) -> Int(new) => opens(new);
    #[apart] [openpty][](master, slave, name) => writes(master, INT), writes(slave, INT), writes_text(name),
        opens_each(master, 1), opens_each(slave, 1);
    [memfd_create][memfd_create](name) -> Int(new) => text(name), opens(new);
    [signalfd][](none, signals) -> Int(new) => reads(signals, SIGNALS), opens_unless(none, new), makes_signal_reader(new);
    [][signalfd signalfd4](none, signals, set_size) -> Int(new)
        => reads(signals, set_size), opens_unless(none, new), makes_signal_reader(new);
    #[dry] [][pidfd_open fanotify_init userfaultfd perf_event_open]() -> Int(new) => opens(new);
    [eventfd_read][](event, to) => awaits(event, NONE), receives(event), writes(to, WORD);
    [eventfd_write][](event, count) => sends(event);
    [timerfd_gettime][timerfd_gettime](timer, to) => uses(timer), writes(to, size_of::<itimerspec>());
    [timerfd_settime][timerfd_settime](timer, flags, new, to)
        => reads(new, size_of::<itimerspec>()), takes(to, size_of::<itimerspec>()), sends(timer),
            sets_timerfd(timer, flags, new);
    [inotify_add_watch][inotify_add_watch](watcher, path, count) => uses(watcher), text(path);

    [bind][bind](unconnected, address, length) => uses(unconnected), reads(address, narrow(length));
    [listen][listen](listener) => listens(listener);
    [connect][connect](unconnected, peer, length)
        => reads(peer, narrow(length)), connects(unconnected, peer, length);
    [accept accept4][accept accept4](listener, to, measure)
        => awaits(listener, NONE), accepts(listener), fills_measured(to, measure);
    [getsockname getpeername][getsockname getpeername](fd, to, measure) => uses(fd), fills_measured(to, measure);
    [getsockopt][getsockopt](fd, level, option, to, measure) => uses(fd), fills_measured(to, measure);
    [setsockopt][setsockopt](fd, level, option, from, size) => uses(fd), reads(from, narrow(size));
    [shutdown][shutdown](fd, both_ways) => shuts_down(fd, both_ways);

    [close][close](fd) => closes(fd);
    #[apart] [close_range][close_range](first, last, flags) => closes_range(first, last, flags);
    #[apart] [closefrom][](first) -> Nothing => closes_range(first, ALL_ONES, NONE);
    [dup][dup](fd) -> Int(new) => copies(fd, new);
    [dup2 dup3][dup2 dup3](file, fd) => redirects(file, fd);
    [fcntl fcntl64][fcntl](file, get_lock, new) => controls(file, get_lock, new);
    [ioctl][ioctl](fd, count_unread, to) => requests(fd, count_unread, to);
    [flock][flock](file, one) => locks(file, differs(one, LOCK_UN));

    [poll __poll_chk][poll](entries, count, ms, room) => polls(entries, count, millis(ms), NONE);
    [ppoll __ppoll_chk][ppoll](entries, count, time, mask, room)
        => polls(entries, count, nanos(time), mask), reads(time, size_of::<timespec>()), reads(mask, SIGNALS);
    [select][select](end, readable, writable, failed, time)
        => selects(end, readable, writable, failed, micros(time), NONE), updates(time, size_of::<timeval>());
    [pselect][pselect6](end, readable, writable, failed, time, mask)
        => selects(end, readable, writable, failed, nanos(time), mask), reads(time, size_of::<timespec>());
    [epoll_ctl][epoll_ctl](epoll, operation, fd, new) => watches(epoll, operation, fd, new);
    [epoll_wait][epoll_wait](epoll, to, count, ms) -> Int(got)
        => hears(epoll, to, millis(ms), NONE), writes(to, got * size_of::<epoll_event>());
    [epoll_pwait][epoll_pwait](epoll, to, count, ms, mask) -> Int(got)
        => hears(epoll, to, millis(ms), mask), writes(to, got * size_of::<epoll_event>()), reads(mask, SIGNALS);
    [epoll_pwait2][epoll_pwait2](epoll, to, count, time, mask) -> Int(got)
        => hears(epoll, to, nanos(time), mask), writes(to, got * size_of::<epoll_event>()),
            reads(time, size_of::<timespec>()), reads(mask, SIGNALS);

    #[may_fail] [tcgetattr][](terminal, to) => uses(terminal), updates(to, size_of::<termios>());
    #[may_fail] [tcsetattr][](terminal, _, new) => uses(terminal), reads(new, size_of::<termios>());
    [cfmakeraw cfsetispeed cfsetospeed cfsetspeed][](new) -> Nothing => updates(new, size_of::<termios>());
    #[may_fail] [tcdrain tcflush grantpt unlockpt][](terminal) => uses(terminal);
    #[may_fail] [ttyname][](terminal) -> Nonzero(result) => uses(terminal), keeps_text(TTYNAME, result);
    #[may_fail] [ptsname][](terminal) -> Nonzero(result) => uses(terminal), keeps_text(PTSNAME, result);
    #[may_fail] [ttyname_r __ttyname_r_chk ptsname_r __ptsname_r_chk][](terminal, to, room, other_room) -> Zero
        => uses(terminal), writes_text(to);

    #[dry] [][io_setup](_, to) => writes(to, WORD);
    #[apart] [][io_submit](_, count, requests) => submits(requests, count);
    #[apart] [][io_getevents](_, _, _, events) => completes(events);
    #[apart] [][io_cancel](_, request) => cancels(request);
}
