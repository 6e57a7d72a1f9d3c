//! A thin wrapper around the C API of a libLLVM that is loaded at run time.
//!
//! Handles borrow the [`Context`] that owns them, and methods check the kind of a value before
//! LLVM casts it. Two things are left to the caller, as they are in C++: not to use a value after
//! it, or its module, has been deleted, and to build well-typed instructions.

mod api;
mod builder;
mod function;
mod global;
mod machine;
mod module;
mod numbers;
mod options;
mod scope;
mod types;
mod value;

pub use api::{Llvm, TooOld};
pub use builder::{Binary, Builder, Cast, Predicate};
pub use function::Block;
pub use machine::{Level, Machine};
pub use module::{Context, Module};
pub use scope::Scope;
pub use types::Type;
pub use value::{Location, Opcode, Value};
