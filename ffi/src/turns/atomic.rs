//! Atomic operations and fences, on weak memory.

use std::ops::Range;

use racewatch_abi::atomic::{Descriptor, Order};
use racewatch_abi::role::Role;
use racewatch_events::AtomicKind;
use racewatch_report::search::{Deed, Value};
use racewatch_sched::{Access, Action, Cell, Manner, Operation, Performed, Use};

use super::member::{Member, member};
use super::{indivisible, roles, substitute};
use crate::runtime::context::Inside;
use crate::runtime::location::{Location, compute};
use crate::sys::given::Given;

/// Set in the result of a compare-exchange of up to 8 bytes that has failed spuriously.
const SPURIOUS: u128 = 1 << 64;

thread_local! {
    /// Whether the thread has come to inline assembly, and not past it.
    static IS_IN_ASSEMBLY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

impl Cell for Location {
    fn load(&self) -> u128 {
        Location::load(*self)
    }

    fn compare_exchange(&self, expected: u128, new: u128) -> u128 {
        Location::compare_exchange(*self, expected, new)
    }
}

#[cold]
pub fn load(address: Given<u8>, descriptor: u32, pc: usize) -> Option<u128> {
    perform(address, descriptor, Action::Load, pc)
}

#[cold]
pub fn store(address: Given<u8>, descriptor: u32, value: u128, pc: usize) -> Option<u128> {
    perform(address, descriptor, Action::Store(value), pc)
}

#[cold]
pub fn update(address: Given<u8>, descriptor: u32, operand: u128, pc: usize) -> Option<u128> {
    let Descriptor { update, size, .. } = Descriptor::decode(descriptor);
    let update = |old| compute(update, old, operand, size);
    perform(address, descriptor, Action::Update(&update), pc)
}

#[cold]
pub fn compare_exchange(
    address: Given<u8>,
    descriptor: u32,
    [expected, new]: [u128; 2],
    pc: usize,
) -> Option<u128> {
    let decoded = Descriptor::decode(descriptor);
    let action = Action::CompareExchange {
        expected,
        new,
        failure: decoded.failure,
        weak: decoded.weak && decoded.size <= 8,
    };
    perform(address, descriptor, action, pc)
}

fn perform(address: Given<u8>, descriptor: u32, action: Action, pc: usize) -> Option<u128> {
    let role = roles::take(descriptor);
    let member = member()?;
    let Descriptor {
        size,
        order,
        update,
        one_size,
        ..
    } = Descriptor::decode(descriptor);
    let mut access = Access {
        address: address.addr(),
        size: size.into(),
        order,
        action,
        pc,
        tag: 0,
    };
    if role == Some(Role::ScopePanic) {
        member.with(|state, _| state.closure().map(|it| it.deaths.hear()));
    }
    let is_exhaustive = member.world().is_exhaustive;
    let manner = if is_exhaustive {
        roles::approach(member, role, &access)?
    } else {
        // std's own bookkeeping is a step only for the tokens that have counted it.
        if role == Some(Role::Own) {
            member.with(|state, _| state.token.rules.is_of_format_1.then_some(()))??;
        }
        let next = substitute::may_be_fence(&access).then_some(Operation::Any);
        if next.is_some() {
            // A loop of them would else not be seen to spin.
            member.with(|state, _| {
                let is_new = !state.token.rules.is_of_format_1;
                is_new.then(|| state.scheduler.aim(member.index(), access.address))
            });
        }
        member.step(next.unwrap_or(access.operation()), pc)?;
        Manner::Ordinary
    };
    let location = Location {
        address,
        size,
        one_size,
    };
    // A wild pointer faults here, where the thread holds no lock yet.
    std::hint::black_box(location.load());
    member.with(|state, thread| {
        if let Action::CompareExchange { weak, .. } = &mut access.action {
            *weak &= state.scheduler.has_started();
        }
        access.tag = state.next_event(member.index());
        let run = &mut state.scheduler.run;
        thread.expect_one_size(one_size);
        let performed = (state.memory).perform_as(manner, thread, run, &access, &location);
        if is_exhaustive {
            roles::conclude(state, role, access.address, &performed);
        }
        let (kind, order) = match action {
            Action::Load => (AtomicKind::Load, order),
            Action::Store(_) => (AtomicKind::Store, order),
            Action::Update(_) => (AtomicKind::of(update), order),
            Action::CompareExchange { failure, .. } => match performed.new {
                Some(_) => (AtomicKind::CompareExchange, order),
                None => (AtomicKind::FailedCompareExchange, failure),
            },
        };
        let (old, new) = (performed.old, performed.new.unwrap_or(performed.old));
        thread.add_to_trail(access.address, pc, || {
            Some(location.transfer(kind, order, old, new))
        });
        if performed.missed.is_some() {
            super::futex::HAS_READ_STALE.set(true);
        }
        if substitute::is_fence(state, &access) {
            // Another thread's use of the location would have made it none.
            state.scheduler.run.touch(access.address, Use::Write);
            state.barrier(thread);
        }
        if performed.novel {
            state.scheduler.progress();
        } else if performed.new.is_none_or(|new| new == performed.old) {
            state.scheduler.idled(member.index());
        }
        // No lock is taken by a store. parking_lot's threads make one to the futex that they park on.
        let is_exchange = performed.new.is_some() && !matches!(action, Action::Store(_));
        if performed.old == 0 && is_exchange && size == 4 {
            state.note_taker(member.index(), access.address);
        }
        state.tell(member.index(), |_| deed(&access, &performed));
        performed.old | if performed.spurious { SPURIOUS } else { 0 }
    })
}

fn deed(access: &Access, performed: &Performed) -> Deed {
    let value = |bits| Value::new(bits, access.size);
    Deed::Atomic {
        read: (!matches!(access.action, Action::Store(_))).then(|| value(performed.old)),
        written: performed.new.map(value),
        source: performed.source,
        missed: performed.missed.map(|(bits, tag)| (value(bits), tag)),
        spurious: performed.spurious,
    }
}

/// Only a `SeqCst` fence is more to a search than to the detector.
#[cold]
pub fn fence(order: Order) -> Option<()> {
    let member = member().filter(|_| order == Order::SeqCst)?;
    if !indivisible::goes_on(member) {
        member.step_as(Operation::Local, 0)?;
    }
    member.with(|state, thread| (state.memory).fence(thread, &mut state.scheduler.run, order))
}

/// The thread leaves code whose edges the program has had ignored. It may have seen any store there.
#[inline(always)]
pub fn after_hidden_edges() {
    if let Some(member) = member() {
        member.with(|state, thread| state.memory.catch_up(thread, &mut state.scheduler.run));
    }
}

/// Comes before inline assembly with a locked instruction, for each pointer that it is given. That
/// is a full fence, for which some crates use it.
#[inline(always)]
pub fn before_locked_instruction(address: usize, pc: usize) {
    let Some(member) = member() else { return };
    let next = match IS_IN_ASSEMBLY.replace(true) {
        true => Operation::Any,
        false => Operation::Write(address),
    };
    if member.step_as(next, pc).is_some() {
        member.with(|state, thread| state.barrier(thread));
    }
}

/// Comes after inline assembly that may have polled `address`.
#[inline(always)]
pub fn after_assembly(address: usize, pc: usize) {
    let Some(member) = member() else { return };
    if !IS_IN_ASSEMBLY.take() {
        // The load has run in the step before.
        member.with(|state, _| state.scheduler.run.touch(address, Use::Read));
    }
    member.step(Operation::Read(address), pc);
}

/// Memory begins a new life, and its atomics have no older stores.
#[inline(always)]
pub fn reused(range: Range<usize>) {
    if let Some(member) = member() {
        member.with(|state, _| state.forget(range));
    }
}

/// The same for a new heap block, which a closure may leak if it `is_the_program_s`.
#[inline(always)]
pub fn allocated(block: Range<usize>, is_the_program_s: impl FnOnce() -> bool) {
    if let Some(member) = member() {
        note_block(member, block, is_the_program_s());
    }
}

/// A heap block is freed. The detector does not note that where accesses are ignored.
#[inline(always)]
pub fn freed(block: usize) {
    if let Some(member) = member() {
        note_block(member, block..block, false);
    }
}

#[cold]
fn note_block(member: Member, block: Range<usize>, may_leak: bool) {
    member.with(|state, thread| {
        let blocks = state.closure().and_then(|it| it.blocks.as_mut());
        match blocks {
            Some(blocks) if may_leak => blocks.insert(block.start, thread.number()),
            _ => blocks.and_then(|blocks| blocks.remove(&block.start)),
        };
        state.forget(block);
    });
}

/// The same for the stack of a thread that is starting.
pub fn reused_as_stack(inside: Inside<'_>, range: Range<usize>) {
    if let Some(member) = Member::even_if_busy() {
        member.world().lock(inside).forget(range);
    }
}
