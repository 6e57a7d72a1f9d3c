//! Why the accesses of a race are unordered.

use racewatch_abi::atomic::Order;
use racewatch_events::AtomicKind;
use serde::{Deserialize, Serialize};

use crate::frame::Frame;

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
enum OrderName {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}
