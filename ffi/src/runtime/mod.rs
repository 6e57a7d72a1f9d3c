//! The process's one detector, and a thread's way in and out of it.

pub mod context;
pub mod gate;
pub mod location;
pub mod process;
pub mod settings;
pub mod signal;
