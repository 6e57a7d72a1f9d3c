//! Chooses the checks that are tested in line, and lets those near one pointer share the lookup of
//! their cells.
//!
//! Cells never move, so a lookup serves all that it dominates, whatever happens between. One that
//! was made before its region had cells only misses.

use std::collections::HashMap;
use std::ops::Range;

use racewatch_abi::shadow::REACH;

use super::flow::{Flow, Index};
use super::plan::{Check, Method, Summary};
use crate::llvm::{Opcode, Value};

/// The most bytes that are tested in line when their place in a word is known.
const INLINE_PLACED: u64 = 64;
/// The most bytes that are tested in line when it is not.
const INLINE_UNPLACED: u64 = 32;
/// How many of a pointer's spans are searched, which keeps long functions linear.
const MEMORY: usize = 16;

/// Words at constant offsets from one pointer, whose cells are looked up once.
pub struct Span<'c> {
    pub base: Value<'c>,
    /// Offsets from `base`. Both ends are word boundaries.
    pub bytes: Range<i64>,
    /// The lookup comes before this instruction.
    pub place: Value<'c>,
    /// The lookup is ahead of a loop, where `base` need not be a pointer to anything.
    pub is_early: bool,
    /// The block of the first check. Only from there on is the alignment known.
    first_use: Index,
    block: Index,
}

pub fn share<'c>(
    flow: &Flow<'c>,
    summaries: &[Summary],
    checks: &mut [Check<'c>],
) -> Vec<Span<'c>> {
    let mut spans: Vec<Span<'c>> = Vec::new();
    let mut of_base = HashMap::<_, Vec<usize>>::new();
    // A test in line takes twice as long to compile as a call.
    let rare = flow.rare_blocks();
    for (block, summary) in summaries
        .iter()
        .enumerate()
        .filter(|&(block, _)| !rare[block])
    {
        for check in &mut checks[summary.checks.clone()] {
            let (Method::Call, Some(bytes)) = (check.method, &check.bytes) else {
                continue;
            };
            let known = of_base.entry(check.base).or_default();
            let latest = || known.iter().copied().rev().take(MEMORY);
            // An offset from the base at which a word starts.
            let boundary = match check.access.alignment {
                8.. => Some(bytes.start),
                _ if alignment(check.base) >= 8 => Some(0),
                _ => (latest().map(|span| &spans[span]))
                    .find(|span| flow.dominates(span.first_use, block))
                    .map(|span| span.bytes.start),
            };
            let size = bytes.end.abs_diff(bytes.start);
            let Some(boundary) = boundary.filter(|_| size <= INLINE_PLACED) else {
                if size <= INLINE_UNPLACED {
                    check.method = Method::Unplaced;
                }
                continue;
            };
            let start = bytes.start - (bytes.start - boundary).rem_euclid(8);
            let words = start..bytes.end + (boundary - bytes.end).rem_euclid(8);
            let serving = latest().find(|&span| {
                flow.dominates(spans[span].block, block) && spans[span].widen(&words)
            });
            let span = serving.unwrap_or_else(|| {
                spans.push(Span::new(flow, block, check, words));
                known.push(spans.len() - 1);
                spans.len() - 1
            });
            let offset = bytes.start;
            check.method = Method::Placed { span, offset };
        }
    }
    spans
}

impl<'c> Span<'c> {
    fn new(flow: &Flow<'c>, first_use: Index, check: &Check<'c>, bytes: Range<i64>) -> Self {
        let base = check.base;
        let mut loops = flow.loops.iter();
        let outermost = loops.find(|it| it.contains(first_use) && flow.is_invariant(it, base));
        let ahead = outermost.map(|cycle| flow.dominators[cycle.header()]);
        // An `invoke` ends its block, and its result is not there before.
        let ahead = ahead.filter(|&block| flow.blocks[block].terminator() != base);
        Self {
            base,
            bytes,
            place: ahead.map_or(check.access.instruction, |b| flow.blocks[b].terminator()),
            is_early: ahead.is_some(),
            first_use,
            block: ahead.unwrap_or(first_use),
        }
    }

    /// Takes in `words`, if they are near enough.
    fn widen(&mut self, words: &Range<i64>) -> bool {
        let both = self.bytes.start.min(words.start)..self.bytes.end.max(words.end);
        let fits =
            (self.bytes.start - words.start) % 8 == 0 && both.end - both.start <= REACH as i64;
        if fits {
            self.bytes = both;
        }
        fits
    }
}

/// The alignment that `pointer` is known to have.
fn alignment(pointer: Value<'_>) -> u64 {
    match pointer.opcode() {
        Opcode::Alloca => pointer.alignment(),
        Opcode::Load => pointer.integer_metadata("align").unwrap_or(1) as u64,
        _ if pointer.is_variable() => pointer.alignment(),
        _ => pointer.parameter_alignment().unwrap_or(1),
    }
}
