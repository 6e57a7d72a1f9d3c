//! The order that descriptors make.
//!
//! Programs count on a write happening before the read that gets its data, and on registering with
//! epoll happening before the event. We ask the kernel what a descriptor is each time, so it does
//! not matter how it was opened or duplicated. Where its answer does not tell two apart, they share
//! a channel: that can hide a race, and never invents one.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::mem::MaybeUninit;

use racewatch_rt::{Release, SpinLock};

use crate::runtime::context::{Thread, with_runtime, with_thread};
use crate::runtime::process::keeping_errno;

/// What carries order from writers to readers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Channel {
    /// A pipe, a file, or the input of one end of a socket pair, by device and inode.
    Inode(u64, u64),
    /// All other sockets: the two ends of a connection have nothing in common.
    Sockets,
    /// An eventfd, under the number that it was made with.
    Event(c_int),
    /// The other descriptors without an inode of their own. Each may be a copy of any eventfd.
    Nameless,
    /// All that was released into the last two kinds, and into epoll instances.
    AllNameless,
    /// An asynchronous request, by the address of its `iocb`, which need not outlive its submission.
    Request(usize),
}

struct Channels {
    pasts: BTreeMap<Channel, Release>,
    /// The other end of each end of a socket pair.
    peers: BTreeMap<Channel, Channel>,
    events: BTreeSet<c_int>,
}

static CHANNELS: SpinLock<Channels> = SpinLock::new(Channels {
    pasts: BTreeMap::new(),
    peers: BTreeMap::new(),
    events: BTreeSet::new(),
});

/// The type of a descriptor's file, and its inode.
fn identify(fd: c_int) -> Option<(libc::mode_t, Channel)> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the status is used only if it was filled in.
    let status = keeping_errno(|| unsafe {
        (libc::syscall(libc::SYS_fstat, fd, status.as_mut_ptr()) == 0).then(|| status.assume_init())
    })?;
    Some((
        status.st_mode & libc::S_IFMT,
        Channel::Inode(status.st_dev, status.st_ino),
    ))
}

/// Visits the channels that a write to `fd` releases into, or those that a read acquires.
fn visit(fd: c_int, writes: bool, mut visit: impl FnMut(&mut BTreeMap<Channel, Release>, Channel)) {
    use Channel::{AllNameless, Event, Nameless, Sockets};
    let Some((kind, inode)) = identify(fd) else {
        return;
    };
    let channels = &mut *CHANNELS.lock();
    let route: &[Channel] = match (kind, writes) {
        (libc::S_IFCHR | libc::S_IFDIR, _) => &[],
        (libc::S_IFSOCK, _) => match channels.peers.get(&inode) {
            Some(&peer) => &[if writes { peer } else { inode }],
            None => &[Sockets],
        },
        (0, true) if channels.events.contains(&fd) => &[Event(fd), AllNameless],
        (0, false) if channels.events.contains(&fd) => &[Event(fd), Nameless],
        (0, true) => &[Nameless, AllNameless],
        (0, false) => &[AllNameless],
        _ => &[inode],
    };
    route
        .iter()
        .for_each(|&channel| visit(&mut channels.pasts, channel));
}

pub fn release(fd: c_int) {
    with_thread(|thread| {
        visit(fd, true, |pasts, channel| {
            thread.release(pasts.entry(channel).or_default())
        });
    });
}

pub fn acquire(thread: &mut Thread, fd: c_int) {
    visit(fd, false, |pasts, channel| {
        pasts.get(&channel).inspect(|past| thread.acquire(past));
    });
}

fn release_to(channel: Channel) {
    with_thread(|thread| thread.release(CHANNELS.lock().pasts.entry(channel).or_default()));
}

fn acquire_from(thread: &mut Thread, channel: Channel) {
    if let Some(past) = CHANNELS.lock().pasts.get(&channel) {
        thread.acquire(past);
    }
}

/// An epoll instance is never an eventfd, so the readers of those need not acquire this.
pub fn release_to_epoll() {
    release_to(Channel::AllNameless);
}

/// What an epoll instance passes on.
pub fn acquire_from_epoll(thread: &mut Thread, fd: c_int) {
    acquire(thread, fd);
    acquire_from(thread, Channel::AllNameless);
}

pub fn submit(request: usize) {
    release_to(Channel::Request(request));
}

pub fn complete(request: usize) {
    with_thread(|thread| acquire_from(thread, Channel::Request(request)));
}

pub fn add_pair(ends: [c_int; 2]) {
    with_runtime(|_| {
        if let [Some((_, first)), Some((_, second))] = ends.map(identify) {
            CHANNELS
                .lock()
                .peers
                .extend([(first, second), (second, first)]);
        }
    });
}

pub fn add_event(fd: c_int) {
    with_runtime(|_| {
        let mut channels = CHANNELS.lock();
        channels.pasts.remove(&Channel::Event(fd));
        channels.events.insert(fd);
    });
}

/// The number is about to mean something else.
pub fn retire(fd: c_int) {
    with_runtime(|_| CHANNELS.lock().events.remove(&fd));
}
