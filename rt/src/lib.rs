//! The happens-before race detector.
//!
//! A [`Detector`] holds what the threads of one program share. Each [`Thread`] is told of its
//! accesses and synchronisation, and answers with races. Addresses are only numbers here: the
//! detector never touches the program's memory.
//!
//! Happens-before is that of C++20. The algorithm is FastTrack's (Flanagan and Freund, 2009), with
//! these departures: accesses are exact to the byte, atomic accesses are checked against plain
//! ones, and unordered readers record into memory of their own.
//!
//! Running out of memory or of epochs panics with a message for the user.

mod allowance;
mod barrier;
mod benign;
mod cell;
mod channel;
mod clock;
mod depot;
mod detector;
mod epoch;
mod finding;
pub mod hint;
mod history;
mod kernel;
mod label;
mod lock;
mod part;
pub mod prefetch;
pub mod rank;
mod registry;
mod screen;
mod shadow;
mod site;
mod spin;
mod thread;
mod trail;
mod zeroed;

pub use barrier::{Barrier, Round, arrive_in_phase};
pub use channel::{Act, Channels, File, Inode, Kernel, Name, Protocol, Side};
pub use clock::Release;
pub use detector::{Config, Detector};
pub use label::{MaybeSlot, NoSlot, SiteSlot};
pub use lock::LockTraits;
pub use part::{ignored::Ignore, stack::SavedStack, synchronize::Effect};
pub use screen::{Screen, Screened};
pub use shadow::{Map, Spot};
pub use spin::{Backoff, SpinGuard, SpinLock};
pub use thread::{FreedBlock, Leave, Moment, Origin, Regions, Size, Thread, Vptr, WholeWord};
pub use trail::Transfer;
