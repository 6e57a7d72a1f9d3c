//! What the libraries that nobody rebuilds promise, a file for each. `docs/libraries.md` lists them.

#[macro_use]
mod hook;
#[macro_use]
mod model;
#[macro_use]
pub mod rebind;

mod allocator;
mod async_io;
pub mod atomics;
mod boost;
mod cookie_streams;
mod cxx;
mod deep_binding;
mod errand;
mod glib;
pub mod io_uring;
mod jemalloc;
mod libcxx;
mod libstdcxx;
mod liburing;
mod locked;
pub mod membarrier;
pub mod message_queues;
pub mod openmp;
pub mod patched;
pub mod semaphore_sets;
pub mod shared_memory;
pub mod signal_waits;
pub mod statics;
mod tbb;
