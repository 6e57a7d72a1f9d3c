//! Who runs next, and which store a load reads.
//!
//! A [`Search`] hands out [`Token`]s, each of which names one schedule. A [`Run`] makes the choices
//! of that schedule, and leaves a [`Trace`], from which the search learns. [`Memory`] offers it the
//! stores that the memory model allows. For real programs a [`Scheduler`] adds waits, virtual time and
//! fairness, and a [`Dispatcher`] what lies outside. The [`driver`] is the loop around them all.
//! Nothing here is global, and nothing starts a thread.
//!
//! ```
//! use racewatch_sched::{Candidate, Operation, Run, Search};
//!
//! let mut search = Search::exhaustive();
//! let mut orders = Vec::new();
//! while let Some(token) = search.next_token() {
//!     let mut run = Run::new(&token);
//!     let next = Operation::Write(0x1000);
//!     let mut waiting = vec![Candidate { thread: 0, next }, Candidate { thread: 1, next }];
//!     let mut order = Vec::new();
//!     while !waiting.is_empty() {
//!         let thread = run.next_thread(&waiting);
//!         waiting.retain(|candidate| candidate.thread != thread);
//!         order.push(thread);
//!     }
//!     orders.push(order);
//!     search.learn(&run.finish());
//! }
//! assert_eq!(orders, [[0, 1], [1, 0]]);
//! assert!(search.is_complete());
//! ```

#![forbid(unsafe_code)]

mod choice;
mod dispatch;
pub mod driver;
mod exhaustive;
pub mod journal;
mod memory;
mod random;
mod reduction;
mod run;
mod scheduler;
mod search;
mod simplify;
pub mod snapshot;
mod strategy;
mod tasks;
mod time;
mod token;
mod trace;
mod wait;

pub use choice::{Candidate, Choice, Deviation, Operation, Place, ThreadIndex};
pub use dispatch::{Activity, Dispatcher, Extent, Kernel, Next};
pub use memory::{Access, Action, Cell, Manner, Memory, Performed};
pub use random::Random;
pub use reduction::footprint::Use;
pub use run::Run;
pub use scheduler::{HoldUp, STEP_LIMIT, Scheduler};
pub use search::{Method, Search};
pub use simplify::simplify;
pub use tasks::{Answer, Offer, TaskIndex, Tasks, root_of};
pub use time::{Clock, LONGEST_WAIT, MILLISECOND, Reading, SECOND, Time};
pub use token::{EARLY_TIMEOUTS, Rules, Token, TokenError};
pub use trace::{Coverage, Entry, Trace};
pub use wait::{Barriers, Wait, Woken};
