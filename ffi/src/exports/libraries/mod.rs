//! What the libraries that nobody rebuilds promise, a file for each. `docs/libraries.md` lists them.

#[macro_use]
pub mod rebind;

mod async_io;
pub mod atomics;
mod cookie_streams;
mod deep_binding;
mod errand;
pub mod io_uring;
mod liburing;
pub mod membarrier;
pub mod message_queues;
pub mod openmp;
pub mod semaphore_sets;
pub mod shared_memory;
pub mod signal_waits;
