//! Inserts the checks of plain accesses, with the hit test of [`racewatch_abi::shadow`] in line.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use racewatch_abi::entry::{MISS_SIZES, SITE_SLOT, members};
use racewatch_abi::shadow::{
    HIT_BITS, MAP_TABLE_OFFSET, READ_CELL_OFFSET, REGION_SHIFT, REGIONS, WORD_IN_REGION,
    WRITE_CELL_OFFSET,
};

use super::access::{self, Access, Size};
use super::lookup::Span;
use super::plan::{Check, Method, Plan};
use super::runtime::Runtime;
use crate::llvm::{Binary, Builder, Cast, Predicate, Value};

pub fn insert_checks<'c>(runtime: &Runtime<'_, 'c>, plan: &Plan<'c>) {
    let context = runtime.module.context();
    let look_up = |span: &Span<'c>| {
        let builder = &Builder::before(context, span.place, span.place.location());
        let address = builder.offset(span.base, span.bytes.start);
        find_cells(runtime, builder, address, 7, span.is_early)
    };
    let span_cells: Vec<_> = plan.spans.iter().map(look_up).collect();
    let count = plan.checks.iter().filter(|check| has_slot(check)).count();
    let (slots, mut used) = (LazyCell::new(|| runtime.slots(count)), 0..count);
    for check in &plan.checks {
        let Check { access, method, .. } = *check;
        let place = match access.size {
            Size::Terminated => access.instruction.next().expect("a call ends no block"),
            _ => access.instruction,
        };
        let builder = &Builder::before(context, place, access::location(access.instruction));
        let test = Test {
            runtime,
            builder,
            check,
        };
        let slot = || {
            let number = used.next().expect("it was counted");
            builder.offset(*slots, (number * SITE_SLOT) as i64)
        };
        match (method, access.size) {
            (Method::Covered, _) => {}
            (Method::Unplaced, Size::Fixed(size)) => {
                runtime.miss_if(builder, test.unplaced(size), check, size, slot)
            }
            (Method::Placed { span, offset }, Size::Fixed(size)) => {
                let offset = offset.abs_diff(plan.spans[span].bytes.start);
                let missed = test.placed(span_cells[span], [offset], size);
                runtime.miss_if(builder, missed, check, size, slot);
            }
            (Method::Group { span, offset, bits }, Size::Fixed(size)) => {
                let first = offset.abs_diff(plan.spans[span].bytes.start) as usize;
                let offsets = members(first, bits, size as usize).map(|it| it as u64);
                let missed = test.placed(span_cells[span], offsets, size);
                let operands = [
                    missed,
                    builder.offset(check.base, offset),
                    context.word(bits),
                ];
                runtime.group_if(builder, operands, check, size);
            }
            (_, size) => {
                let size = match size {
                    Size::Fixed(size) => context.word(size),
                    Size::Variable(size) => builder.resize(size, 64, false),
                    Size::Terminated => {
                        let length = builder.resize(access.instruction, 64, false);
                        builder.immediate(Binary::Add, length, 1)
                    }
                };
                runtime.check(builder, access.kind, access.address, size);
            }
        }
    }
}

fn has_slot(check: &Check<'_>) -> bool {
    matches!(check.method, Method::Unplaced | Method::Placed { .. })
        && matches!(check.access.size, Size::Fixed(size) if MISS_SIZES.contains(&size))
}

/// The bits of the cell of word `word` that matter to an access of `size` bytes at `offset`, both
/// counted from the start of word 0. None do if the access does not touch the word.
fn mask(word: u64, offset: u64, size: u64) -> u64 {
    let below = |byte: u64| (1 << byte.saturating_sub(word * 8).min(8)) - 1;
    match below(offset + size) & !below(offset) {
        0 => 0,
        bytes => HIT_BITS | bytes,
    }
}

/// The cells of the word of `address`. With `any_address` it need not be one of the program's.
///
/// The `offset_bits` of the address are kept. They are zero if it is as aligned as its type says.
/// If not, the test reads across two cells, finds no stamp there, and so misses at no cost.
fn find_cells<'c>(
    runtime: &Runtime<'_, 'c>,
    b: &Builder<'c>,
    address: Value<'c>,
    offset_bits: u64,
    any_address: bool,
) -> Value<'c> {
    let address = b.cast(Cast::PointerToInteger, address, b.context().int(64));
    let mut region = b.immediate(Binary::ShiftRight, address, REGION_SHIFT.into());
    if any_address {
        region = b.immediate(Binary::And, region, REGIONS as u64 - 1);
    }
    let entry = b.offset(b.index(runtime.map, 8, region), MAP_TABLE_OFFSET as i64);
    let word = b.immediate(Binary::And, address, WORD_IN_REGION as u64 | offset_bits);
    b.index(
        runtime.map,
        1,
        b.binary(Binary::Add, b.load_word(entry), word),
    )
}

