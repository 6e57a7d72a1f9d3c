//! The edges that descriptors make, and those that they must not, with a kernel of our own. These are
//! the orders of events that a real program cannot choose.

use std::collections::BTreeMap;

use racewatch_rt::{Act, Channels, Config, Detector, File, Kernel, Name, Protocol, Thread};

#[derive(Default)]
struct Machine {
    files: BTreeMap<i32, File>,
    /// TCP's sockets, each with its own port and its peer's. All others are Unix sockets.
    ports: BTreeMap<i32, [Option<u64>; 2]>,
    unread: usize,
    is_empty: bool,
}

const DOOR: Name = name(80);
/// The two ends of a pipe.
const OUT: i32 = 4;
const IN: i32 = 3;

const fn name(whole: u64) -> Name {
    Name { whole, last: whole }
}

impl Kernel for Machine {
    fn file(&self, fd: i32) -> Option<File> {
        self.files.get(&fd).copied()
    }
    fn is_empty(&self, _: i32) -> bool {
        self.is_empty
    }
    fn is_writable(&self, fd: i32) -> bool {
        fd != IN
    }
    fn unread(&self, _: i32) -> Option<usize> {
        Some(self.unread)
    }
    fn protocol(&self, fd: i32) -> Protocol {
        match self.ports.contains_key(&fd) {
            true => Protocol::Tcp,
            false => Protocol::LocalStream,
        }
    }
    fn own_name(&self, fd: i32) -> Option<Name> {
        self.ports.get(&fd).map_or(Some(DOOR), |it| it[0].map(name))
    }
    fn peer_name(&self, fd: i32) -> Option<Name> {
        self.ports.get(&fd).map_or(Some(DOOR), |it| it[1].map(name))
    }
    fn peer_is_ours(&self, _: i32) -> bool {
        true
    }
}

struct Process<'d> {
    machine: Machine,
    channels: Channels,
    threads: [Thread<'d>; 4],
    /// The start of each thread.
    starts: [racewatch_rt::Moment; 4],
}

impl Process<'_> {
    fn on(&mut self, thread: usize, event: impl FnOnce(&mut Channels, &mut Act)) {
        let mut act = Act {
            thread: &mut self.threads[thread],
            kernel: &self.machine,
            known: None,
            pc: 1,
        };
        event(&mut self.channels, &mut act);
    }

    fn write(&mut self, thread: usize, fd: i32, bytes: usize) {
        self.on(thread, |it, act| {
            it.writes(act, fd, None);
            it.wrote(act.thread, bytes);
        });
    }

    fn read(&mut self, thread: usize, fd: i32, bytes: usize) -> Vec<usize> {
        self.on(thread, |it, act| it.read(act, fd, bytes));
        self.past(thread)
    }

    /// The other threads that it follows.
    fn past(&mut self, thread: usize) -> Vec<usize> {
        let follows = |&it: &usize| it != thread && self.threads[thread].is_after(self.starts[it]);
        (0..4).filter(follows).collect()
    }

    fn open(&mut self, fd: i32, file: File) {
        self.machine.files.insert(fd, file);
        self.on(3, |it, act| it.opened(act, fd));
    }

    fn socket(&mut self, fd: i32) {
        self.machine.files.insert(fd, File::Socket((1, fd as u64)));
    }
}

fn with_process(test: impl FnOnce(&mut Process)) {
    let detector = Detector::new(Config::default());
    let threads = [(); 4].map(|()| detector.attach());
    let mut process = Process {
        machine: Machine::default(),
        channels: Channels::new(),
        starts: threads.each_ref().map(Thread::moment),
        threads,
    };
    (process.machine.files).extend([IN, OUT].map(|fd| (fd, File::Pipe((0, 1)))));
    test(&mut process);
}

#[test]
fn a_read_follows_all_writes_unless_the_kernel_agrees_with_our_count() {
    for (bytes, unread, past) in [
        (2, 3, &[0][..]),
        (1, 4, &[0]),
        (3, 2, &[0, 1]),
        (2, 4, &[0, 1]),
    ] {
        with_process(|it| {
            it.write(0, OUT, 2);
            it.write(1, OUT, 3);
            it.machine.unread = unread;
            assert_eq!(it.read(2, IN, bytes), past);
        });
    }
}

#[test]
fn writes_that_overlap_may_come_in_either_order() {
    with_process(|it| {
        it.on(0, |it, act| it.writes(act, OUT, None));
        it.write(1, OUT, 1);
        it.on(0, |it, act| it.wrote(act.thread, 1));
        it.machine.unread = 1;
        assert_eq!(it.read(2, IN, 1), [0, 1]);
    });
}

#[test]
fn only_the_end_of_the_input_follows_a_close_and_only_a_writers() {
    with_process(|it| {
        it.machine.files.insert(5, File::Pipe((0, 1)));
        it.on(0, |it, act| it.closes(act, IN));
        it.on(1, |it, act| it.closes(act, OUT));
        assert_eq!(it.read(2, 5, 1), [0; 0]);
        assert_eq!(it.read(2, 5, 0), [1]);
    });
}

#[test]
fn an_empty_file_has_no_past_unless_a_write_is_under_way() {
    for (has_ended, past) in [(true, &[][..]), (false, &[0])] {
        with_process(|it| {
            it.open(5, File::Stored((0, 2)));
            it.on(0, |it, act| it.writes(act, 5, None));
            if has_ended {
                it.on(0, |it, act| it.wrote(act.thread, 1));
            }
            it.machine.is_empty = true;
            it.open(6, File::Stored((0, 2)));
            assert_eq!(it.read(1, 6, 1), past);
        });
    }
}

