//! Descriptors: the edges that they make, and the races on their numbers.
//!
//! An edge follows data. A write happens before the read that gets it or any later data, and before
//! the news that there is something to read. A close happens before the end of the input, connecting
//! before that connection is accepted, and registering with epoll before that member's events.
//!
//! A file, a terminal, an eventfd and the datagrams to one name are not told apart further: a read follows all
//! their earlier writes.

mod descriptor;
mod epoll;
mod kernel;
mod queue;
mod socket;

use std::collections::BTreeMap;

use racewatch_events::ThreadNumber;

use crate::clock::Release;
use crate::thread::Thread;
pub use kernel::{File, Inode, Kernel, Name, Protocol, Side};
use queue::{Key, Queue};

/// A thread in a call.
pub struct Act<'a, 'd> {
    /// Who makes it.
    pub thread: &'a mut Thread<'d>,
    /// Who answers questions.
    pub kernel: &'a dyn Kernel,
    /// What it has said of one descriptor already, before the caller took any lock.
    pub known: Option<(i32, Option<File>)>,
    /// The return address that stands for the call.
    pub pc: usize,
}

impl Act<'_, '_> {
    fn file(&self, fd: i32) -> Option<File> {
        let known = self.known.filter(|known| known.0 == fd);
        known.map_or_else(|| self.kernel.file(fd), |known| known.1)
    }

    fn release(&mut self) -> Release {
        let mut past = Release::default();
        self.thread.release(&mut past);
        past
    }

    fn acquire(&mut self, past: &Release) {
        if self.thread.synchronises() {
            self.thread.acquire(past);
        }
    }
}

/// The queues that a descriptor reads and writes. Only the first of each may be counted.
#[derive(Clone, Copy)]
struct Route {
    input: [Option<Key>; 2],
    output: [Option<Key>; 2],
}

impl Route {
    const NONE: Self = Self {
        input: [None; 2],
        output: [None; 2],
    };

    fn new(input: Key, output: Key) -> Self {
        Self {
            input: [Some(input), None],
            output: [Some(output), None],
        }
    }

    fn both(key: Key) -> Self {
        Self::new(key, key)
    }
}

/// The descriptors of one process.
#[derive(Default)]
pub struct Channels {
    records: BTreeMap<i32, descriptor::Record>,
    queues: BTreeMap<Key, Queue>,
    sockets: socket::Sockets,
    members: epoll::Members,
    /// The write that each thread has under way.
    writing: BTreeMap<ThreadNumber, Key>,
    /// How many descriptors have been opened.
    openings: u64,
}

impl Channels {
    /// None is known yet.
    pub const fn new() -> Self {
        Self {
            records: BTreeMap::new(),
            queues: BTreeMap::new(),
            sockets: socket::Sockets::new(),
            members: epoll::Members::new(),
            writing: BTreeMap::new(),
            openings: 0,
        }
    }

    /// Comes before a write, which may name where it goes `to`.
    pub fn writes(&mut self, act: &mut Act, fd: i32, to: Option<Name>) {
        let [Some(first), second] = self.route(act, fd, to).output else {
            return;
        };
        let past = act.release();
        // A signal's handler may write meanwhile, and a cancelled write never ends.
        match self.writing.insert(act.thread.number(), first) {
            Some(earlier) if !earlier.is_counted() => self.queue(earlier).end_write(0),
            _ => {}
        }
        self.queue(first).begin_write(&past, first.is_counted());
        second.inspect(|&key| self.queue(key).passed.add(&past));
    }

    /// Comes after it.
    pub fn wrote(&mut self, thread: &Thread, bytes: usize) {
        if let Some(key) = self.writing.remove(&thread.number()) {
            self.queue(key).end_write(bytes);
        }
    }

    /// Comes before a call that may write, though we will not learn how much.
    pub fn writes_unseen(&mut self, act: &mut Act, fd: i32) {
        for key in self.route(act, fd, None).output.into_iter().flatten() {
            act.thread.release(&mut self.queue(key).passed);
        }
    }

    /// Comes after a read. One of no bytes has met the end of the input.
    pub fn read(&mut self, act: &mut Act, fd: i32, bytes: usize) {
        let route = self.file(act, fd).map(|file| self.input_of(act, fd, file));
        for key in route.into_iter().flatten().flatten() {
            let is_in_vain = bytes == 0 && matches!(key, Key::Stored(_));
            if let Some(queue) = self.queues.get_mut(&key).filter(|_| !is_in_vain) {
                queue.read(bytes, || act.kernel.unread(fd));
                act.acquire(&queue.passed);
                if bytes == 0 {
                    act.acquire(&queue.ended);
                }
            }
        }
    }

