//! The libc functions that are too frequent or too special for the table in `calls`, a file for each
//! family.

#[macro_use]
pub mod variadic;

pub mod assembly;
mod atomic_wait;
pub mod cancel;
pub mod channel;
pub mod clock;
mod cxx_barrier;
mod cycles;
mod exception;
mod exec;
mod exit;
pub mod fork;
pub mod format;
mod forward;
mod freed_mappings;
mod guard;
mod interrupt;
mod jump;
pub mod kernel_thread;
mod libatomic;
pub mod loader;
mod lock;
pub mod malloc;
pub mod malloc_hooks;
mod memory;
pub mod mmap;
pub mod notify;
mod once;
mod operator;
pub mod ranges;
pub mod signal;
pub mod state;
pub mod stdio;
mod string;
pub mod thread;
mod thread_memory;
pub mod ucontext;
mod wait;

/// Finds the functions that ours hide. There is one thread yet.
pub fn start() {
    crate::sys::plain::resolve();
    crate::sys::code::start();
    malloc::start();
    malloc::keep_large_blocks_in_heap();
    loader::start();
    once::start();
    operator::start();
    crate::sys::symbol::look_up_all();
    malloc_hooks::start();
}
