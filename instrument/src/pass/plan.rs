//! Decides which accesses of a function get a check, and of what kind.

use std::ops::Range;

use super::access::{self, Access, Effect, Size};
use super::flow::{Flow, Index, Loop};
use super::locals::{self, Locals};
use super::lookup::{self, Span};
use super::sharing::{self, Sharing};
use super::sweep::{self, Sweep};
use super::{Language, Settings, address, cover, group};
use crate::llvm::{Module, Value};

/// How a check is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Another check, or a sweep, covers this one.
    Covered,
    /// By the runtime.
    Call,
    /// In line, at an unknown place in a word.
    Unplaced,
    /// In line, at `offset` from the base of `spans[span]`.
    Placed { span: usize, offset: i64 },
    /// The same, for the members that `bits` name from `offset` on. It covers the others among them.
    Group { span: usize, offset: i64, bits: u64 },
}

pub struct Check<'c> {
    pub access: Access<'c>,
    pub method: Method,
    /// The address is a constant offset from this.
    pub base: Value<'c>,
    /// As offsets from `base`, if the size is constant.
    pub bytes: Option<Range<i64>>,
    /// Whether something that may synchronise comes before it in its block, and after the check
    /// before it.
    pub after_barrier: bool,
    /// Whether it is in a loop that makes no call. Such a loop needs its registers, and seldom misses.
    pub is_in_tight_loop: bool,
}

/// What the checks must know of a block.
#[derive(Default)]
pub struct Summary {
    /// Its part of the plan's checks.
    pub checks: Range<usize>,
    /// Whether anything in it may synchronise.
    pub has_barrier: bool,
    /// Whether that happens after its last check.
    pub ends_with_barrier: bool,
}

#[derive(Default)]
pub struct Plan<'c> {
    /// By block, in the order of the [`Flow`].
    pub checks: Vec<Check<'c>>,
    pub spans: Vec<Span<'c>>,
    pub sweeps: Vec<Sweep<'c>>,
    pub locals: Locals<'c>,
    pub masked: Vec<Value<'c>>,
    pub atomics: Vec<Value<'c>>,
    /// Whether the function can appear in a backtrace.
    pub needs_frame: bool,
}

pub fn make<'c>(
    module: &Module<'c>,
    function: Value<'c>,
    settings: &Settings,
    language: Language,
    sharing: &mut Sharing<'c>,
) -> Plan<'c> {
    let flow = Flow::new(function);
    let locals = locals::find(module, &flow, language, sharing);
    let mut plan = Plan {
        needs_frame: !locals.is_empty(),
        locals,
        ..Plan::default()
    };
    let mut sharing = settings.shortcuts.then_some(sharing);
    let summaries: Vec<_> = (0..flow.blocks.len())
        .map(|block| plan.add_block(module, &flow, block, sharing.as_deref_mut()))
        .collect();
    plan.needs_frame |= plan.checks.len() + plan.masked.len() + plan.atomics.len() > 0;
    if settings.shortcuts {
        cover::drop_covered(&flow, &summaries, &mut plan.checks);
    }
    if settings.inlines() {
        plan.sweeps = sweep::find(module, &flow, &summaries, &mut plan.checks);
        plan.spans = lookup::share(&flow, &summaries, &mut plan.checks);
        group::gather(&summaries, &plan.spans, &mut plan.checks);
        let is_tight = |cycle: &&Loop| cycle.blocks.iter().all(|&it| !summaries[it].has_barrier);
        for &block in flow.loops.iter().filter(is_tight).flat_map(|it| &it.blocks) {
            for check in &mut plan.checks[summaries[block].checks.clone()] {
                check.is_in_tight_loop = true;
            }
        }
    }
    plan
}

impl<'c> Plan<'c> {
    fn add_block(
        &mut self,
        module: &Module<'c>,
        flow: &Flow<'c>,
        block: Index,
        mut sharing: Option<&mut Sharing<'c>>,
    ) -> Summary {
        let first = self.checks.len();
        let (mut has_barrier, mut after_barrier) = (false, false);
        for instruction in flow.blocks[block].instructions() {
            let effect = access::classify(module, instruction, |access| {
                let address = access.address;
                let is_wanted = !matches!(access.size, Size::Fixed(0))
                    // An offset from a segment register has no shadow.
                    && address.ty().is_plain_pointer()
                    && !sharing::is_counter(address)
                    && (sharing.as_mut()).is_none_or(|sharing| sharing.needs_check(address));
                if is_wanted {
                    let after_barrier = std::mem::take(&mut after_barrier);
                    self.checks.push(Check::new(module, access, after_barrier));
                }
            });
            match effect {
                Effect::None | Effect::Opaque => {}
                Effect::Masked => self.masked.push(instruction),
                Effect::Atomic if instruction.operands().any(sharing::is_counter) => {}
                Effect::Atomic => self.atomics.push(instruction),
                Effect::Call => self.needs_frame = true,
            }
            after_barrier |= !matches!(effect, Effect::None | Effect::Masked);
            has_barrier |= after_barrier;
        }
        Summary {
            checks: first..self.checks.len(),
            has_barrier,
            ends_with_barrier: after_barrier,
        }
    }
}

impl<'c> Check<'c> {
    fn new(module: &Module<'c>, access: Access<'c>, after_barrier: bool) -> Self {
        let (base, offset) = address::split(module, access.address);
        let end = match access.size {
            Size::Fixed(size) => offset.checked_add_unsigned(size),
            _ => None,
        };
        Self {
            access,
            method: Method::Call,
            base,
            bytes: end.map(|end| offset..end),
            after_barrier,
            is_in_tight_loop: false,
        }
    }
}
