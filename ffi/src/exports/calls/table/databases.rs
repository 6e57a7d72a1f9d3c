//! Users, groups, hosts and the like. Without `_r`, a function keeps one result for all threads.
//!
//! The bits of `keeps_entry` are the words of the structure that lead to strings.

calls! {
    [getpwuid][]() -> Nonzero(entry) => keeps_entry(GETPWUID, entry, size_of::<passwd>(), 0b111011);
    [getpwnam][](root) -> Nonzero(entry) => own_text(root), keeps_entry(GETPWNAM, entry, size_of::<passwd>(), 0b111011);
    [getpwent][]() -> Nonzero(entry) => keeps_entry(GETPWENT, entry, size_of::<passwd>(), 0b111011);
    #[may_fail] [fgetpwent][](stream) -> Nonzero(entry)
        => uses_stream(stream), keeps_entry(FGETPWENT, entry, size_of::<passwd>(), 0b111011);
    [setpwent endpwent][]() -> Nothing => shares(GETPWENT);
    [getpwuid_r][](_, entry, to, room, found) -> Zero => looks_up(entry, size_of::<passwd>(), to, room, found);
    [getpwnam_r][](root, entry, to, room, found) -> Zero
        => own_text(root), looks_up(entry, size_of::<passwd>(), to, room, found);
    [getpwent_r][](entry, to, room, found) -> Zero
        => shares(GETPWENT), looks_up(entry, size_of::<passwd>(), to, room, found);
    #[may_fail] [fgetpwent_r][](stream, entry, to, room, found) -> Zero
        => uses_stream(stream), looks_up(entry, size_of::<passwd>(), to, room, found);
    #[dry] [getspnam][](root) -> Nonzero(entry) => own_text(root), keeps_entry(GETSPNAM, entry, size_of::<spwd>(), 0b11);
    #[dry] [getspent][]() -> Nonzero(entry) => keeps_entry(GETSPENT, entry, size_of::<spwd>(), 0b11);
    #[may_fail] [getspnam_r][](name, other_to, to, room, found) -> Zero
        => own_text(name), looks_up(other_to, size_of::<spwd>(), to, room, found);

    [getgrgid][]() -> Nonzero(entry) => keeps_entry(GETGRGID, entry, size_of::<group>(), 0b11);
    [getgrnam][](root) -> Nonzero(entry) => own_text(root), keeps_entry(GETGRNAM, entry, size_of::<group>(), 0b11);
    [getgrent][]() -> Nonzero(entry) => keeps_entry(GETGRENT, entry, size_of::<group>(), 0b11);
    #[may_fail] [fgetgrent][](stream) -> Nonzero(entry)
        => uses_stream(stream), keeps_entry(FGETGRENT, entry, size_of::<group>(), 0b11);
    [setgrent endgrent][]() -> Nothing => shares(GETGRENT);
    [getgrgid_r][](_, entry, to, room, found) -> Zero => looks_up(entry, size_of::<group>(), to, room, found);
    [getgrnam_r][](root, entry, to, room, found) -> Zero
        => own_text(root), looks_up(entry, size_of::<group>(), to, room, found);
    [getgrent_r][](entry, to, room, found) -> Zero
        => shares(GETGRENT), looks_up(entry, size_of::<group>(), to, room, found);
    #[may_fail] [fgetgrent_r][](stream, entry, to, room, found) -> Zero
        => uses_stream(stream), looks_up(entry, size_of::<group>(), to, room, found);
    [getgrouplist][](root, _, to, measure) -> Int(got) => own_text(root), writes(to, got * INT), takes(measure, INT);
    #[dry] [initgroups][](root) => own_text(root);

    #[may_fail] [getlogin][]() -> Nonzero(result) => keeps_text(GETLOGIN, result);
    #[may_fail] [getlogin_r __getlogin_r_chk][](to, room, other_room) -> Zero => writes_text(to);
    #[dry] [getpass][](string) -> Nonzero(result) => own_text(string), keeps_text(GETPASS, result);
    [ctermid][](to) -> Nonzero => writes_text(to);
    #[may_fail] [getusershell][]() -> Nonzero => shares(GETUSERSHELL);
    #[may_fail] [getutent getutxent][]() -> Nonzero(entry) => keeps(GETUTENT, entry, size_of::<utmpx>());
    #[may_fail] [getutid getutline getutxid getutxline][](new) -> Nonzero(entry)
        => reads(new, SHORT), keeps(GETUTENT, entry, size_of::<utmpx>());
    #[dry] [pututline pututxline][](new) -> Nonzero => reads(new, size_of::<utmpx>()), shares(GETUTENT);
    [setutent endutent setutxent endutxent][]() -> Nothing => shares(GETUTENT);
    [getmntent][](stream) -> Nonzero(entry) => uses_stream(stream), keeps_entry(GETMNTENT, entry, size_of::<mntent>(), 0b1111);
    [getmntent_r][](stream, entry, to, room) -> Nonzero
        => uses_stream(stream), looks_up(entry, size_of::<mntent>(), to, narrow(room), NONE);

    // The resolver takes settings from the environment.
    [getaddrinfo][](loopback, no_service, new, to) -> Zero
        => own_text(loopback), own_text(no_service), reads(new, 4 * INT), resolves(loopback),
            writes(to, WORD), writes_through(to, size_of::<addrinfo>());
    #[apart] [freeaddrinfo freeifaddrs if_freenameindex][]() -> Nothing => frees();
    [gethostbyname][](loopback) -> Nonzero(entry)
        => own_text(loopback), resolves(loopback), keeps_entry(GETHOSTBYNAME, entry, size_of::<hostent>(), 1);
    [gethostbyname2][](loopback, family) -> Nonzero(entry)
        => own_text(loopback), resolves(loopback), keeps_entry(GETHOSTBYNAME2, entry, size_of::<hostent>(), 1);
    [gethostbyname_r][](loopback, entry, to, room, found, other_found) -> Zero => own_text(loopback),
        resolves(loopback), looks_up(entry, size_of::<hostent>(), to, room, found), takes(other_found, INT);
    #[dry] [gethostbyaddr][](from, size) -> Nonzero(entry)
        => reads(from, narrow(size)), keeps_entry(GETHOSTBYADDR, entry, size_of::<hostent>(), 1);
    #[may_fail] [gethostent][]() -> Nonzero(entry) => keeps_entry(GETHOSTENT, entry, size_of::<hostent>(), 1);
    #[may_fail] [gethostent_r][](entry, to, room, found, other_found) -> Zero
        => shares(GETHOSTENT), looks_up(entry, size_of::<hostent>(), to, room, found), takes(other_found, INT);
    [sethostent endhostent][]() -> Nothing => shares(GETHOSTENT);
    #[dry] [getnetbyname][](name) -> Nonzero(entry) => own_text(name), keeps_entry(GETNETBYNAME, entry, 3 * WORD, 1);
    #[dry] [getnetbyaddr][]() -> Nonzero(entry) => keeps_entry(GETNETBYADDR, entry, 3 * WORD, 1);
    #[may_fail] [getnetent][]() -> Nonzero(entry) => keeps_entry(GETNETENT, entry, 3 * WORD, 1);
    #[may_fail] [getnetent_r][](entry, to, room, found, other_found) -> Zero
        => shares(GETNETENT), looks_up(entry, 3 * WORD, to, room, found), takes(other_found, INT);
    #[dry] [getnetbyname_r][](name, entry, to, room, found, other_found) -> Zero
        => own_text(name), looks_up(entry, 3 * WORD, to, room, found), takes(other_found, INT);
    [setnetent endnetent][]() -> Nothing => shares(GETNETENT);

    #[may_fail] [getprotobyname][](protocol) -> Nonzero(entry)
        => own_text(protocol), keeps_entry(GETPROTOBYNAME, entry, size_of::<protoent>(), 1);
    #[may_fail] [getprotobynumber][]() -> Nonzero(entry) => keeps_entry(GETPROTOBYNUMBER, entry, size_of::<protoent>(), 1);
    #[may_fail] [getprotoent][]() -> Nonzero(entry) => keeps_entry(GETPROTOENT, entry, size_of::<protoent>(), 1);
    [setprotoent endprotoent][]() -> Nothing => shares(GETPROTOENT);
    #[may_fail] [getprotobyname_r][](protocol, entry, to, room, found) -> Zero
        => own_text(protocol), looks_up(entry, size_of::<protoent>(), to, room, found);
    #[may_fail] [getprotobynumber_r][](_, entry, to, room, found) -> Zero
        => looks_up(entry, size_of::<protoent>(), to, room, found);
    #[may_fail] [getprotoent_r][](entry, to, room, found) -> Zero
        => shares(GETPROTOENT), looks_up(entry, size_of::<protoent>(), to, room, found);
    #[may_fail] [getservbyname][](service, protocol) -> Nonzero(entry)
        => own_text(service), own_text(protocol), keeps_entry(GETSERVBYNAME, entry, size_of::<servent>(), 0b1001);
    #[may_fail] [getservbyport][](_, protocol) -> Nonzero(entry)
        => own_text(protocol), keeps_entry(GETSERVBYPORT, entry, size_of::<servent>(), 0b1001);
    #[may_fail] [getservent][]() -> Nonzero(entry) => keeps_entry(GETSERVENT, entry, size_of::<servent>(), 0b1001);
    [setservent endservent][]() -> Nothing => shares(GETSERVENT);
    #[may_fail] [getservbyname_r][](service, protocol, entry, to, room, found) -> Zero
        => own_text(service), own_text(protocol), looks_up(entry, size_of::<servent>(), to, room, found);
    #[may_fail] [getservbyport_r][](_, protocol, entry, to, room, found) -> Zero
        => own_text(protocol), looks_up(entry, size_of::<servent>(), to, room, found);
    #[may_fail] [getservent_r][](entry, to, room, found) -> Zero
        => shares(GETSERVENT), looks_up(entry, size_of::<servent>(), to, room, found);

    [inet_ntop __inet_ntop_chk][](family, from, to, size, room) -> Nonzero
        => reads(from, size_of_address(family)), writes_text(to);
    [inet_pton __inet_pton_chk][](family, loopback, to, room) -> Int(valid)
        => own_text(loopback), writes(to, if_any(valid, size_of_address(family)));
    [inet_aton][](loopback, to) -> Int(valid) => own_text(loopback), writes(to, if_any(valid, INT));
    [inet_addr inet_network][](loopback) -> Nothing => own_text(loopback);
    [dn_comp __dn_comp][](string, to, room) -> Int(length) => own_text(string), writes(to, length);
    #[dry] [dn_expand __dn_expand][](_, _, from, to) -> Int(length) => has_read(from, bytes(length)), writes_text(to);
    [getifaddrs][](to) => writes(to, WORD);
    [if_nametoindex][](name) -> Nothing => own_text(name);
    #[may_fail] [if_indextoname][](one, to) -> Nonzero => writes(to, 2 * WORD);
    [ether_aton][](hardware) -> Nonzero(result) => own_text(hardware), keeps(ETHER_ATON, result, 3 * SHORT);
    [ether_aton_r][](hardware, to) -> Nonzero => own_text(hardware), writes(to, 3 * SHORT);
    [ether_ntoa][](from) -> Nonzero(result) => reads(from, 3 * SHORT), keeps_text(ETHER_NTOA, result);
    [ether_ntoa_r][](from, to) -> Nonzero => reads(from, 3 * SHORT), writes_text(to);
    #[dry] [ether_hostton][](name, to) -> Zero => own_text(name), writes(to, 3 * SHORT);
    #[dry] [ether_ntohost][](to, from) -> Zero => reads(from, 3 * SHORT), writes_text(to);
    #[dry] [ether_line][](string, to, other_to) -> Zero => own_text(string), writes(to, 3 * SHORT), writes_text(other_to);
}
