//! Work that the kernel or libc does for a thread, while that goes on.

use crate::findings;
use crate::runtime::context::{Inside, Thread};

/// Lets `work` make accesses as `errand`, under the callers in `frames`.
pub fn run(inside: Inside, errand: &mut Thread, frames: &[usize], work: impl FnOnce(&mut Thread)) {
    errand.enter_lap();
    errand.leave(0);
    frames.iter().rev().for_each(|&pc| _ = errand.enter(pc));
    work(errand);
    findings::submit(inside, findings::sift(inside, errand.take_reports()));
}

/// The callers of the event at `pc`.
pub fn frames(thread: &Thread, pc: usize) -> Vec<usize> {
    thread.capture_stack(pc).frames.split_off(1)
}
