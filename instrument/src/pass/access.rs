//! What an instruction does to memory.

use std::iter;

use super::vector;
use crate::llvm::{Location, Module, Opcode, Value};

/// The metadata of an instruction whose plain accesses get no check.
pub const UNCHECKED: &str = "nosanitize";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Read,
    /// Orders above a read, since whatever races with a read races with a write.
    Write,
}

impl Kind {
    pub fn choose<T>(self, read: T, write: T) -> T {
        match self {
            Self::Read => read,
            Self::Write => write,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Size<'c> {
    Fixed(u64),
    Variable(Value<'c>),
    /// The result of the instruction, which is `strlen`, and the NUL.
    Terminated,
}

/// A plain access to a range of bytes.
#[derive(Clone, Copy)]
pub struct Access<'c> {
    pub instruction: Value<'c>,
    pub kind: Kind,
    pub address: Value<'c>,
    pub size: Size<'c>,
    pub alignment: u64,
}

/// What an instruction does besides its plain accesses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    /// It accesses some lanes of a vector.
    Masked,
    /// It is an atomic operation, or a fence between threads.
    Atomic,
    /// It calls code that may do anything.
    Call,
    /// It is inline assembly or a signal fence: it may synchronise, but calls nothing.
    Opaque,
}

/// A function of which we know all that it does to memory. Each takes its pointers first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Routine {
    Copy,
    Fill,
    Compare,
    Length,
}

impl Routine {
    pub fn called_by(call: Value<'_>) -> Option<Self> {
        let name = call.callee_name();
        let name = match name.strip_prefix("llvm.") {
            Some(rest) if rest.contains(".element.") || rest.contains(".pattern") => return None,
            Some(rest) => rest.split('.').next()?,
            None => name,
        };
        let routine = match name {
            "memcpy" | "memmove" => Self::Copy,
            "memset" => Self::Fill,
            "memcmp" | "bcmp" => Self::Compare,
            "strlen" => Self::Length,
            _ => return None,
        };
        // A program is free to declare these names with other types.
        let fits = match (routine, call.argument_count()) {
            (Self::Length, 1) => {
                call.opcode() == Opcode::Call && !call.is_must_tail() && call.ty().bits().is_some()
            }
            (Self::Length, _) => false,
            (_, count) => count >= 3 && call.operand(2).ty().bits().is_some(),
        };
        fits.then_some(routine)
    }

    fn pointers(self) -> &'static [(usize, Kind)] {
        match self {
            Self::Copy => &[(1, Kind::Read), (0, Kind::Write)],
            Self::Fill => &[(0, Kind::Write)],
            Self::Compare => &[(0, Kind::Read), (1, Kind::Read)],
            Self::Length => &[(0, Kind::Read)],
        }
    }
}

/// Gives each plain access of `instruction` to `found`, and returns what else it does.
pub fn classify<'c>(
    module: &Module<'c>,
    instruction: Value<'c>,
    mut found: impl FnMut(Access<'c>),
) -> Effect {
    let mut access = |kind, operand, size, alignment| {
        if !instruction.has_metadata(UNCHECKED) {
            found(Access {
                instruction,
                kind,
                address: instruction.operand(operand),
                size,
                alignment,
            })
        }
    };
    let size_of = |ty| Size::Fixed(module.store_size(ty));
    match instruction.opcode() {
        Opcode::Load | Opcode::Store if instruction.is_atomic() => Effect::Atomic,
        Opcode::CompareExchange | Opcode::ReadModifyWrite => Effect::Atomic,
        // To a search, a `SeqCst` one may be half of a fence for x86.
        Opcode::Fence if instruction.is_single_thread() && instruction.ordering() != "seq_cst" => {
            Effect::Opaque
        }
        Opcode::Fence => Effect::Atomic,
        // The memory never changes; rustc says so of vtables.
        Opcode::Load if instruction.has_metadata("invariant.load") => Effect::None,
        Opcode::Load => {
            access(
                Kind::Read,
                0,
                size_of(instruction.ty()),
                instruction.alignment(),
            );
            Effect::None
        }
        Opcode::Store => {
            let size = size_of(instruction.operand(0).ty());
            access(Kind::Write, 1, size, instruction.alignment());
            Effect::None
        }
        Opcode::Call | Opcode::Invoke => {
            let alignment = |index| instruction.argument_alignment(index).unwrap_or(1);
            if let Some(routine) = Routine::called_by(instruction) {
                let size = match routine {
                    Routine::Length => Size::Terminated,
                    _ => length(instruction.operand(2)),
                };
                for &(index, kind) in routine.pointers() {
                    access(kind, index, size, alignment(index));
                }
                return Effect::None;
            }
            if let Some((kind, size)) = vector::whole_access(module, instruction) {
                access(kind, 0, Size::Fixed(size), 1);
                return Effect::None;
            }
            for index in 0..instruction.argument_count() {
                if let Some(ty) = instruction.copied_argument(index) {
                    access(Kind::Read, index, size_of(ty), 1);
                }
            }
            if instruction.callee().as_assembly().is_some() {
                Effect::Opaque
            } else if vector::is_masked(instruction) && !instruction.has_metadata(UNCHECKED) {
                Effect::Masked
            } else if instruction.callee_name().starts_with("llvm.") {
                Effect::None
            } else {
                Effect::Call
            }
        }
        _ => Effect::None,
    }
}

fn length(value: Value<'_>) -> Size<'_> {
    match value.as_integer().and_then(|bytes| bytes.try_into().ok()) {
        Some(bytes) => Size::Fixed(bytes),
        None => Size::Variable(value),
    }
}

/// The place in the source that a report should give for `instruction`.
///
/// The optimiser takes the line from a load that it hoists, but the load's users keep theirs.
pub fn location(instruction: Value<'_>) -> Option<Location<'_>> {
    let own = instruction.location();
    own.into_iter()
        .chain(instruction.users().filter_map(Value::location))
        .find(|location| location.has_line())
        .or(own)
        .or_else(|| iter::successors(instruction.next(), |i| i.next()).find_map(Value::location))
}
