//! The machine: raw system calls, the real libc functions, our heap, and glibc's layouts. It knows
//! nothing of races.

#[macro_use]
pub mod symbol;

#[allow(dead_code)]
pub mod given;
mod heap;
pub mod kernel;
pub mod module;
#[macro_use]
pub mod overrides;
pub mod plain;