    /// Comes after the news that a descriptor can be read. A stored file always can.
    pub fn found_ready(&mut self, act: &mut Act, fd: i32) {
        match self.file(act, fd) {
            None | Some(File::Stored(_)) => {}
            Some(file) => {
                self.input_of(act, fd, file);
                self.hear(act, file, 0);
            }
        }
    }

    /// Comes before a `shutdown` of a socket's input, its output, or both.
    pub fn shuts_down(&mut self, act: &mut Act, fd: i32, input: bool, output: bool) {
        let route = self.route(act, fd, None);
        let input = route.input.into_iter().filter(|_| input);
        let keys = input.chain(route.output.into_iter().filter(|_| output));
        self.end(act, keys.flatten());
    }

    /// Comes before a file's advisory lock is given up.
    pub fn unlocks(&mut self, act: &mut Act, fd: i32) {
        if let Some(File::Stored(inode) | File::Silent(inode)) = self.file(act, fd) {
            self.queue(Key::Lock(inode)).passed.add(&act.release());
        }
    }

    /// Comes after it has taken one.
    pub fn locked(&mut self, act: &mut Act, fd: i32) {
        if let Some(File::Stored(inode) | File::Silent(inode)) = self.file(act, fd) {
            act.acquire(&self.queue(Key::Lock(inode)).passed);
        }
    }

    /// Comes before an asynchronous request is submitted.
    pub fn submit(&mut self, thread: &mut Thread, request: usize) {
        thread.release(&mut self.queue(Key::Request(request)).passed);
    }

    /// Comes after it has completed, or was cancelled.
    pub fn complete(&self, thread: &mut Thread, request: usize) {
        if let Some(queue) = self.queues.get(&Key::Request(request)) {
            thread.acquire(&queue.passed);
        }
    }

    /// What a close tells others.
    fn hang_up(&mut self, act: &mut Act, fd: i32, file: File) {
        match file {
            File::Pipe(inode) if act.kernel.is_writable(fd) => self.end(act, [Key::Input(inode)]),
            File::Terminal(number, side) => self.end(act, [Key::Terminal(number, side)]),
            File::Socket(_) => {
                let output = self.route_of(act, fd, file, None).output.into_iter();
                let is_connection = |key: &Key| !matches!(key, Key::Mailbox(_) | Key::Inbox(_));
                self.end(act, output.flatten().filter(is_connection));
            }
            File::Stored(inode) | File::Silent(inode) => {
                if let Some(locks) = self.queues.get_mut(&Key::Lock(inode)) {
                    locks.passed.add(&act.release());
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, act: &mut Act, keys: impl IntoIterator<Item = Key>) {
        for key in keys {
            act.thread.release(&mut self.queue(key).ended);
        }
    }

    fn queue(&mut self, key: Key) -> &mut Queue {
        let queue = self.queues.entry(key).or_default();
        queue.used = self.openings;
        queue
    }

    fn route(&mut self, act: &mut Act, fd: i32, to: Option<Name>) -> Route {
        let file = self.file(act, fd);
        file.map_or(Route::NONE, |file| self.route_of(act, fd, file, to))
    }

    fn route_of(&mut self, act: &Act, fd: i32, file: File, to: Option<Name>) -> Route {
        match file {
            File::Socket(inode) => self.socket_route(act, fd, inode, to),
            _ => self.known_route(file),
        }
    }

    fn input_of(&mut self, act: &Act, fd: i32, file: File) -> [Option<Key>; 2] {
        if let File::Socket(inode) = file {
            self.learn(act.kernel, fd, inode);
        }
        self.known_route(file).input
    }

    /// As far as we know it without asking.
    fn known_route(&self, file: File) -> Route {
        use Key::{AllNameless, Nameless};
        match file {
            File::Stored(inode) => Route::both(Key::Stored(inode)),
            File::Pipe(inode) => Route::both(Key::Input(inode)),
            File::Socket(inode) => self.sockets.route(inode),
            File::Nameless(id) => Route {
                input: [
                    Nameless(id),
                    if id == 0 { AllNameless } else { Nameless(0) },
                ]
                .map(Some),
                output: [Nameless(id), AllNameless].map(Some),
            },
            File::Terminal(number, side) => {
                let [typed, shown] =
                    [Side::Master, Side::Slave].map(|it| Key::Terminal(number, it));
                match side {
                    Side::Slave => Route::new(typed, shown),
                    // What is typed may be echoed.
                    Side::Master => Route {
                        input: [shown, typed].map(Some),
                        output: [Some(typed), None],
                    },
                }
            }
            File::Silent(_) => Route::NONE,
        }
    }
}
