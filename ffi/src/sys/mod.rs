//! The machine: raw system calls, the real libc functions, our heap, and glibc's layouts. It knows
//! nothing of races.

#[macro_use]
pub mod symbol;

pub mod barrier;
pub mod blocked;
pub mod blocks;
#[macro_use]
pub mod code;
pub mod descriptor;
pub mod environment;
pub mod errno;
pub mod failure;
pub mod given;
pub mod glibc;
pub mod heap;
pub mod host;
pub mod imports;
pub mod kernel;
pub mod memory;
pub mod module;
pub mod overrides;
pub mod plain;
pub mod scope;
pub mod signal;
pub mod signal_stack;
pub mod stack;
pub mod switch;
pub mod task;
pub mod thread_locals;
pub mod unwinder;
pub mod waker;
