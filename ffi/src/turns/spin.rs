//! Waits a moment without sleeping. Most turns are short, and waking a core costs many times more.

use std::arch::x86_64::_rdtsc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::sys::kernel;

/// For how many cycles a thread offers its core before it sleeps.
const PATIENCE: u64 = 200_000;
/// If one offer takes this many, another program has taken it for a whole time slice. A thread that
/// sleeps gets the core back sooner.
const TAKEN: u64 = 1_500_000;
/// How many waits then sleep at once. It doubles each time that happens again soon.
const FIRST_RESPITE: u32 = 256;
const LONGEST_RESPITE: u32 = 1 << 16;

/// A short process is better off not to try.
static WAITS_TO_SKIP: AtomicU32 = AtomicU32::new(FIRST_RESPITE);
static RESPITE: AtomicU32 = AtomicU32::new(FIRST_RESPITE);

fn cycles() -> u64 {
    // SAFETY: every x86-64 has the instruction.
    unsafe { _rdtsc() }
}

/// Returns when `is_over`, or when it is better to sleep.
pub fn briefly(is_over: impl Fn() -> bool) {
    if (WAITS_TO_SKIP.fetch_update(Relaxed, Relaxed, |waits| waits.checked_sub(1))).is_ok() {
        return;
    }
    let (start, respite) = (cycles(), RESPITE.load(Relaxed));
    let mut last = start;
    while !is_over() && last.wrapping_sub(start) < PATIENCE {
        kernel::yield_now();
        let before = std::mem::replace(&mut last, cycles());
        if last.wrapping_sub(before) > TAKEN {
            WAITS_TO_SKIP.store(respite, Relaxed);
            return RESPITE.store((2 * respite).min(LONGEST_RESPITE), Relaxed);
        }
    }
    if respite > FIRST_RESPITE {
        RESPITE.store(respite - respite / 128, Relaxed);
    }
}
