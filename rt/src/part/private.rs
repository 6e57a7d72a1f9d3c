//! The calls in which a library synchronises for its own sake: [`PrivateCall`].
//!
//! What such a call acquires is only *lent* to the thread. It orders the accesses inside the call
//! after those inside earlier calls, and is gone when the call ends. It never enters the thread's
//! clock, whose shortcuts count on nothing being unlearnt.

use std::ops::Range;

use racewatch_abi::entry::PrivateCall;
use rustc_hash::FxHashMap;

use crate::clock::Release;
use crate::epoch::{Epoch, Epochs};
use crate::rank;
use crate::spin::SpinLock;

pub(crate) struct Call {
    pub(crate) kind: PrivateCall,
    /// Where its locks lie.
    pub(crate) locks: Range<usize>,
    /// Its locals lie below this address.
    pub(crate) frame: usize,
    /// The position in the history at which it began.
    pub(crate) position: usize,
}

#[derive(Default)]
pub(crate) struct PrivateCalls {
    /// Outermost first.
    pub(crate) open: Vec<Call>,
    pub(crate) lent: Release,
    /// The first epoch inside the calls that other threads have not been told of.
    pub(crate) untold: Epoch,
}

impl PrivateCalls {
    pub(crate) fn has(&self, kind: PrivateCall) -> bool {
        self.open.iter().any(|call| call.kind == kind)
    }

    /// Whether some call needs what is lent, and so epochs of its own.
    pub(crate) fn borrows(&self) -> bool {
        self.open
            .iter()
            .any(|call| call.kind != PrivateCall::Shared)
    }

    /// The kind of the innermost call to whose locks `address` belongs.
    pub(crate) fn owner_of(&self, address: usize) -> Option<PrivateCall> {
        let call = self.open.iter().rfind(|it| it.locks.contains(&address));
        call.map(|call| call.kind)
    }

    /// Whether what is lent orders an access in `epoch` before the thread's next one.
    #[cold]
    pub(crate) fn excuse(&self, epochs: &Epochs, epoch: Epoch) -> bool {
        let epoch = epochs.original(epoch);
        epoch <= self.lent.clock.get(epochs.alias(epoch))
            && (self.has(PrivateCall::Disposal) || epochs.private.contains(epoch))
    }
}

/// A bit for each epoch that lay inside a private call.
#[derive(Default)]
pub(crate) struct PrivateEpochs(SpinLock<FxHashMap<u32, u64>, rank::Private>);

impl PrivateEpochs {
    /// Adds the epochs of one alias, from `first` to `last`.
    pub(crate) fn add(&self, epochs: &Epochs, first: Epoch, last: Epoch) {
        let (mut bits, mut epoch) = (self.0.lock(), first);
        while epoch <= last {
            match epochs.alias(epoch) == epochs.alias(last) {
                true => *bits.entry(epoch.0 / 64).or_default() |= 1 << (epoch.0 % 64),
                false => epoch = epoch.last_of_block(),
            }
            epoch.0 += 1;
        }
    }

    pub(crate) fn retain(&self, keeps: impl Fn(Epoch) -> bool) {
        self.0.lock().retain(|&index, _| keeps(Epoch(index * 64)));
    }

    fn contains(&self, epoch: Epoch) -> bool {
        let bits = self.0.lock().get(&(epoch.0 / 64)).copied();
        bits.is_some_and(|bits| bits >> (epoch.0 % 64) & 1 != 0)
    }
}
