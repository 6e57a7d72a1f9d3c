//! Makes real threads follow `racewatch_sched`, one at a time.
//!
//! The threads that take turns are the *members* of a *world*: all threads of the process, or those
//! of one closure. A member takes a *step* before each thing that another could notice, and may lose
//! its turn there. What would block is tried without blocking, and waited for in the world.
//!
//! From the bottom: a thread is parked on its [`seat`]; a [`world`] guards the [`state`] that its
//! members share; [`handover`] passes the turn as the dispatcher says; [`mod@member`] and [`step`]
//! are the calling thread's side of that. The public modules put libc's calls in terms of steps.
//!
//! A closure's threads come from a [`pool`], and a process starts from a [`snapshot`].
//!
//! Each hook costs one branch while there is no world. It returns `None`, or does nothing, for a
//! thread that is no member, which then does what it would without a search.

pub mod atomic;
pub mod closure;
pub mod futex;
mod handover;
mod indivisible;
pub mod io;
mod member;
mod outsiders;
mod places;
pub mod pool;
pub mod process;
pub mod racing;
pub mod remedy;
pub mod roles;
mod searcher;
mod seat;
pub mod signal;
pub mod snapshot;
mod spin;
mod state;
mod step;
mod story;
pub mod substitute;
pub mod sync;
pub mod tasks;
pub mod thread;
pub mod time;
pub mod timers;
mod world;
mod writes;

pub use atomic::{allocated, freed, reused, reused_as_stack};
pub use closure::take_reports;
use member::member;
pub use member::set_stepless;
pub use time::Limit;
pub use world::is_on;
