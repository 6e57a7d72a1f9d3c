//! Two tasks that one thread runs in a row could have run at once. So the first tasks from each place
//! in the code run as threads of the detector, which know only what OpenMP promises them.
//!
//! A task may use data of the thread that runs it, if it knows which that is. So one that asks, or
//! that uses a thread-local variable, is **tied** to its thread, as the thread's own work is. What
//! is tied to one thread is ordered. A task that is not could have run anywhere, and races with all.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use racewatch_events::{Race, Report, ThreadNumber};
use racewatch_rt::Release;

use super::task::Apart;
use crate::runtime::context::{
    self, Inside, Thread, with_runtime, with_thread, with_thread_inside,
};
use crate::sys::{kernel, module};

/// Each place in the code has so many strands.
const STRANDS: u16 = 256;

/// Counts uses by the place in the code.
pub struct Uses([AtomicU16; 1021]);

impl Uses {
    pub const fn new() -> Self {
        Self([const { AtomicU16::new(0) }; 1021])
    }

    pub fn at(&self, site: usize) -> &AtomicU16 {
        &self.0[site % self.0.len()]
    }

    /// Counts one, unless there have been `limit`.
    pub fn spend(&self, site: usize, limit: u16) -> bool {
        let next = |uses| (uses < limit).then(|| uses + 1);
        self.at(site).fetch_update(Relaxed, Relaxed, next).is_ok()
    }
}

static USES: Uses = Uses::new();

/// A system thread that has run strands.
#[derive(Default)]
struct Carrier {
    /// The threads of the detector that are tied to it, and have left it at least once.
    tied: BTreeSet<ThreadNumber>,
    /// All that those had done by then.
    past: Release,
}

thread_local! {
    static CARRIER: Cell<*mut Carrier> = const { Cell::new(std::ptr::null_mut()) };
    /// A strand runs that does not follow its carrier's past.
    static IS_FREE: Cell<bool> = const { Cell::new(false) };
}

/// The thread must be inside the runtime.
fn with_carrier<R>(event: impl FnOnce(&mut Carrier) -> R) -> R {
    let carrier = CARRIER.replace(std::ptr::null_mut());
    let mut carrier = match carrier.is_null() {
        true => Box::default(),
        // SAFETY: it is the box that is leaked below.
        false => unsafe { Box::from_raw(carrier) },
    };
    let result = event(&mut carrier);
    CARRIER.set(Box::into_raw(carrier));
    result
}

/// The system thread's copy of each module's thread-local variables.
fn thread_locals() -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    module::each(|module| blocks.push(module.thread_locals()));
    blocks.retain(|block| block.start != 0);
    blocks
}

fn is_tied(running: &Thread) -> bool {
    // SAFETY: it has no preconditions.
    let errno = unsafe { libc::__errno_location() }.addr();
    // libc's variables lead to none of the program's data.
    let is_used = |block: Range<usize>| !block.contains(&errno) && running.has_accessed(block);
    !IS_FREE.get()
        || with_carrier(|carrier| carrier.tied.contains(&running.number()))
        || thread_locals().into_iter().any(is_used)
}

/// A strand that runs, and what it has interrupted. It ends on the same system thread.
pub struct Strand {
    outer: usize,
    was_free: bool,
    top: usize,
    site: usize,
}

/// None if the place has had its strands.
pub fn apart(thread: &mut Thread, name: &'static str, [pc, site]: [usize; 2]) -> Option<Apart> {
    (USES.at(site).load(Relaxed) < STRANDS).then(|| Apart {
        origin: thread.origin(pc),
        site,
        name,
    })
}

/// The machine stack is the system thread's, and the part below `top` is dead. Returns whether
/// `running` is tied.
fn switch(inside: Inside, running: &mut Thread, next: *mut Thread, top: usize) -> bool {
    inside.detector.forget(running.stack().start..top);
    let is_tied = is_tied(running);
    if is_tied {
        with_carrier(|carrier| {
            carrier.tied.insert(running.number());
            running.release(&mut carrier.past);
        });
    }
    let frames = running.save_stack();
    // SAFETY: `running` is on this context's state, and `next` is a leaked box that rests.
    unsafe {
        running.hand_state_to(&mut *next);
        (*next).restore_stack(frames);
        context::current().set_thread(next);
    }
    is_tied
}

pub fn enter(apart: Apart, top: usize) -> Option<Strand> {
    let enter = |running: &mut Thread, inside: Inside| {
        if !running.stack().contains(&top) || !USES.spend(apart.site, STRANDS) {
            return None;
        }
        let mut strand = running.strand(apart.origin);
        strand.set_name(apart.name);
        strand.set_system_id(kernel::thread_id() as u32);
        let outer = context::current().thread().expose_provenance();
        switch(inside, running, Box::into_raw(Box::new(strand)), top);
        Some(Strand {
            outer,
            was_free: IS_FREE.replace(true),
            top,
            site: apart.site,
        })
    };
    with_thread_inside(enter).flatten()
}

/// Returns the strand's place in the code, if it was tied.
pub fn leave(strand: Strand) -> Option<usize> {
    let (ended, was_tied) = with_thread_inside(|running, inside| {
        let ended = context::current().thread();
        let outer = std::ptr::with_exposed_provenance_mut(strand.outer);
        (ended, switch(inside, running, outer, strand.top))
    })?;
    IS_FREE.set(true);
    if !strand.was_free {
        tie();
    }
    // SAFETY: `enter` has leaked the box, and it runs no more.
    with_runtime(|_| drop(unsafe { Box::from_raw(ended) }.finish()));
    was_tied.then_some(strand.site)
}

fn follow_carrier(thread: &mut Thread) {
    IS_FREE.set(false);
    with_carrier(|carrier| thread.acquire(&carrier.past));
}

/// The running task asks which thread runs it.
pub fn tie() {
    if IS_FREE.get() {
        with_thread(follow_carrier);
    }
}

/// Drops the races that come of running in a row on this system thread: those on its thread-local
/// variables, and those between what is tied to it.
pub fn excuse(inside: Inside, thread: &mut Thread, reports: &mut Vec<Report>) {
    if CARRIER.get().is_null() {
        return;
    }
    let system_id = |number| inside.detector.system_id(number);
    let mut is_excused = |race: &Race| {
        let [one, other] = [race.current.thread, race.previous.thread];
        if one == other || system_id(one) != system_id(other) {
            return false;
        }
        let are_tied = with_carrier(|carrier| carrier.tied.contains(&other)) && is_tied(thread);
        if are_tied {
            follow_carrier(thread);
        }
        are_tied || (thread_locals().iter()).any(|block| block.contains(&race.address))
    };
    reports.retain(|report| !matches!(report, Report::Race(race) if is_excused(race)));
}

/// Frames of the functions that the caller calls lie below this.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, preserves_flags)) };
    pointer
}
