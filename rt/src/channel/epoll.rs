//! An event follows its member's registration, and the writes that made that member readable.
//!
//! The kernel tells the member only by the data that it was registered with.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use racewatch_events::ThreadNumber;

use super::kernel::File;
use super::queue::Key;
use super::{Act, Channels};
use crate::clock::Release;
use crate::thread::Thread;

/// The kernel lets instances nest no deeper.
const DEEPEST: usize = 5;

/// The instance, the data, and the descriptor.
type Place = (u64, u64, i32);

struct Member {
    file: File,
    registered: Release,
}

#[derive(Default)]
pub(super) struct Members {
    all: BTreeMap<Place, Member>,
    /// The data of each instance's descriptors, as the kernel has last accepted it.
    data: BTreeMap<(u64, i32), u64>,
    /// The change that each thread has under way.
    changing: BTreeMap<ThreadNumber, Place>,
}

impl Members {
    pub const fn new() -> Self {
        Self {
            all: BTreeMap::new(),
            data: BTreeMap::new(),
            changing: BTreeMap::new(),
        }
    }

    pub fn retain(&mut self, keeps: impl Fn(u64) -> bool) {
        self.all.retain(|place, _| keeps(place.0));
        self.data.retain(|place, _| keeps(place.0));
    }
}

fn places(instances: RangeInclusive<u64>, data: RangeInclusive<u64>) -> RangeInclusive<Place> {
    (*instances.start(), *data.start(), i32::MIN)..=(*instances.end(), *data.end(), i32::MAX)
}

impl Channels {
    /// Comes before `fd` is added to an instance, or changed there.
    pub fn registers(&mut self, act: &mut Act, epoll: i32, fd: i32, data: u64) {
        let (Some(File::Nameless(id)), Some(file)) = (self.file(act, epoll), self.file(act, fd))
        else {
            return;
        };
        let past = act.release();
        self.queue(Key::Nameless(id)).passed.add(&past);
        let new = || Member {
            file,
            registered: Release::default(),
        };
        let member = self.members.all.entry((id, data, fd)).or_insert_with(new);
        if member.file != file {
            *member = new();
        }
        member.registered.add(&past);
        (self.members.changing).insert(act.thread.number(), (id, data, fd));
    }

    /// Comes after it. By then an event may have led another thread to close both descriptors.
    pub fn registered(&mut self, thread: &Thread, has_succeeded: bool) {
        let members = &mut self.members;
        let change = members.changing.remove(&thread.number());
        if let Some((id, data, fd)) = change.filter(|_| has_succeeded) {
            if let Some(old) = members
                .data
                .insert((id, fd), data)
                .filter(|&old| old != data)
            {
                members.all.remove(&(id, old, fd));
            }
        }
    }

    /// Comes before `fd` is removed from an instance.
    pub fn unregisters(&mut self, act: &mut Act, epoll: i32, fd: i32) {
        if let Some(File::Nameless(id)) = self.file(act, epoll) {
            if let Some(data) = self.members.data.remove(&(id, fd)) {
                self.members.all.remove(&(id, data, fd));
            }
        }
    }

    /// Comes after an instance has told of events: each one's data, and whether it is of input.
    pub fn heard(&mut self, act: &mut Act, epoll: i32, events: impl Iterator<Item = (u64, bool)>) {
        let Some(File::Nameless(id)) = self.file(act, epoll) else {
            return;
        };
        let mut has_strays = id == 0;
        for (data, is_input) in events {
            let places = places(id..=id, data..=data);
            // Another thread may have changed the member since.
            has_strays |= !self.hear_members(act, places, is_input, 0);
        }
        if has_strays {
            self.hear(act, File::Nameless(id), 0);
        }
    }

    /// Acquires all that may have made the file readable.
    pub(super) fn hear(&mut self, act: &mut Act, file: File, depth: usize) {
        let input = self.known_route(file).input.into_iter().flatten();
        for queue in input.filter_map(|key| self.queues.get(&key)) {
            queue.all().for_each(|past| act.acquire(past));
        }
        match file {
            _ if depth >= DEEPEST => {}
            // It may be any instance, and so all members are at this depth.
            File::UNKNOWN => _ = self.hear_members(act, places(0..=!0, 0..=!0), true, DEEPEST),
            File::Nameless(id) => {
                self.hear_members(act, places(id..=id, 0..=!0), true, depth + 1);
                if depth == 0 {
                    self.hear_members(act, places(0..=0, 0..=!0), true, DEEPEST);
                }
            }
            _ => {}
        }
    }

    /// Returns whether there are any.
    fn hear_members(
        &mut self,
        act: &mut Act,
        places: RangeInclusive<Place>,
        is_input: bool,
        depth: usize,
    ) -> bool {
        let mut files = Vec::new();
        for (&(.., fd), member) in self.members.all.range(places) {
            act.acquire(&member.registered);
            files.push((fd, member.file));
        }
        for &(fd, file) in files.iter().filter(|_| is_input) {
            // A socket may have got its name since it was registered.
            if self.known_route(file).input[0].is_none() && self.leads_to(fd, file) {
                self.input_of(act, fd, file);
            }
            self.hear(act, file, depth.max(1));
        }
        !files.is_empty()
    }
}
