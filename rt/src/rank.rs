//! The order in which our spin locks are taken.
//!
//! A thread may wait for a lock only if all that it holds stand higher in the table. Debug builds,
//! and those with the feature `check-ranks`, panic otherwise. `try_lock` waits for nothing, and is
//! free of the rule.

use std::cell::Cell;

/// A row of the table.
pub trait Rank {
    #[doc(hidden)]
    const ROW: usize;
}

macro_rules! ranks {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        enum Row { $($name,)* }
        const NAMES: &[&str] = &[$(stringify!($name),)*];
        $(
            $(#[$doc])*
            pub struct $name;

            impl Rank for $name {
                const ROW: usize = Row::$name as usize;
            }
        )*
    };
}

ranks! {
    /// The list of a process's searches.
    Worlds,
    /// The state of one search.
    World,
    /// A record of a library's model that leads to others, such as a task or a ring.
    Library,
    /// Any record above the detector, such as the channels or a barrier. No two of them nest.
    Table,
    /// A page of shadow memory.
    Page,
    /// A hot atomic or lock.
    Hot,
    /// What an atomic operation takes if the machine cannot do it in one step.
    Operation,
    /// The older reads of a plane.
    Reader,
    /// The fill of a chunk.
    Chunk,
    /// The list of regions.
    Regions,
    /// The hot records that no page has.
    Pool,
    /// The epochs that lay inside private calls.
    Private,
    /// The search for cycles among the program's locks.
    Cycles,
    /// The dependencies that ask for one of the program's locks.
    Wanted,
    /// The records of all threads.
    Registry,
    /// The threads that the aliases stand for.
    Aliases,
    /// One thread's history.
    Ring,
    /// One thread's trail.
    Trail,
    /// The stacks that are kept for ever.
    Depot,
    /// The bytes whose races are not reported.
    Benign,
    /// The allocator.
    Heap,
}

const IS_CHECKED: bool = cfg!(any(debug_assertions, feature = "check-ranks"));

thread_local! {
    /// How many locks of each rank the thread holds.
    static HELD: [Cell<u16>; NAMES.len()] = const { [const { Cell::new(0) }; NAMES.len()] };
}

/// Comes before a wait for a lock.
#[inline(always)]
pub(crate) fn check<R: Rank>() {
    if IS_CHECKED {
        check_row(R::ROW);
    }
}

fn check_row(wanted: usize) {
    let lowest = HELD.with(|held| held.iter().rposition(|count| count.get() > 0));
    if let Some(held) = lowest.filter(|&held| held >= wanted) {
        let (wanted, held) = (NAMES[wanted], NAMES[held]);
        panic!("a lock of rank {wanted} is taken under one of rank {held}");
    }
}

/// Counts a lock that is taken, or with -1 one that is given up.
#[inline(always)]
pub(crate) fn count<R: Rank>(change: i16) {
    if IS_CHECKED {
        HELD.with(|held| held[R::ROW].set(held[R::ROW].get().wrapping_add_signed(change)));
    }
}

#[cfg(all(test, any(debug_assertions, feature = "check-ranks")))]
mod tests {
    use super::*;
    use crate::SpinLock;

    fn lock<R: Rank>() -> SpinLock<(), R> {
        SpinLock::new(())
    }

    #[test]
    fn only_a_wait_under_a_held_lock_is_bound() {
        let (page, other, hot) = (lock::<Page>(), lock::<Page>(), lock::<Hot>());
        drop(hot.lock());
        let (_page, _hot) = (page.lock(), hot.lock());
        assert!(other.try_lock().is_some());
    }

    #[test]
    #[should_panic(expected = "a lock of rank Page is taken under one of rank Hot")]
    fn a_wait_against_the_order_panics() {
        let (page, hot) = (lock::<Page>(), lock::<Hot>());
        let _guards = (hot.try_lock(), page.lock());
    }

    #[test]
    #[should_panic(expected = "a lock of rank Page is taken under one of rank Page")]
    fn a_wait_within_one_rank_panics() {
        let (page, other) = (lock::<Page>(), lock::<Page>());
        let _guards = (page.lock(), other.lock());
    }
}
