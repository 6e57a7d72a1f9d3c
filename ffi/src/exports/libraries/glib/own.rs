//! Which code and data are the libraries' own.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Glib,
    Gobject,
    Gio,
}

/// The start and the end of each. Only a `dlopen` that fails unloads one, before any of it has run.
static ADDRESSES: [[AtomicUsize; 2]; 3] = [const { [const { AtomicUsize::new(0) }; 2] }; 3];

impl Part {
    pub fn set(self, addresses: Range<usize>) {
        let [start, end] = &ADDRESSES[self as usize];
        end.store(0, Relaxed);
        start.store(addresses.start, Relaxed);
        end.store(addresses.end, Relaxed);
    }

    pub fn at(address: usize) -> Option<Self> {
        let holds = |part: &Self| {
            let [start, end] = &ADDRESSES[*part as usize];
            (start.load(Relaxed)..end.load(Relaxed)).contains(&address)
        };
        [Self::Glib, Self::Gobject, Self::Gio]
            .into_iter()
            .find(holds)
    }
}