#[test]
fn a_nameless_descriptor_that_was_opened_unseen_may_be_any() {
    for (to, from, past) in [(5, 5, &[0][..]), (5, 6, &[]), (5, 7, &[0]), (7, 6, &[0])] {
        with_process(|it| {
            [5, 6].into_iter().for_each(|fd| it.open(fd, File::UNKNOWN));
            it.machine.files.insert(7, File::UNKNOWN);
            it.write(0, to, 8);
            assert_eq!(it.read(1, from, 8), past);
        });
    }
}

#[test]
fn a_connection_may_be_accepted_before_connect_returns() {
    with_process(|it| {
        [5, 6, 7, 8].into_iter().for_each(|fd| it.socket(fd));
        it.machine
            .ports
            .extend([(5, [Some(80), None]), (6, [None; 2]), (7, [None; 2])]);
        it.on(0, |it, act| it.connects(act, 6, DOOR));
        it.on(1, |it, act| it.connects(act, 7, DOOR));
        let connected = [(6, [6, 80]), (7, [7, 80]), (8, [80, 7])];
        (it.machine.ports).extend(connected.map(|(fd, ports)| (fd, ports.map(Some))));
        it.on(2, |it, act| {
            it.accepts(act, 5);
            it.accepted(act, Some(8));
        });
        assert_eq!(it.past(2), [1]);
    });
}

#[test]
fn unix_clients_are_accepted_in_order_unless_calls_overlap() {
    for (connects_overlap, accepts_overlap) in [(false, false), (true, false), (false, true)] {
        with_process(|it| {
            [5, 6, 7, 8].into_iter().for_each(|fd| it.socket(fd));
            it.on(3, |it, act| it.listens(act, 5));
            it.on(0, |it, act| it.connects(act, 6, DOOR));
            if !connects_overlap {
                it.on(0, |it, act| it.connected(act, true));
            }
            it.on(1, |it, act| it.connects(act, 7, DOOR));
            if accepts_overlap {
                it.on(3, |it, act| it.accepts(act, 5));
            }
            it.on(2, |it, act| {
                it.accepts(act, 5);
                it.accepted(act, Some(8));
            });
            let is_sure = !connects_overlap && !accepts_overlap;
            assert_eq!(it.past(2), if is_sure { &[0][..] } else { &[0, 1] });
            it.write(2, 8, 1);
            assert!(it.read(0, 6, 1).contains(&2));
            assert_eq!(it.read(1, 7, 1).contains(&2), !is_sure);
        });
    }
}

#[test]
fn an_event_whose_member_has_changed_since_follows_all_members() {
    for (data, past) in [(6, &[0][..]), (99, &[0, 1])] {
        with_process(|it| {
            [5, 6, 7]
                .into_iter()
                .for_each(|fd| it.open(fd, File::UNKNOWN));
            for (thread, fd) in [(0, 6), (1, 7)] {
                it.on(thread, |it, act| it.registers(act, 5, fd, fd as u64));
            }
            it.on(2, |it, act| it.heard(act, 5, [(data, true)].into_iter()));
            assert_eq!(it.past(2), past);
        });
    }
}

#[test]
fn what_an_open_descriptor_holds_outlasts_any_number_of_others() {
    with_process(|it| {
        it.write(0, OUT, 1);
        (2..40_000).for_each(|inode| it.open(9, File::Pipe((0, inode))));
        assert_eq!(it.read(1, IN, 1), [0]);
    });
}

/// Thread 0 writes to one pair and thread 1 to another. Both are closed, but for the descriptors in
/// `kept`, and after `others` more openings thread 2 reads from the first.
fn past_after_closing_pairs(kept: &[i32], others: u64) -> Vec<usize> {
    let mut past = Vec::new();
    with_process(|it| {
        for (writer, ends) in [(0, [5, 6]), (1, [7, 8])] {
            ends.into_iter()
                .for_each(|fd| it.open(fd, File::Socket((1, fd as u64))));
            it.on(3, |it, act| it.paired(act, ends));
            it.write(writer, ends[0], 1);
            for fd in ends.into_iter().filter(|fd| !kept.contains(fd)) {
                it.on(writer, |it, act| it.closes(act, fd));
                it.machine.files.remove(&fd);
                it.channels.closed(fd..=fd);
            }
        }
        (0..others).for_each(|inode| it.open(9, File::Pipe((2, inode))));
        // As if it had come in a message.
        it.machine.files.insert(10, File::Socket((1, 6)));
        past = it.read(2, 10, 1);
    });
    past
}

#[test]
fn only_pairs_that_have_long_been_closed_at_both_ends_share_a_queue() {
    assert_eq!(past_after_closing_pairs(&[], 100), [0]);
    assert_eq!(past_after_closing_pairs(&[5], 1000), [0]);
    assert_eq!(past_after_closing_pairs(&[6], 1000), [0]);
    assert_eq!(past_after_closing_pairs(&[], 1000), [0, 1]);
}

#[test]
fn a_request_is_submitted_before_its_own_completion() {
    for (request, past) in [(8, &[0][..]), (16, &[])] {
        with_process(|it| {
            it.on(0, |it, act| it.submit(act.thread, 8));
            it.on(1, |it, act| it.complete(act.thread, request));
            assert_eq!(it.past(1), past);
        });
    }
}
