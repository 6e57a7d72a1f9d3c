//! The call instructions of one ELF file.

use std::collections::BTreeMap;

use object::{Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use super::image::Elf;

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

#[derive(Default)]
pub(super) struct Code {
    /// Each with its address.
    segments: Vec<(u64, &'static [u8])>,
    /// The symbols whose addresses the loader stores, by the place where it does.
    imports: BTreeMap<u64, &'static [u8]>,
}

/// What a call leads to.
pub(super) enum Callee {
    At(u64),
    Imported(&'static [u8]),
}

impl Code {
    pub fn new(elf: &Elf) -> Self {
        let import = |(place, relocation): (u64, object::Relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                return None;
            };
            let symbol = elf.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
            Some((place, symbol.name_bytes().ok()?))
        };
        let relocations = elf.dynamic_relocations().into_iter().flatten();
        Self {
            segments: (elf.segments())
                .filter_map(|segment| Some((segment.address(), segment.data().ok()?)))
                .collect(),
            imports: relocations.filter_map(import).collect(),
        }
    }

    /// The bytes of the segment before `address`, and those from there on.
    fn around(&self, address: u64) -> Option<(&'static [u8], &'static [u8])> {
        let split = |(start, bytes): &(u64, &'static [u8])| {
            bytes.split_at_checked(address.checked_sub(*start)? as usize)
        };
        self.segments.iter().find_map(split)
    }

    /// Whether the bytes before `address` could be a call instruction.
    pub fn has_call_before(&self, address: u64) -> bool {
        self.around(address).is_some_and(|(code, _)| {
            let last = |length| code.get(code.len().checked_sub(length)?..);
            // An indirect call is `ff` with 2 in the next byte's middle field, and its operand.
            let is_indirect =
                |length| matches!(last(length), Some([0xff, mode, ..]) if mode >> 3 & 7 == 2);
            matches!(last(5), Some([0xe8, ..])) || [2, 3, 4, 6, 7].into_iter().any(is_indirect)
        })
    }

    /// What the instruction before `address` calls, unless that is a pointer of the program's.
    pub fn callee_before(&self, address: u64) -> Option<Callee> {
        let (opcode, distance) = self.around(address)?.0.split_last_chunk()?;
        let target = relative(address, distance);
        let slot = match opcode {
            [.., 0xff, 0x15] => target,
            [.., 0xe8] => match self.slot_of_stub(target) {
                Some(slot) => slot,
                None => return Some(Callee::At(target)),
            },
            _ => return None,
        };
        self.imports.get(&slot).map(|name| Callee::Imported(name))
    }

    /// The pointer through which the code at `start` jumps, as an entry of the PLT does.
    fn slot_of_stub(&self, start: u64) -> Option<u64> {
        let whole = self.around(start)?.1;
        let code = whole.strip_prefix(&ENDBR64).unwrap_or(whole);
        let ([0xf2, 0xff, 0x25, operand @ ..] | [0xff, 0x25, operand @ ..]) = code else {
            return None;
        };
        let (distance, rest) = operand.split_first_chunk()?;
        Some(relative(
            start + (whole.len() - rest.len()) as u64,
            distance,
        ))
    }
}

/// The address that an operand means, in an instruction that ends at `end`.
fn relative(end: u64, distance: &[u8; 4]) -> u64 {
    end.wrapping_add_signed(i32::from_le_bytes(*distance).into())
}
