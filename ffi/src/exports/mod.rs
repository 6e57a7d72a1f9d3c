//! Every symbol that a program sees. They translate, and decide nothing.

pub mod atomic;
pub mod entry;
mod global_allocator;
pub mod intercept;
pub mod tsan;