struct Test<'a, 'c> {
    runtime: &'a Runtime<'a, 'c>,
    builder: &'a Builder<'c>,
    check: &'a Check<'c>,
}

impl<'c> Test<'_, 'c> {
    /// Whether any of the accesses at `offsets` from the word that `cells` belongs to misses.
    fn placed(
        &self,
        cells: Value<'c>,
        offsets: impl IntoIterator<Item = u64>,
        size: u64,
    ) -> Value<'c> {
        let b = self.builder;
        let stamp = self.stamp();
        let mut masks = BTreeMap::new();
        for offset in offsets {
            for word in offset / 8..(offset + size).div_ceil(8) {
                *masks.entry(word).or_insert(0) |= mask(word, offset, size);
            }
        }
        // Words with equal masks are gathered first, and masked once.
        let mut parts: Vec<(u64, Value<'c>)> = Vec::new();
        for (word, mask) in masks {
            let difference = self.difference(cells, word, stamp);
            match parts.last_mut() {
                Some(last) if last.0 == mask => last.1 = b.binary(Binary::Or, last.1, difference),
                _ => parts.push((mask, difference)),
            }
        }
        let masked = |(mask, difference)| b.immediate(Binary::And, difference, mask);
        self.any_differs(parts.into_iter().map(masked))
    }

    /// Whether an access misses whose offset in its word is known only at run time.
    fn unplaced(&self, size: u64) -> Value<'c> {
        let (
            b,
            Access {
                address, alignment, ..
            },
        ) = (self.builder, self.check.access);
        let words = (8 - alignment.clamp(1, 8) + size).div_ceil(8);
        let cells = find_cells(self.runtime, b, address, 0, false);
        let address = b.cast(Cast::PointerToInteger, address, b.context().int(64));
        let masks = b.index(
            self.mask_table(size, words),
            8,
            b.immediate(Binary::And, address, 7),
        );
        let stamp = self.stamp();
        let masked = |word| {
            let mask = b.load_word(b.offset(masks, word as i64 * 64));
            b.binary(Binary::And, self.difference(cells, word, stamp), mask)
        };
        self.any_differs((0..words).map(masked))
    }

    /// The masks of an access of `size` bytes, by word and then by offset. One that is misaligned
    /// and goes past these `words` has all bits compared, and misses since a stamp names no site.
    fn mask_table(&self, size: u64, words: u64) -> Value<'c> {
        let (module, name) = (
            self.runtime.module,
            format!("racewatch.masks.{size}.{words}"),
        );
        module.variable(&name).unwrap_or_else(|| {
            let masks = (0..words * 8).map(|i| match i % 8 + size > words * 8 {
                true => u64::MAX,
                false => mask(i / 8, i % 8, size),
            });
            module.define(&name, module.context().words(masks), true)
        })
    }

    /// Loaded afresh for each test: a miss may start an epoch, and on x86 the load is an operand
    /// of the `xor`, so that holding it in a register would save no instruction.
    fn stamp(&self) -> Value<'c> {
        self.runtime.stamp(self.builder)
    }

    fn difference(&self, cells: Value<'c>, word: u64, stamp: Value<'c>) -> Value<'c> {
        let b = self.builder;
        let cell = self
            .check
            .access
            .kind
            .choose(READ_CELL_OFFSET, WRITE_CELL_OFFSET) as u64;
        let cell = b.load_word(b.offset(cells, (word * 8 + cell) as i64));
        b.binary(Binary::Xor, cell, stamp)
    }

    fn any_differs(&self, parts: impl Iterator<Item = Value<'c>>) -> Value<'c> {
        let (b, context) = (self.builder, self.builder.context());
        let all = parts.reduce(|all, part| b.binary(Binary::Or, all, part));
        let all = all.expect("an access touches a word");
        b.compare(Predicate::NotEqual, all, context.word(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_select_exactly_the_accessed_bytes() {
        for (offset, size) in (0..24).flat_map(|offset| (1..=64).map(move |size| (offset, size))) {
            for word in 0..12 {
                let bytes: u64 = (0..8)
                    .filter(|byte| (offset..offset + size).contains(&(word * 8 + byte)))
                    .map(|byte| 1 << byte)
                    .sum();
                let expected = if bytes == 0 { 0 } else { HIT_BITS | bytes };
                assert_eq!(mask(word, offset, size), expected);
            }
        }
    }
}
