//! The racewatch runtime as programs see it: entry points and libc interceptors.
//!
//! This crate owns the process's one detector. Its rules:
//!
//! - Everything that allocates or locks runs inside [`runtime::context::with_thread`] or
//!   [`runtime::context::with_runtime`]. Those keep out re-entry, from our own calls of libc and from signal
//!   handlers, and hold off `fork`.
//! - A libc function that may block is called outside them.
//! - `errno` stays as the program or the real function left it.
//! - A panic is our own failure, and ends the process with status 70.

#[macro_use]
mod sys;
#[macro_use]
mod exports;

mod findings;
mod runtime;
mod turns;
