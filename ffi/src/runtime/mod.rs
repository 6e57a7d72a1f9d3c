//! The process's one detector, and a thread's way in and out of it.

pub mod context;
pub mod deferred;
pub mod fatal;
pub mod gate;
pub mod handler;
pub mod location;
pub mod marks;
pub mod process;
pub mod renewals;
pub mod run;
pub mod settings;
pub mod signal;
