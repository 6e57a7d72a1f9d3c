//! ThreadSanitizer's interface: what gcc, clang and rustc emit, and what programs call by hand.

mod access;
mod annotate;
pub mod atomic;
pub mod external;
pub mod fiber;
mod heap;
mod mutex;
mod testing;
