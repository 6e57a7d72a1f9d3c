//! Why the accesses of a race are unordered.

use racewatch_abi::atomic::Order;
use racewatch_events::AtomicKind;
use serde::{Deserialize, Serialize};

use super::Finding;
use crate::frame::Frame;
use crate::ordering::Edit;
use crate::search::Remedy;

/// What the atomic operations around a race tell. Pairs are of the current access and the earlier.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    /// The read and the write through which the one thread saw the other's work.
    pub handover: Option<[Half; 2]>,
    /// The Rust locks that each thread is known to have held.
    pub guards: [Vec<Guard>; 2],
    /// The earlier access is a free that does not happen before the current one.
    pub free_is_unordered: bool,
    /// A run with `explain_all` may tell more.
    pub trail_ended: bool,
}

/// One of the two atomic operations that should have made an edge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Half {
    /// What it did.
    pub kind: AtomicKind,
    /// With which order.
    #[serde(with = "OrderName")]
    pub order: Order,
    /// Neither that order nor a fence does this side's part.
    pub too_weak: bool,
    /// Its innermost frame outside std.
    pub site: Frame,
    /// The function of std that made it, if that is no mere atomic operation.
    pub within: Option<String>,
    /// What would make it strong enough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
}

impl Half {
    /// The order that it must have to do its `part` as well.
    pub(crate) fn needed(&self, part: Order) -> Order {
        match self.order {
            Order::Relaxed => part,
            _ => Order::AcqRel,
        }
    }
}

impl Finding {
    /// What replays have shown to mend its schedule. Each is enough by itself.
    pub fn remedies(&self) -> &[Remedy] {
        self.schedule.as_ref().map_or(&[], |it| &it.remedies)
    }

    /// The changes to the source that mend it together.
    pub fn edits(&self) -> Vec<&Edit> {
        let halves = self.race().filter(|race| !race.is_use_after_free());
        let halves = halves
            .iter()
            .flat_map(|race| race.cause.handover.iter().flatten());
        match self.remedies() {
            [] => halves.rev().filter_map(|it| it.edit.as_ref()).collect(),
            [first, ..] => first.iter().filter_map(|it| it.edit.as_ref()).collect(),
        }
    }
}

/// A Rust lock that a thread holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    /// `Mutex` or `RwLock`.
    pub kind: String,
    /// False for a read lock.
    pub exclusive: bool,
    /// Where it was taken.
    pub site: Frame,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Order", rename_all = "snake_case")]
pub(crate) enum OrderName {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}
