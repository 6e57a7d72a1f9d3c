//! The queues of System V and of POSIX: sending a message happens before receiving it.
//!
//! A message is known by its bytes, since types and priorities let it overtake others.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_int;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use racewatch_events::ThreadNumber;
use racewatch_rt::{File, Release, SpinLock};

use crate::runtime::context::{with_runtime, with_thread};

/// Past so many that wait, which may be for another process, all of a queue count as one.
const MOST_WAITING: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    SystemV(c_int),
    Posix(File),
}

#[derive(Default)]
struct Queue {
    all: Release,
    waiting: BTreeMap<u64, Alike>,
    count: usize,
}

/// Messages with the same bytes.
#[derive(Default)]
struct Alike {
    /// None if there are several, whose messages may be in any order.
    sender: Option<ThreadNumber>,
    each: VecDeque<Release>,
    all: Release,
}

static QUEUES: SpinLock<BTreeMap<Name, Queue>> = SpinLock::new(BTreeMap::new());

fn hash(message: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(message)
}

pub fn sending(name: Name, message: &[u8]) {
    with_thread(|thread| {
        let mut queues = QUEUES.lock();
        let queue = queues.entry(name).or_default();
        thread.release(&mut queue.all);
        if queue.count == MOST_WAITING {
            return queue.waiting.clear();
        }
        queue.count += 1;
        let (alike, own) = (
            queue.waiting.entry(hash(message)).or_default(),
            Some(thread.number()),
        );
        alike.sender = own.filter(|_| alike.each.is_empty() || alike.sender == own);
        let mut past = Release::default();
        thread.release(&mut past);
        thread.release(&mut alike.all);
        alike.each.push_back(past);
    });
}

impl Queue {
    /// Takes one such message out, and returns what its receiver follows.
    fn take(&mut self, message: &[u8], is_first: bool) -> Option<Release> {
        let key = Some(hash(message)).filter(|_| self.count < MOST_WAITING)?;
        let alike = self.waiting.get_mut(&key)?;
        let own = match is_first {
            true => alike.each.pop_front(),
            false => alike.each.pop_back(),
        };
        let past = alike
            .sender
            .map_or_else(|| Some(alike.all.clone()), |_| own);
        if alike.each.is_empty() {
            self.waiting.remove(&key);
        }
        self.count -= 1;
        past
    }
}

pub fn have_not_sent(name: Name, message: &[u8]) {
    with_runtime(|_| {
        drop(
            QUEUES
                .lock()
                .get_mut(&name)
                .map(|it| it.take(message, false)),
        )
    });
}

/// One that we do not know was cut short, or has been through another process.
pub fn received(name: Name, message: &[u8]) {
    with_thread(|thread| {
        if let Some(queue) = QUEUES.lock().get_mut(&name) {
            let past = queue.take(message, true);
            thread.acquire(past.as_ref().unwrap_or(&queue.all));
        }
    });
}
