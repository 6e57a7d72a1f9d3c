//! Two tasks that one thread runs in a row could have run at once. So the first tasks from each place
//! in the code run as threads of the detector, which know only what OpenMP promises them.
//!
//! A task may use data of the thread that runs it. One that asks which that is gets **bound**: it
//! follows all that its thread has done, and precedes all that the thread itself does next. The same
//! holds for one that meets another of its thread, if that has used thread-local variables.

use std::cell::Cell;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use racewatch_events::Report;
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
    /// All that has run on it before the present strand.
    past: Release,
    /// The part of it that was bound.
    bound: Release,
}

thread_local! {
    static CARRIER: Cell<*mut Carrier> = const { Cell::new(std::ptr::null_mut()) };
    /// A strand runs that is not bound.
    static IS_FREE: Cell<bool> = const { Cell::new(false) };
}

/// The thread must be inside the runtime.
fn with_carrier(event: impl FnOnce(&mut Carrier)) {
    let carrier = CARRIER.replace(std::ptr::null_mut());
    let mut carrier = match carrier.is_null() {
        true => Box::default(),
        // SAFETY: it is the box that is leaked below.
        false => unsafe { Box::from_raw(carrier) },
    };
    event(&mut carrier);
    CARRIER.set(Box::into_raw(carrier));
}

/// A strand that runs, and what it has interrupted. It ends on the same system thread.
pub struct Strand {
    outer: usize,
    was_free: bool,
    top: usize,
}

/// None if the place has had its strands.
pub fn apart(thread: &mut Thread, name: &'static str, [pc, site]: [usize; 2]) -> Option<Apart> {
    (USES.at(site).load(Relaxed) < STRANDS).then(|| Apart {
        origin: thread.origin(pc),
        site,
        name,
    })
}

/// The machine stack is the system thread's, and the part below `top` is dead.
fn switch(inside: Inside, running: &mut Thread, next: *mut Thread, top: usize) {
    inside.detector.forget(running.stack().start..top);
    with_carrier(|carrier| running.release(&mut carrier.past));
    let frames = running.save_stack();
    // SAFETY: `running` is on this context's state, and `next` is a leaked box that rests.
    unsafe {
        running.hand_state_to(&mut *next);
        (*next).restore_stack(frames);
        context::current().set_thread(next);
    }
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
        })
    };
    with_thread_inside(enter).flatten()
}

pub fn leave(strand: Strand) {
    let ended = with_thread_inside(|running, inside| {
        if !IS_FREE.replace(strand.was_free) {
            with_carrier(|carrier| running.release(&mut carrier.bound));
        }
        let ended = context::current().thread();
        let outer = std::ptr::with_exposed_provenance_mut(strand.outer);
        switch(inside, running, outer, strand.top);
        ended
    });
    if !strand.was_free {
        with_thread(|outer| with_carrier(|carrier| outer.acquire(&carrier.bound)));
    }
    // SAFETY: `enter` has leaked the box, and it runs no more.
    with_runtime(|_| ended.map(|ended| drop(unsafe { Box::from_raw(ended) }.finish())));
}

fn bind_now(thread: &mut Thread) {
    IS_FREE.set(false);
    with_carrier(|carrier| thread.acquire(&carrier.past));
}

/// The running task asks which thread runs it.
pub fn bind() {
    if IS_FREE.get() {
        with_thread(bind_now);
    }
}

/// Drops the races between strands of this system thread, if they may be on data of its own.
pub fn excuse(inside: Inside, thread: &mut Thread, reports: &mut Vec<Report>) {
    if CARRIER.get().is_null() {
        return;
    }
    let system_id = |number| inside.detector.system_id(number);
    let is_in_a_row = |report: &Report| match report {
        Report::Race(race) => {
            let [one, other] = [race.current.thread, race.previous.thread];
            one != other && system_id(one) == system_id(other)
        }
        _ => false,
    };
    if !reports.iter().any(is_in_a_row) {
        return;
    }
    // SAFETY: it has no preconditions.
    let errno = unsafe { libc::__errno_location() }.addr();
    let mut has_own_data = false;
    module::each(|module| {
        let variables = module.thread_locals();
        let is_on =
            |it: &Report| matches!(it, Report::Race(race) if variables.contains(&race.address));
        // libc's variables lead to none of the program's data.
        has_own_data |= match variables.contains(&errno) {
            true => reports.iter().any(is_on),
            false => variables.start != 0 && thread.is_used(variables),
        };
    });
    if has_own_data {
        reports.retain(|report| !is_in_a_row(report));
        bind_now(thread);
    }
}

/// Frames of the functions that the caller calls lie below this.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, preserves_flags)) };
    pointer
}
