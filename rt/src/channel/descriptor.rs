//! A descriptor's number as an object: opening and closing write it, and a use reads it.
//!
//! libc and io_uring open and close descriptors unseen, so the kernel is asked at each use. A number
//! that has come to mean something else has no past.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use racewatch_events::Object;

use super::kernel::{File, Side};
use super::queue::Key;
use super::{Act, Channels};
use crate::thread::Origin;

/// What only closed descriptors led to is dropped when so many more have been opened. Until then a
/// connection may wait to be accepted, or a descriptor to be received.
const GRACE: u64 = 1 << 14;
/// The same for a pair of sockets, which loses only its precision.
const GRACE_OF_PAIRS: u64 = 1 << 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Open,
    /// The call that closes it is under way.
    Closing,
    Closed,
}

#[derive(Clone, Copy)]
pub(super) struct Record {
    file: File,
    life: Life,
    origin: Option<Origin>,
}

impl Channels {
    /// Comes before any call that takes the descriptor.
    pub fn uses(&mut self, act: &mut Act, fd: i32) {
        self.file(act, fd);
        self.touch(act, fd, false);
    }

    /// Comes after a call has made the descriptor.
    pub fn opened(&mut self, act: &mut Act, fd: i32) {
        self.openings += 1;
        match act.file(fd) {
            Some(File::UNKNOWN) => self.begin(act, fd, File::Nameless(self.openings)),
            // Its number may have been another's.
            Some(file @ File::Terminal(number, Side::Master)) => {
                self.begin(act, fd, file);
                for side in [Side::Master, Side::Slave] {
                    self.queues.remove(&Key::Terminal(number, side));
                }
            }
            Some(file) => {
                self.begin(act, fd, file);
                self.forget_if_empty(act, fd, file);
            }
            None => {}
        }
        if self.openings % GRACE_OF_PAIRS == 0 {
            self.fold_closed_pairs(self.openings - GRACE_OF_PAIRS);
        }
        if self.openings % GRACE == 0 {
            self.sweep();
        }
    }

    /// Comes after `copy` was made from `original`, which this process may not have.
    pub fn copied(&mut self, act: &mut Act, original: Option<i32>, copy: i32) {
        let file = original.and_then(|fd| self.file(act, fd));
        if let Some(file) = file.or_else(|| act.file(copy)) {
            self.begin(act, copy, file);
        }
    }

    /// Comes before `dup2`. That leaves no moment at which `fd` is closed, so others may use it.
    pub fn replaces(&mut self, act: &mut Act, fd: i32) {
        if let Some(file) = self.file(act, fd) {
            self.touch(act, fd, false);
            self.hang_up(act, fd, file);
        }
    }

    /// Comes after it.
    pub fn replaced(&mut self, act: &mut Act, original: i32, fd: i32) {
        let Some(file) = self.file(act, original) else {
            return;
        };
        if self.records.get(&fd).is_none_or(|it| it.life != Life::Open) {
            act.thread.forget_descriptor(fd);
        }
        let (life, origin) = (Life::Open, Some(act.thread.origin(act.pc)));
        self.records.insert(fd, Record { file, life, origin });
    }

    /// Comes before a close: afterwards another thread may have the number.
    pub fn closes(&mut self, act: &mut Act, fd: i32) {
        let file = self.file(act, fd);
        self.touch(act, fd, true);
        if let Some((file, record)) = file.zip(self.records.get_mut(&fd)) {
            record.life = Life::Closing;
            self.hang_up(act, fd, file);
        }
    }

    /// Comes after it.
    pub fn closed(&mut self, fds: RangeInclusive<i32>) {
        let records = self.records.range_mut(fds).map(|(_, record)| record);
        for record in records.filter(|record| record.life == Life::Closing) {
            record.life = Life::Closed;
            if let File::Socket(inode) = record.file {
                self.sockets.note_close(inode, self.openings);
            }
        }
    }

    /// Those that we know to be open.
    pub fn open_in(&self, fds: RangeInclusive<i32>) -> Vec<i32> {
        let open = self.records.range(fds).filter(|it| it.1.life == Life::Open);
        open.map(|(&fd, _)| fd).collect()
    }

    /// What the descriptor leads to now.
    pub(super) fn file(&mut self, act: &mut Act, fd: i32) -> Option<File> {
        let record = self.records.get(&fd).copied();
        let living = record.filter(|record| record.life != Life::Closed);
        if let Some(record) = living.filter(|record| record.file.fits(act.file(fd))) {
            return Some(record.file);
        }
        // The answer that `act` came with may be older than the record.
        let now = act.kernel.file(fd);
        match (living, now) {
            (Some(record), _) if record.file.fits(now) => return Some(record.file),
            (_, Some(file)) => {
                let (life, origin) = (Life::Open, None);
                self.records.insert(fd, Record { file, life, origin });
            }
            (Some(record), None) if record.life == Life::Open => drop(self.records.remove(&fd)),
            // Its close stays, for a late use to race with.
            (_, None) => return None,
        }
        act.thread.forget_descriptor(fd);
        now
    }

    /// Whether the descriptor led to `file` when we last looked.
    pub(super) fn leads_to(&self, fd: i32, file: File) -> bool {
        (self.records.get(&fd)).is_some_and(|it| it.life == Life::Open && it.file == file)
    }

    fn begin(&mut self, act: &mut Act, fd: i32, file: File) {
        let (life, origin) = (Life::Open, Some(act.thread.origin(act.pc)));
        self.records.insert(fd, Record { file, life, origin });
        act.thread.open_descriptor(fd, act.pc);
    }

    fn touch(&self, act: &mut Act, fd: i32, writes: bool) {
        if let Some((record, word)) = self.records.get(&fd).zip(act.thread.descriptor_word(fd)) {
            let object = Object::Descriptor(fd);
            (act.thread).touch_object(word, writes, act.pc, object, record.origin);
        }
    }

    /// A new file may have the inode of a deleted one.
    fn forget_if_empty(&mut self, act: &Act, fd: i32, file: File) {
        let File::Stored(inode) = file else {
            return;
        };
        let key = Key::Stored(inode);
        if self.queues.get(&key).is_some_and(|it| it.writers == 0) && act.kernel.is_empty(fd) {
            self.queues.remove(&key);
        }
    }

    pub(super) fn open_files(&self) -> BTreeSet<File> {
        let records = self.records.values().filter(|it| it.life != Life::Closed);
        records.map(|record| record.file).collect()
    }

    fn sweep(&mut self) {
        let open = self.open_files();
        let routes = open.iter().map(|&file| self.known_route(file));
        let needed: BTreeSet<_> = routes.flat_map(|route| route.input).flatten().collect();
        let since = self.openings - GRACE;
        (self.queues)
            .retain(|key, it| !key.is_mortal() || it.used >= since || needed.contains(key));
        (self.sockets).retain(|inode, born| born >= since || open.contains(&File::Socket(inode)));
        (self.members).retain(|id| id == 0 || id >= since || open.contains(&File::Nameless(id)));
    }
}
