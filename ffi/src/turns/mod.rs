//! Runs threads one at a time, in the order that a schedule search chooses.
//!
//! The threads that take turns are the *members* of a [`World`]: all threads of the process, or
//! those of one closure. A member takes a *step* before each thing that another could notice, and
//! may lose its turn there. What would block is tried without blocking, and waited for in the world.
//!
//! Each hook costs one branch while there is no world. It returns `None`, or does nothing, for a
//! thread that is no member, which then does what it would without a search.

pub mod atomic;
mod closure;
mod futex;
mod idle;
pub mod io;
mod member;
pub mod process;
pub mod signal;
mod spin;
mod story;
pub mod sync;
pub mod thread;
mod time;
mod world;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use closure::take_reports;
use member::Member;
pub use story::crashed;
pub use time::Limit;

/// How many worlds there are.
static WORLDS: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub fn is_on() -> bool {
    WORLDS.load(Relaxed) != 0
}

/// The calling thread, if it is a member that may take a step.
#[inline(always)]
fn member() -> Option<Member> {
    is_on().then(Member::current)?
}

/// Memory begins a new life, and its atomics have no older stores.
#[inline(always)]
pub fn reused(range: Range<usize>) {
    if let Some(member) = member() {
        member.with(|state, _| state.memory.forget(range));
    }
}

/// The same for the stack of a thread that is starting, and so is busy.
pub fn reused_as_stack(range: Range<usize>) {
    if let Some(member) = Member::even_if_busy() {
        member.world().lock().memory.forget(range);
    }
}
