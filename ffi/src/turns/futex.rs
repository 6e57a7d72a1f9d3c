//! Futexes, on which std's and parking_lot's locks rest, and the random bytes of a schedule.

use std::cell::Cell;
use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use libc::{FUTEX_CLOCK_REALTIME, FUTEX_PRIVATE_FLAG};
use racewatch_abi::role::Role;
use racewatch_events::Cause;
use racewatch_sched::{Operation, Use, Wait, Woken};

use super::member::Member;
use super::places::Interruption;
use super::{Limit, member, roles, step};
use crate::sys::given::Given;

/// The word of a thread that Rust's std has parked.
const PARKED: u32 = u32::MAX;

thread_local! {
    /// Whether the thread has read a store other than the latest since its last wait.
    pub(super) static HAS_READ_STALE: Cell<bool> = const { Cell::new(false) };
}

/// The result of a system call that a search makes in its own way, which `real` makes in the kernel.
#[cold]
pub fn answer(
    number: c_long,
    arguments: [usize; 6],
    pc: usize,
    real: &dyn Fn() -> isize,
) -> Option<isize> {
    match number {
        libc::SYS_futex => futex(arguments, pc, real),
        libc::SYS_sched_yield => member()?.give_way(pc).map(|()| 0),
        libc::SYS_membarrier => {
            let member = member()?;
            member.step(Operation::Any, pc)?;
            member.with(|state, _| state.memory.flush());
            None
        }
        _ => None,
    }
}

fn futex(arguments: [usize; 6], pc: usize, real: &dyn Fn() -> isize) -> Option<isize> {
    let [word, operation, value, time, other, mask] = arguments;
    let (value, time) = (value as u32, Given::in_register(time));
    let (limit, mask) = match operation as c_int & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME) {
        libc::FUTEX_WAIT => (Limit::After(time), u32::MAX),
        libc::FUTEX_WAIT_BITSET => (Limit::At(time), mask as u32),
        libc::FUTEX_WAKE => return Some(wake(word, u32::MAX, value, pc, real)),
        libc::FUTEX_WAKE_BITSET => return Some(wake(word, mask as u32, value, pc, real)),
        // To wake a waiter is as good as to move it.
        libc::FUTEX_REQUEUE | libc::FUTEX_CMP_REQUEUE | libc::FUTEX_WAKE_OP => {
            let result = wake(word, u32::MAX, u32::MAX, pc, real);
            step::wake(other, u32::MAX, usize::MAX);
            return Some(result);
        }
        // The kernel knows the owner of a lock that inherits priorities.
        _ => {
            super::pool::scatter();
            return None;
        }
    };
    let member = member().filter(|_| word != 0 && word % 4 == 0 && mask != 0)?;
    let word = Given::in_register(word);
    wait(member, (word.atomic(), value), mask, limit, pc)
}

/// The step of a call on `word`. Gives the role of std's operation whose step it shares, if any.
fn arrive(member: Member, word: usize, pc: usize) -> Option<Option<Role>> {
    let leader = roles::before_futex(member, word);
    match leader {
        Some(_) => member.with(|state, _| state.scheduler.run.touch(word, Use::Write))?,
        None => member.step(Operation::Write(word), pc)?,
    }
    Some(leader)
}

/// The kernel's side of a futex has full barriers. std's own types promise none.
fn barrier(member: Member, leader: Option<Role>) {
    if leader.is_none() {
        member.with(|state, thread| state.barrier(thread));
    }
}

fn wait(
    member: Member,
    (word, value): (&AtomicU32, u32),
    mask: u32,
    limit: Limit,
    pc: usize,
) -> Option<isize> {
    let object = word.as_ptr().addr();
    let leader = arrive(member, object, pc)?;
    let wait = Wait {
        cause: Cause::Futex,
        object: Some(object),
        mask,
        deadline: limit.deadline(member)?,
        is_parking: value == PARKED,
    };
    let (mut has_changed, has_read_stale) = (false, HAS_READ_STALE.take());
    let woken = member.wait_if(wait, pc, |state| {
        has_changed = word.load(SeqCst) != value;
        // A word that only unseen code has changed, such as the C++ library's count of
        // notifications, was read with an order that may have forbidden the stale read.
        let must_look_again = has_read_stale && value != 0 && !state.memory.knows(object);
        // Those would only wait again.
        let may_be_spurious = leader != Some(Role::Signal);
        !(has_changed
            || must_look_again
            || may_be_spurious && state.wakes_spuriously(member.index()))
    })?;
    barrier(member, leader);
    Some(match woken {
        None if has_changed => -libc::EAGAIN as isize,
        Some(_) if member.is_interrupted(Interruption::OfAll) => -libc::EINTR as isize,
        None | Some(Woken::Normally) => 0,
        Some(_) => -libc::ETIMEDOUT as isize,
    })
}

fn wake(word: usize, mask: u32, count: u32, pc: usize, real: &dyn Fn() -> isize) -> isize {
    let member = member().filter(|&it| {
        arrive(it, word, pc)
            .map(|leader| barrier(it, leader))
            .is_some()
    });
    let outside = real();
    if outside < 0 {
        return outside;
    }
    if let Some(member) = member.filter(|_| outside > 0) {
        member.with(|state, _| state.dispatcher.note_talk());
    }
    outside + step::wake(word, mask, count.max(1) as usize) as isize
}

/// Gives a member bytes that its token decides.
pub fn fill(buffer: Given<u8>, size: usize) -> Option<()> {
    let member = member().filter(|_| !buffer.is_null())?;
    let mut random = member.with(|state, _| racewatch_sched::Random::new(state.draw()))?;
    buffer
        .each(size)
        .for_each(|byte| byte.set(random.bits() as u8));
    Some(())
}
