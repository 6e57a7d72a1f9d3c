//! The edges of descriptors.
//!
//! Programs count on a write happening before the read that gets its data, and on registering with
//! epoll happening before the event. Descriptors that the kernel does not tell apart share a
//! channel: that can hide a race, and never invents one.

use std::collections::{BTreeMap, BTreeSet};

use crate::clock::Release;
use crate::thread::Thread;

/// A device, and the number of an inode on it.
pub type Inode = (u64, u64);

/// What the kernel says that a descriptor is.
#[derive(Clone, Copy)]
pub enum Descriptor {
    /// A pipe or a file.
    File(Inode),
    /// A socket.
    Socket(Inode),
    /// One without an inode of its own, such as an eventfd, by its number.
    Nameless(i32),
    /// One that passes nothing on: a character device, a directory, or one that is not open.
    Silent,
}

/// What carries order from writers to readers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Channel {
    /// A pipe, a file, or the input of one end of a socket pair.
    Inode(Inode),
    /// All other sockets: the two ends of a connection have nothing in common.
    Sockets,
    /// An eventfd, under the number that it was made with.
    Event(i32),
    /// The other descriptors without an inode of their own. Each may be a copy of any eventfd.
    Nameless,
    /// All that was released into the last two kinds, and into epoll instances.
    AllNameless,
    /// An asynchronous request, by the address of its `iocb`, which need not outlive its submission.
    Request(usize),
}

/// The channels of one process.
#[derive(Default)]
pub struct Channels {
    pasts: BTreeMap<Channel, Release>,
    /// The other end of each end of a socket pair.
    peers: BTreeMap<Inode, Inode>,
    events: BTreeSet<i32>,
}

impl Channels {
    /// None has carried anything.
    pub const fn new() -> Self {
        Self {
            pasts: BTreeMap::new(),
            peers: BTreeMap::new(),
            events: BTreeSet::new(),
        }
    }

    /// Comes before a write, or a close.
    pub fn write(&mut self, thread: &mut Thread, to: Descriptor) {
        for channel in self.route(to, true).into_iter().flatten() {
            self.release(thread, channel);
        }
    }

    /// Comes after a read, or after a descriptor was found ready.
    pub fn read(&self, thread: &mut Thread, from: Descriptor) {
        for channel in self.route(from, false).into_iter().flatten() {
            self.acquire(thread, channel);
        }
    }

    /// Comes before a change to an epoll instance. That is never an eventfd, so the readers of
    /// those need not acquire this.
    pub fn register(&mut self, thread: &mut Thread) {
        self.release(thread, Channel::AllNameless);
    }

    /// Comes after an epoll instance has told of an event.
    pub fn hear(&self, thread: &mut Thread, instance: Descriptor) {
        self.read(thread, instance);
        self.acquire(thread, Channel::AllNameless);
    }

    /// Comes before an asynchronous request is submitted.
    pub fn submit(&mut self, thread: &mut Thread, request: usize) {
        self.release(thread, Channel::Request(request));
    }

    /// Comes after it has completed, or was cancelled.
    pub fn complete(&self, thread: &mut Thread, request: usize) {
        self.acquire(thread, Channel::Request(request));
    }

    /// The two sockets are each other's peers.
    pub fn add_pair(&mut self, first: Inode, second: Inode) {
        self.peers.extend([(first, second), (second, first)]);
    }

    /// The number is that of a new eventfd.
    pub fn add_event(&mut self, number: i32) {
        self.pasts.remove(&Channel::Event(number));
        self.events.insert(number);
    }

    /// The number is about to mean something else.
    pub fn retire(&mut self, number: i32) {
        self.events.remove(&number);
    }

    /// The channels that a write releases into, or those that a read acquires.
    fn route(&self, descriptor: Descriptor, writes: bool) -> [Option<Channel>; 2] {
        use Channel::{AllNameless, Event, Inode, Nameless, Sockets};
        match descriptor {
            Descriptor::File(inode) => [Some(Inode(inode)), None],
            Descriptor::Socket(inode) => match self.peers.get(&inode) {
                Some(&peer) => [Some(Inode(if writes { peer } else { inode })), None],
                None => [Some(Sockets), None],
            },
            Descriptor::Nameless(number) => match (self.events.contains(&number), writes) {
                (true, true) => [Some(Event(number)), Some(AllNameless)],
                (true, false) => [Some(Event(number)), Some(Nameless)],
                (false, true) => [Some(Nameless), Some(AllNameless)],
                (false, false) => [Some(AllNameless), None],
            },
            Descriptor::Silent => [None, None],
        }
    }

    fn release(&mut self, thread: &mut Thread, channel: Channel) {
        thread.release(self.pasts.entry(channel).or_default());
    }

    fn acquire(&self, thread: &mut Thread, channel: Channel) {
        if let Some(past) = self.pasts.get(&channel) {
            thread.acquire(past);
        }
    }
}
