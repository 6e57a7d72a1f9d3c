//! One check for all that an access touches as its loop goes round: a *sweep*.
//!
//! It is made where the loop is left, from the values that the loop has reached. So it is exact
//! however early that is. The loop must hold nothing that may synchronise, and then the sweep is in
//! the epoch of its accesses. A loop that may last long is also checked in [`Pieces`] as it goes.

use std::ops::Range;

use racewatch_abi::entry::{Pattern, Pieces};

use super::access::{self, Kind};
use super::address::Sum;
use super::flow::{Flow, Index, Loop};
use super::plan::{Check, Method, Summary};
use super::runtime::Runtime;
use crate::llvm::{Binary, Builder, Cast, Location, Module, Opcode, Predicate, Value};

/// The most calls that are added for one loop.
const CALLS: usize = 48;
const LONGEST_STRIDE: i64 = 4096;

/// A call on one of a loop's ways out, or at the end of some of its rounds.
pub struct Sweep<'c> {
    place: Value<'c>,
    location: Option<Location<'c>>,
    kind: Kind,
    /// The size of one access.
    size: i64,
    /// The address, less its constant.
    terms: Vec<Term<'c>>,
    stride: i64,
    /// What a whole round touches, as offsets from that address.
    round: Range<i64>,
    /// How many bytes of that the last round has touched.
    last: i64,
    pieces: Pieces,
    /// What chooses the rounds, if this is a piece.
    counter: Option<Counter<'c>>,
}

/// A value that each round adds a `step` to, as it is at the round's end.
#[derive(Clone, Copy)]
struct Counter<'c> {
    value: Value<'c>,
    step: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Term<'c> {
    value: Value<'c>,
    /// Its value in the first round.
    first: Value<'c>,
    factor: i64,
}

/// Accesses that stem from one in the source, as those of an unrolled loop do.
struct Group<'c> {
    location: Option<Location<'c>>,
    kind: Kind,
    size: i64,
    terms: Vec<Term<'c>>,
    stride: i64,
    members: Vec<Member>,
}

struct Member {
    check: usize,
    block: Index,
    offset: i64,
}

/// Returns the sweeps, and marks the checks that they stand for.
pub fn find<'c>(
    module: &Module<'c>,
    flow: &Flow<'c>,
    summaries: &[Summary],
    checks: &mut [Check<'c>],
) -> Vec<Sweep<'c>> {
    let mut sweeps = Vec::new();
    for cycle in &flow.loops {
        let Some(shape) = Shape::of(module, flow, summaries, cycle) else {
            continue;
        };
        let groups = shape.groups(summaries, checks);
        for group in groups.iter().take(CALLS / shape.exits.len()) {
            let Some(calls) = shape.sweeps(group) else {
                continue;
            };
            sweeps.extend(calls);
            for member in &group.members {
                checks[member.check].method = Method::Covered;
            }
        }
    }
    sweeps
}

/// A loop that cannot synchronise, and has no cycle inside it.
struct Shape<'a, 'c> {
    module: &'a Module<'c>,
    flow: &'a Flow<'c>,
    cycle: &'a Loop,
    latch: Index,
    /// The edges that leave it. Each is the only way into its target.
    exits: Vec<(Index, Index)>,
}

impl<'a, 'c> Shape<'a, 'c> {
    fn of(
        module: &'a Module<'c>,
        flow: &'a Flow<'c>,
        summaries: &[Summary],
        cycle: &'a Loop,
    ) -> Option<Self> {
        let &[latch] = &cycle.latches[..] else {
            return None;
        };
        let mut exits = Vec::new();
        for &block in &cycle.blocks {
            // A signal handler may learn from a volatile access how far the loop has got.
            let is_odd = |it: Value<'c>| it.is_volatile() || it.opcode() == Opcode::Invoke;
            if summaries[block].has_barrier || flow.blocks[block].instructions().any(is_odd) {
                return None;
            }
            for to in flow.successors(block) {
                match cycle.contains(to) {
                    true if to > block || to == cycle.header() => {}
                    false if flow.predecessors[to].len() == 1 => exits.push((block, to)),
                    _ => return None,
                }
            }
        }
        (!exits.is_empty()).then_some(Self {
            module,
            flow,
            cycle,
            latch,
            exits,
        })
    }

