//! Describe an API, and get a minimal concurrent counterexample.
//!
//! ```
//! use std::collections::HashMap;
//! use std::sync::Mutex;
//!
//! racewatch::lin(|| Mutex::new(HashMap::new()))
//!     .op("insert", (0..4u8, 0..9u32), |map, (k, v)| map.lock().unwrap().insert(k, v))
//!     .op("remove", 0..4u8, |map, k| map.lock().unwrap().remove(&k))
//!     .op0("len", |map| map.lock().unwrap().len())
//! #   .cases(5).tries(5)
//!     .check();
//! ```
//!
//! That generates *cases*: a sequential prefix of commands, parallel branches, and a sequential
//! suffix. The results must be those of some sequential order. A case that fails is shrunk, drawn,
//! and saved to be tried first next time.
//!
//! | entry | use |
//! |---|---|
//! | [`lin`] | The implementation, replayed on one thread, says which results are right. |
//! | [`stm`] | A model says so. Commands may depend on its state, and on earlier results. |
//! | [`explore`] | You write the threads. |
//! | [`model`] | The same, and every schedule must be covered. |
//! | [`explore_async`] | You write the [tasks](task). |
//! | [`annotate`] | Tells the detector what it cannot see. |
//!
//! Under `cargo racewatch test` each case runs under searched schedules, with stale reads, and a
//! data race or a deadlock fails it too. Under `cargo test` it is repeated on real threads.

pub mod annotate;
mod campaign;
mod case;
mod check;
mod coverage;
mod draw;
mod explore;
mod failure;
mod invocation;
mod panics;
mod random;
mod regressions;
mod run;
mod runtime;
mod search;
pub mod spec;
mod subject;
mod summary;
pub mod task;
mod var;

pub use check::Consistency;
pub use coverage::Coverage;
pub use explore::{Explored, Explorer, explore, model};
pub use failure::{Failure, FailureKind};
/// The version of proptest whose strategies make the arguments.
pub use proptest;
pub use runtime::Mode;
pub use spec::{Spec, lin, stm};
pub use summary::Summary;
pub use task::explore_async;
pub use var::Var;

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Tutorial;
