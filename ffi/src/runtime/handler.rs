//! Runs the program's signal handlers, and finds what they must not do.

use std::cell::Cell;
use std::ffi::c_int;

use racewatch_events::{LapseKind, Stack};

use super::context::{with_runtime, with_thread};
use super::process::{Notice, tell};
use crate::sys::{errno, unwinder};

/// What `errno` is as a handler starts. No call sets it so.
const MARK: c_int = 0x7277;

/// How a signal has come to its thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// Anywhere, perhaps inside the allocator.
    Interrupting,
    /// Inside the thread's own `kill`. Others may send it too, but `errno` is not in use.
    Sent,
    /// Where the thread has asked for it: by `raise`, a fault, or a wait such as `sigsuspend`.
    Invited,
}

thread_local! {
    /// How a signal that comes now comes.
    static ARRIVAL: Cell<Arrival> = const { Cell::new(Arrival::Interrupting) };
    /// The signal whose handler may not allocate, or 0. A jump out of the handler leaves it set.
    static GUARDED: Cell<c_int> = const { Cell::new(0) };
}

/// Runs `send`, which signals the calling thread or its process.
pub fn sending<R>(arrival: Arrival, send: impl FnOnce() -> R) -> R {
    let outer = ARRIVAL.replace(arrival);
    let result = send();
    ARRIVAL.set(outer);
    result
}

/// Runs `call`, which calls the handler at the address `handler`.
pub(super) fn run(signal: c_int, handler: usize, is_invited: bool, call: &mut dyn FnMut()) {
    // The handler may never return, and other signals may interrupt it.
    let sent = ARRIVAL.replace(Arrival::Interrupting);
    if is_invited || sent == Arrival::Invited {
        call();
    } else {
        tell(Notice::Interrupted);
        let before = errno::get();
        errno::set(MARK);
        guarded(signal, call);
        if errno::get() == MARK {
            errno::set(before);
        } else if sent != Arrival::Sent && signal != libc::SIGTERM {
            // After SIGTERM a program is on its way out, so ThreadSanitizer lets it pass.
            report(LapseKind::SpoiltErrno, signal, handler + 1);
        }
    }
    ARRIVAL.set(sent);
}

/// Its frame shows that a handler is still running.
#[inline(never)]
fn guarded(signal: c_int, call: &mut dyn FnMut()) {
    let outer = GUARDED.replace(signal);
    call();
    GUARDED.set(outer);
}

/// The interceptor that `pc` stands for allocates or frees.
#[cold]
pub fn check_allocation(pc: usize) {
    if GUARDED.get() == 0 {
        return;
    }
    match with_runtime(|_| unwinder::is_within(guarded as *const () as usize)) == Some(true) {
        true => report(LapseKind::SignalUnsafe, GUARDED.get(), pc),
        false => GUARDED.set(0),
    }
}

fn report(kind: LapseKind, signal: c_int, pc: usize) {
    with_thread(|thread| {
        let stack = match kind {
            LapseKind::SignalUnsafe => thread.capture_stack(pc),
            _ => Stack {
                frames: vec![pc],
                cut: false,
            },
        };
        thread.lapse(kind, stack, signal as u32);
    });
}
