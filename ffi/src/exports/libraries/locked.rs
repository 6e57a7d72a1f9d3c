//! The edges of a library's own atomics, told from their instructions.
//!
//! On x86 a read-modify-write shows by its `lock`, but not which order its author asked for. An
//! acquire load and a release store look like any other, so a model must say where they are.

use std::ops::Range;

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::hook::{acquire, acquire_word, release_word};
use crate::sys::code::{Flags, Note, Observer, Registers};
use crate::sys::given::Given;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It adds to a count of references, which is `last` when none is left. To take a reference
    /// orders nothing. To drop one releases, and to drop the last acquires.
    Count {
        last: i64,
    },
    /// A load of such a count, which acquires if there is no other owner: the count is `sole`.
    Check {
        sole: i64,
    },
    /// To add one takes a reference or a lock, and acquires. To take one away releases, and acquires
    /// if the count ends. Any other change does both.
    CompareExchange,
    /// The same for a count that has flags in its word. Only its end acquires the word. Every change
    /// acquires the next word, where the object has been published.
    FlaggedCount,
    Both,
    Acquire,
    Release,
}

pub fn is_locked(instruction: &Instruction) -> bool {
    instruction.has_lock_prefix() || instruction.mnemonic() == Mnemonic::Xchg
}

pub fn is_load(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Movzx)
        && instruction.op1_kind() == OpKind::Memory
}

pub fn is_store(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Mov && instruction.op0_kind() == OpKind::Memory
}

/// Whether it loads `size` bytes that lie `offset` bytes from a pointer.
pub fn loads_field(instruction: &Instruction, offset: i64, size: usize) -> bool {
    instruction.memory_displacement64() as i64 == offset
        && is_load(instruction)
        && instruction.memory_index() == Register::None
        && instruction.memory_size().size() == size
}

/// What a locked instruction does in a library whose counts end at 0.
pub fn usual_role(instruction: &Instruction) -> Option<Role> {
    use Mnemonic::{Add, Cmpxchg, Dec, Inc, Sub, Xadd};
    is_locked(instruction).then(|| match instruction.mnemonic() {
        Add | Sub | Inc | Dec | Xadd => Role::Count { last: 0 },
        Cmpxchg => Role::CompareExchange,
        _ => Role::Both,
    })
}

/// A count may share its word with flags. That of GLib's closures has only these bits.
const SMALLEST_COUNT: u64 = 0x7fff;

struct Site {
    instruction: Instruction,
    role: Role,
    private: Range<usize>,
}

/// None if the instruction never makes an edge.
pub fn observer(
    instruction: &Instruction,
    role: Role,
    private: &Range<usize>,
) -> Option<&'static dyn Observer> {
    let (instruction, private) = (*instruction, private.clone());
    let site = Site {
        instruction,
        role,
        private,
    };
    let only_adds =
        matches!(role, Role::Count { .. }) && site.addend(None).is_some_and(|it| it >= 0);
    let is_private = instruction.is_ip_rel_memory_operand()
        && site
            .private
            .contains(&(instruction.ip_rel_memory_address() as usize));
    (!only_adds && !is_private).then(|| Box::leak(Box::new(site)) as &dyn Observer)
}

impl Site {
    fn size(&self) -> usize {
        self.instruction.memory_size().size()
    }

    /// The value that the low bytes of `bits` have in the instruction's memory.
    fn signed(&self, bits: u64) -> i64 {
        let spare = 64 - 8 * self.size().min(8);
        (bits << spare) as i64 >> spare
    }

    /// What it adds to its memory, if that can be told.
    fn addend(&self, registers: Option<&Registers>) -> Option<i64> {
        let instruction = &self.instruction;
        let operand = || match instruction.op1_kind() {
            OpKind::Register => Some(registers?.get(instruction.op1_register())),
            _ => instruction.try_immediate(1).ok(),
        };
        Some(self.signed(match instruction.mnemonic() {
            Mnemonic::Inc => 1,
            Mnemonic::Dec => u64::MAX,
            Mnemonic::Sub => operand()?.wrapping_neg(),
            Mnemonic::Cmpxchg => operand()?.wrapping_sub(registers?.get(Register::RAX)),
            _ => operand()?,
        }))
    }
}

impl Observer for Site {
    /// The note is the address, and whether the instruction may acquire.
    fn before(&self, registers: &Registers) -> Note {
        let address = registers.address(&self.instruction);
        let addend = || self.addend(Some(registers));
        let (releases, acquires) = match self.role {
            _ if self.private.contains(&address) => (false, false),
            Role::Count { .. } => [addend().is_some_and(i64::is_negative); 2].into(),
            Role::CompareExchange => {
                let new = registers.get(self.instruction.op1_register());
                (
                    addend() != Some(1),
                    addend() != Some(-1) || new & SMALLEST_COUNT == 0,
                )
            }
            Role::FlaggedCount => {
                acquire(address + size_of::<usize>());
                let new = registers.get(self.instruction.op1_register());
                let drops = addend() == Some(-1);
                (drops, drops && new & SMALLEST_COUNT == 0)
            }
            Role::Both => (true, true),
            Role::Check { .. } | Role::Acquire => (false, true),
            Role::Release => (true, false),
        };
        if releases {
            release_word(address, self.size(), self.instruction.next_ip() as usize);
        }
        [address, acquires.into()]
    }

    fn after(&self, [address, may_acquire]: Note, flags: Flags) {
        let acquires = || match self.role {
            Role::Count { last } => flags.is_negative() || flags.is_zero() && last == 0,
            // The thread's own reference keeps the count there, and a sole owner's stays as it is.
            Role::Check { sole } if self.size() == 4 => {
                i64::from(Given::<i32>::in_register(address).read_volatile()) <= sole
            }
            Role::Check { sole } => Given::<i64>::in_register(address).read_volatile() <= sole,
            _ => true,
        };
        if may_acquire != 0 && acquires() {
            acquire_word(address, self.size(), self.instruction.next_ip() as usize);
        }
    }
}