    /// The terms of `sum`, and what a round adds to it, if that is constant.
    fn progress(&self, sum: &Sum<'c>) -> Option<(Vec<Term<'c>>, i64)> {
        let (mut terms, mut stride) = (Vec::new(), 0_i64);
        for &(value, factor) in &sum.terms {
            let (first, step) = match self.flow.is_invariant(self.cycle, value) {
                true => (value, 0),
                false => self.induction(value)?,
            };
            stride = stride.wrapping_add(step.wrapping_mul(factor));
            terms.push(Term {
                value,
                first,
                factor,
            });
        }
        Some((terms, stride))
    }

    /// The first value and the step of a variable that each round adds a constant to.
    fn induction(&self, phi: Value<'c>) -> Option<(Value<'c>, i64)> {
        let [header, latch] = [self.cycle.header(), self.latch].map(|it| self.flow.blocks[it]);
        if phi.opcode() != Opcode::Phi || phi.block() != header {
            return None;
        }
        let (mut first, mut step) = (None, None);
        for (from, value) in phi.incoming() {
            if from == latch {
                let next = Sum::of(self.module, value);
                step = (next.terms == [(phi, 1)]).then_some(next.constant);
            } else if *first.get_or_insert(value) != value {
                return None;
            }
        }
        first.zip(step)
    }

    /// Whether a wrong value could crash the loop, and so keep its race from being reported.
    fn can_crash(&self) -> bool {
        let blocks = self.cycle.blocks.iter().map(|&it| self.flow.blocks[it]);
        blocks.flat_map(|it| it.instructions()).any(|instruction| {
            let mut is_wild = instruction.opcode() == Opcode::Divide;
            let effect = access::classify(self.module, instruction, |access| {
                let address = Sum::of(self.module, access.address);
                is_wild |= self.progress(&address).is_none()
                    || !matches!(access.size, access::Size::Fixed(_));
            });
            is_wild || effect == access::Effect::Masked
        })
    }

