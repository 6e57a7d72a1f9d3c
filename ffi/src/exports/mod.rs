//! Every symbol that a program sees. They translate, and decide nothing.

#[macro_use]
mod define;

pub mod atomic;
mod calls;
mod detour;
pub mod entry;
mod global_allocator;
mod harness;
pub mod intercept;
mod libraries;
mod of_std;
mod reorder;
mod sanitizer;
mod start;
mod tasks;
pub mod tsan;
