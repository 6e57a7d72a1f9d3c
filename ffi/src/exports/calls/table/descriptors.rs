//! Input, output, and waiting for them.

calls! {
    [read __read_chk][read](fd, to, size, room) -> Long
        => awaits_bytes(fd, size), receives(fd), fills(to, size);
    [pread pread64 __pread_chk __pread64_chk][pread64](file, to, size, _, room) -> Long
        => receives(file), fills(to, size);
    [readv][readv](fd, vector, count) -> Long
        => awaits(fd, NONE), receives(fd), scatters(vector, count);
    [preadv preadv64 preadv2 preadv64v2][preadv preadv2](file, vector, count) -> Long
        => receives(file), scatters(vector, count);
    [recv recvfrom][recvfrom](fd, to, size, flags) -> Long
        => awaits(fd, flags), receives(fd), fills(to, size);
    [__recv_chk __recvfrom_chk][](fd, to, size, room, flags) -> Long
        => awaits(fd, flags), receives(fd), fills(to, size);
    [recvmsg][recvmsg](fd, message, flags) -> Long
        => awaits(fd, flags), receives(fd), fills_message(message);
    [recvmmsg][recvmmsg](fd, messages, count, flags)
        => awaits(fd, flags), receives(fd), fills_messages(messages);

    [write send sendto][write sendto](fd, from, size) -> Long => reads(from, size), sends(fd);
    [pwrite pwrite64][pwrite64](file, from, size) -> Long => reads(from, size), sends(file);
    [writev pwritev pwritev64 pwritev2 pwritev64v2][writev pwritev pwritev2](file, vector, count) -> Long
        => gathers(vector, count), sends(file);
    [sendmsg][sendmsg](fd, message) -> Long => reads_message(message), sends(fd);
    [sendmmsg][sendmmsg](fd, messages, count) => reads_messages(messages, count), sends(fd);

    [sendfile sendfile64][sendfile](fd, file, _, size) -> Long => sends(fd), receives(file);
    [splice][splice](source, _, fd, _, size) -> Long => sends(fd), receives(source);
    [tee][tee](source, sink, size) -> Long => sends(sink), receives(source);
    [copy_file_range][copy_file_range](file, _, other_file, _, size) -> Long
        => sends(other_file), receives(file);

    [pipe pipe2][pipe pipe2](to) => writes(to, 2 * INT);
    [socketpair][socketpair](domain, kind, _, to) => writes(to, 2 * INT), makes_pair(kind, to);
    [eventfd][eventfd eventfd2]() -> Int(fd) => makes_event(fd);
    [eventfd_read][](event, to) => awaits(event, NONE), receives(event), writes(to, WORD);
    [eventfd_write][](event, count) => sends(event);

    [bind][bind](unconnected, address, length) => reads(address, narrow(length));
    [connect][connect](unconnected, peer, length)
        => reads(peer, narrow(length)), connects(unconnected);
    [accept accept4][accept accept4](listener) => awaits(listener, NONE), receives(listener);
    [setsockopt][setsockopt](fd, level, option, from, size) => reads(from, narrow(size));

    // The other end sees these as the end of its input.
    [shutdown][shutdown](fd) => sends(fd);
    [close][close](fd) => closes(fd);
    [dup2 dup3][dup2 dup3](file, fd) => closes(fd);

    [poll __poll_chk][poll](entries, count, ms, room) => polls(entries, count, millis(ms), NONE);
    [ppoll __ppoll_chk][ppoll](entries, count, time, mask, room)
        => polls(entries, count, nanos(time), mask);
    [select][select](end, readable, writable, failed, time)
        => selects(end, readable, writable, failed, micros(time), NONE);
    [pselect][pselect6](end, readable, writable, failed, time, mask)
        => selects(end, readable, writable, failed, nanos(time), mask);
    [epoll_ctl][epoll_ctl](epoll, operation, fd, new) => watches(epoll);
    [epoll_wait][epoll_wait](epoll, to, count, ms) -> Int(got)
        => hears(epoll, millis(ms), NONE), writes(to, got * size_of::<epoll_event>());
    [epoll_pwait][epoll_pwait](epoll, to, count, ms, mask) -> Int(got)
        => hears(epoll, millis(ms), mask), writes(to, got * size_of::<epoll_event>());
    [epoll_pwait2][epoll_pwait2](epoll, to, count, time, mask) -> Int(got)
        => hears(epoll, nanos(time), mask), writes(to, got * size_of::<epoll_event>());

    #[dry] [][io_setup](_, to) => writes(to, WORD);
    #[apart] [][io_submit](_, count, requests) => submits(requests, count);
    #[apart] [][io_getevents](_, _, _, events) => completes(events);
    #[apart] [][io_cancel](_, request) => cancels(request);
}
