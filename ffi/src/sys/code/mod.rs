//! Changes to the machine code of a loaded module: hooks at the entries of its functions, and
//! probes around single instructions.
//!
//! Unlike a symbol of ours, a hook also sees a library's calls of itself and works in a static
//! link. A program that does not load the library has no trace of it.

mod image;
mod patch;
#[macro_use]
mod probe;
mod slot;
mod stubs;

pub use image::{Function, Image};
pub use patch::Patch;
pub use probe::{Flags, Frame, HAS_XSAVE, Note, Observer, Registers, start};
pub use slot::hook_virtual;

/// The function that a hook stands in front of. It travels in `xmm1`, after the hook's
/// [`Caller`](super::symbol::Caller).
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Real(f64);

impl Real {
    pub fn address(self) -> usize {
        self.0.to_bits() as usize
    }
}