    fn groups(&self, summaries: &[Summary], checks: &[Check<'c>]) -> Vec<Group<'c>> {
        let mut groups: Vec<Group<'c>> = Vec::new();
        let can_crash = self.can_crash();
        let in_each_round = |block: &Index| self.flow.dominates(*block, self.latch);
        for block in self.cycle.blocks.iter().copied().filter(in_each_round) {
            for index in summaries[block].checks.clone() {
                let Check { access, method, .. } = checks[index];
                let (Method::Call, Some(bytes)) = (method, &checks[index].bytes) else {
                    continue;
                };
                let (kind, size) = (access.kind, bytes.end - bytes.start);
                let sum = Sum::of(self.module, access.address);
                let Some((terms, stride)) = self.progress(&sum) else {
                    continue;
                };
                let offset = sum.constant;
                // A byte cannot lead far astray.
                if can_crash && kind == Kind::Read && size > 1
                    || !(1..=LONGEST_STRIDE).contains(&stride.wrapping_abs())
                    || i32::try_from(offset).is_err()
                {
                    continue;
                }
                let location = access::location(access.instruction);
                let member = Member {
                    check: index,
                    block,
                    offset,
                };
                let is_it = |it: &&mut Group<'c>| {
                    (it.location, it.kind, it.size, &it.terms) == (location, kind, size, &terms)
                };
                match groups.iter_mut().find(is_it) {
                    Some(group) => group.members.push(member),
                    None => groups.push(Group {
                        location,
                        kind,
                        size,
                        terms,
                        stride,
                        members: vec![member],
                    }),
                }
            }
        }
        groups
    }

    /// A sweep for each way out, if on each the bytes that the group has touched have a pattern.
    fn sweeps(&self, group: &Group<'c>) -> Option<Vec<Sweep<'c>>> {
        let round = group.touched(|_| true)?;
        let (length, stride) = (round.end - round.start, group.stride);
        // Skipping bytes is slower, and pays only in a loop that is likely to be long.
        if length < stride.abs() && (self.exits.len() > 1 || length < 16) {
            return None;
        }
        let has_pieces =
            self.may_last_long(stride) && length <= Pieces::REACH as i64 * stride.abs();
        let counter = self.counter(group).filter(|_| has_pieces);
        let call = |place, last| Sweep {
            place,
            location: group.location,
            kind: group.kind,
            size: group.size,
            terms: group.terms.clone(),
            stride,
            round: round.clone(),
            last,
            pieces: match counter {
                None => Pieces::None,
                Some(_) if stride > 0 => Pieces::Rising,
                Some(_) => Pieces::Falling,
            },
            counter: None,
        };
        let sweep = |&(from, to): &(Index, Index)| {
            let part = group.touched(|member| self.flow.dominates(member.block, from))?;
            let leads = match stride > 0 {
                true => part.start == round.start,
                false => part.end == round.end,
            };
            let is_exact = part == round || length == stride.abs() && (part.is_empty() || leads);
            let mut code = self.flow.blocks[to].instructions();
            let place = (code.find(|it| it.opcode() != Opcode::Phi)).expect("a block has an end");
            is_exact.then(|| call(place, part.end - part.start))
        };
        let piece = counter.map(|_| Sweep {
            counter,
            ..call(self.flow.blocks[self.latch].terminator(), length)
        });
        self.exits
            .iter()
            .map(sweep)
            .chain(piece.map(Some))
            .collect()
    }

    /// Whether it runs more than one instruction for each byte that it advances. Any other crosses
    /// a gigabyte in the time for which an exit waits, and would feel the test for a piece.
    fn may_last_long(&self, stride: i64) -> bool {
        let blocks = self.cycle.blocks.iter().map(|&it| self.flow.blocks[it]);
        blocks.flat_map(|it| it.instructions()).count() as u64 > stride.unsigned_abs()
    }

    fn counter(&self, group: &Group<'c>) -> Option<Counter<'c>> {
        group.terms.iter().find_map(|term| {
            let (_, step) = self.induction(term.value).filter(|it| it.1 != 0)?;
            let latch = self.flow.blocks[self.latch];
            let (_, value) = term.value.incoming().find(|it| it.0 == latch)?;
            Some(Counter { value, step })
        })
    }
}

impl Group<'_> {
    /// The bytes that the `chosen` members touch, unless they leave a gap.
    fn touched(&self, chosen: impl Fn(&Member) -> bool) -> Option<Range<i64>> {
        let members = self.members.iter().filter(|member| chosen(member));
        let mut offsets: Vec<_> = members.map(|member| member.offset).collect();
        offsets.sort_unstable();
        let (Some(first), Some(last)) = (offsets.first(), offsets.last()) else {
            return Some(0..0);
        };
        let has_gap = offsets.windows(2).any(|it| it[1] - it[0] > self.size);
        (!has_gap).then_some(*first..last + self.size)
    }
}

impl<'c> Counter<'c> {
    /// True once in [`Pieces::ROUNDS`] rounds: the step is an odd multiple of a power of two, so the
    /// bits above that power go through all their values.
    fn is_due(self, b: &Builder<'c>) -> Value<'c> {
        let rounds = (Pieces::ROUNDS as u64) << self.step.trailing_zeros();
        let mut value = integer(b, self.value);
        if self.step < 0 {
            // A short loop that counts down to zero should have no piece.
            value = b.immediate(Binary::Add, value, rounds / 2);
        }
        let mask = (Pieces::ROUNDS as u64 - 1) << self.step.trailing_zeros();
        let bits = b.immediate(Binary::And, value, mask);
        b.compare(Predicate::Equal, bits, b.context().word(0))
    }
}

fn integer<'c>(b: &Builder<'c>, value: Value<'c>) -> Value<'c> {
    match value.ty().bits() {
        Some(_) => value,
        None => b.cast(Cast::PointerToInteger, value, b.context().int(64)),
    }
}

impl<'c> Sweep<'c> {
    pub fn insert(&self, runtime: &Runtime<'_, 'c>) {
        let context = runtime.module.context();
        let b = &Builder::before(context, self.place, self.location);
        let address = |value: fn(&Term<'c>) -> Value<'c>| {
            self.terms.iter().fold(context.word(0), |sum, term| {
                let value = integer(b, value(term));
                let product = b.immediate(Binary::Multiply, value, term.factor as u64);
                b.binary(Binary::Add, product, sum)
            })
        };
        let (first, now) = (address(|term| term.first), address(|term| term.value));
        let plus = |address, offset: i64| b.immediate(Binary::Add, address, offset as u64);
        let (length, stride) = (self.round.end - self.round.start, self.stride.abs());
        let (start, end) = match self.stride > 0 {
            true => (
                plus(first, self.round.start),
                plus(now, self.round.start + self.last),
            ),
            false => (
                plus(now, self.round.end - self.last),
                plus(first, self.round.end),
            ),
        };
        let pattern = Pattern {
            size: self.size.try_into().unwrap_or(0),
            run: length.min(stride) as u16,
            stride: stride as u16,
        };
        let pattern = context.word(pattern.encode() | self.pieces.encode());
        match self.counter {
            Some(it) => runtime.piece_if(b, self.kind, [it.is_due(b), start, end, pattern]),
            None => runtime.sweep(b, self.kind, [start, end, pattern]),
        }
    }
}
