//! What carries order from writers to readers.

use std::collections::VecDeque;

use super::kernel::{Inode, Side};
use crate::clock::Release;

/// Past so many unread writes, the later ones count as one.
const MOST_WAITING: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Stored(Inode),
    /// The advisory locks of a file.
    Lock(Inode),
    /// A pipe, the input of a socket pair's end, or what a Unix client is answered.
    Input(Inode),
    /// What that client sends.
    Output(Inode),
    /// One direction of a TCP connection, from port to port.
    Flow(u64, u64),
    /// The attempts to connect to a name.
    Door(u64),
    /// The datagrams to a name.
    Mailbox(u64),
    /// The datagrams to a socket pair's end.
    Inbox(Inode),
    /// What one side of a pseudo-terminal writes.
    Terminal(u32, Side),
    /// What all Unix clients send, for a server that we cannot match with its own.
    FromClients,
    /// What such servers answer.
    FromServers,
    /// What was sent over the socket pairs that have long been closed at both ends.
    ClosedPairs,
    /// All sockets of a family that we do not know.
    Family(i32),
    /// An eventfd, a timer, or the changes to an epoll instance.
    Nameless(u64),
    /// All that is written to those, for a descriptor that may be any of them.
    AllNameless,
    /// An asynchronous request, by the address of its `iocb`, which need not outlive its submission.
    Request(usize),
}

impl Key {
    /// Whether it has one queue of bytes in the kernel, with which we can compare our count.
    pub fn is_counted(self) -> bool {
        matches!(self, Self::Input(_) | Self::Output(_) | Self::Flow(..))
    }

    /// Whether nobody can read it once its descriptors are closed.
    pub fn is_mortal(self) -> bool {
        self.is_counted() || matches!(self, Self::Inbox(_) | Self::Nameless(1..))
    }
}

#[derive(Default)]
pub(super) struct Queue {
    /// The writes that any read may follow.
    pub passed: Release,
    /// Later writes, oldest first, each with its unread bytes. Those that overlapped count as one.
    waiting: VecDeque<(usize, Release)>,
    /// The closes and shutdowns, which only the end of the input tells of.
    pub ended: Release,
    /// How many writes are under way.
    pub writers: usize,
    /// How many descriptors had been opened at its last use.
    pub used: u64,
}

impl Queue {
    pub fn begin_write(&mut self, past: &Release, is_counted: bool) {
        let is_apart = self.writers == 0 && self.waiting.len() < MOST_WAITING;
        self.writers += 1;
        match self.waiting.back_mut() {
            _ if !is_counted => self.passed.add(past),
            Some((_, last)) if !is_apart => last.add(past),
            _ => self.waiting.push_back((0, past.clone())),
        }
    }

    pub fn end_write(&mut self, bytes: usize) {
        self.writers = self.writers.saturating_sub(1);
        if let Some((unread, _)) = self.waiting.back_mut() {
            *unread += bytes;
        }
    }

    /// Passes the writes that a read of `bytes` has got. Others may use the descriptor unseen, so
    /// that is all of them unless the kernel has as many bytes `left` as we count.
    pub fn read(&mut self, mut bytes: usize, left: impl FnOnce() -> Option<usize>) {
        let total: usize = self.waiting.iter().map(|write| write.0).sum();
        if self.writers > 0 || bytes == 0 || bytes >= total || left() != Some(total - bytes) {
            bytes = usize::MAX;
        }
        while let Some((unread, past)) = self.waiting.front_mut().filter(|_| bytes > 0) {
            self.passed.add(past);
            if *unread > bytes {
                *unread -= bytes;
                return;
            }
            bytes -= *unread;
            self.waiting.pop_front();
        }
    }

    /// All that may have made it readable.
    pub fn all(&self) -> impl Iterator<Item = &Release> {
        let waiting = self.waiting.iter().map(|write| &write.1);
        waiting.chain([&self.passed, &self.ended])
    }
}
