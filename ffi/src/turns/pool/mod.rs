//! Runs the threads of a closure's schedule on one kernel thread, and uses them again in the next.
//!
//! A pooled thread is a real one, with glibc's record, stack and thread-locals. Its own kernel thread
//! sleeps, while its code runs as a *rider* on the *carrier*: the kernel thread of the search. So
//! passing the turn is a switch of registers, and to start a thread is to renew its thread-locals.
//!
//! A rider can *go home* at any time: its own kernel thread resumes it, and from then on it is an
//! ordinary thread, which waits on its seat and really ends. That is the answer to all that one
//! kernel thread cannot do. A rider goes home
//!
//! - before a call that concerns its kernel thread, with all others ([`scatter`]);
//! - when it must wait and has no rider to pass the turn to, or gets the turn from one at home;
//! - when it outlives its schedule;
//! - when it has not run for a while, since the carrier may be blocked. An idle one then ends.

mod carrier;
mod life;
mod rider;
mod roll;

pub use carrier::{carry, is_riding, pass_to};
pub use life::{go_home, hire, is_ending, own_id, own_stack, park, rename, scatter};
pub use rider::Rider;
pub use roll::{Routine, collect, detach, dismiss, forget_in_child};
