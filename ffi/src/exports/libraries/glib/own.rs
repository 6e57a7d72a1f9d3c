//! Which code and data are the libraries' own.

use std::ops::Range;
use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Glib,
    Gobject,
    Gio,
}

/// None of them is ever unloaded.
static ADDRESSES: [OnceLock<Range<usize>>; 3] = [const { OnceLock::new() }; 3];

impl Part {
    pub fn set(self, addresses: Range<usize>) {
        ADDRESSES[self as usize].get_or_init(|| addresses);
    }

    pub fn at(address: usize) -> Option<Self> {
        let holds = |part: &Self| {
            ADDRESSES[*part as usize]
                .get()
                .is_some_and(|it| it.contains(&address))
        };
        [Self::Glib, Self::Gobject, Self::Gio]
            .into_iter()
            .find(holds)
    }
}
