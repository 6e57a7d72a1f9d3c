//! A signal that comes while its thread is inside the runtime. Its handler runs as soon as the thread
//! leaves, which is a matter of instructions, so that it is checked like other code.
//! In a search, one that comes between a thread's turns waits for the next.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::{self, MaybeUninit, offset_of};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use libc::{sighandler_t, siginfo_t, ucontext_t};

use super::process::{Notice, tell};
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;
use crate::sys::signal::{PROGRAM_SIGNALS, bit, swap_mask};

/// These cannot wait when the thread has caused them itself.
pub const FAULTS: [c_int; 7] = {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS]
};

/// The kernel's mask of the code that a signal has interrupted, which it restores from there.
pub fn interrupted_mask(machine: Given<ucontext_t>) -> Given<u64> {
    machine.field(offset_of!(ucontext_t, uc_sigmask))
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Postponing {
    No = 0,
    Yes,
    /// The search has heard of the signal that waits.
    Told,
}

/// All other signals are blocked while one waits.
#[repr(C)]
pub struct Deferred {
    /// 0 if none waits.
    signal: Cell<c_int>,
    postponing: Cell<Postponing>,
    handler: Cell<sighandler_t>,
    /// The kernel's masks: during the handler, and of the code that was interrupted.
    masks: Cell<[u64; 2]>,
    info: Cell<MaybeUninit<siginfo_t>>,
}

impl Deferred {
    #[inline(always)]
    pub fn is_waiting(&self) -> bool {
        self.signal.get() != 0
    }

    pub fn waiting(&self) -> Option<c_int> {
        self.is_waiting().then(|| self.signal.get())
    }

    /// From now on a signal waits outside the runtime too.
    pub fn postpone(&self) {
        self.postponing.set(Postponing::Yes);
        compiler_fence(SeqCst);
    }

    /// Ends that, and returns whether it has run a handler.
    pub fn resume(&self) -> bool {
        self.postponing.set(Postponing::No);
        compiler_fence(SeqCst);
        self.is_waiting().then(|| self.deliver()).is_some()
    }

    /// Returns whether the signal is postponed.
    pub(super) fn hold_for_turn(
        &self,
        signal: c_int,
        handler: usize,
        info: Given<siginfo_t>,
        machine: Given<ucontext_t>,
    ) -> bool {
        let is_postponing = self.postponing.get() != Postponing::No;
        let is_held = is_postponing && self.hold(signal, handler, info, machine);
        is_held.then(|| self.deliver()).is_some()
    }

    /// Returns whether the signal can wait.
    pub(super) fn hold(
        &self,
        signal: c_int,
        handler: usize,
        info: Given<siginfo_t>,
        machine: Given<ucontext_t>,
    ) -> bool {
        if FAULTS.contains(&signal) || self.is_waiting() {
            return false;
        }
        let others = (FAULTS.iter()).fold(PROGRAM_SIGNALS, |mask, &fault| mask & !bit(fault));
        let (during, mask) = (swap_mask(Some(&others)), interrupted_mask(machine));
        self.info.set(MaybeUninit::new(info.read()));
        self.masks.set([during, mask.read()]);
        mask.set(mask.read() | others);
        self.handler.set(handler);
        compiler_fence(SeqCst);
        self.signal.set(signal);
        true
    }

    #[cold]
    #[inline(never)]
    pub fn deliver(&self) {
        match self.postponing.get() {
            Postponing::No => {}
            Postponing::Yes => {
                self.postponing.set(Postponing::Told);
                return tell(Notice::Postponed(self.signal.get()));
            }
            Postponing::Told => return,
        }
        let (signal, handler, [during, interrupted]) =
            (self.signal.take(), self.handler.get(), self.masks.get());
        // SAFETY: zeros are a valid context.
        let (mut info, mut machine) = (self.info.get(), unsafe { mem::zeroed::<ucontext_t>() });
        keeping_errno(|| {
            // SAFETY: the context is only looked at, never resumed.
            unsafe { libc::getcontext(&mut machine) };
            let (info, machine) = (Given::of(&mut info).cast(), Given::of(&mut machine));
            interrupted_mask(machine).set(interrupted);
            swap_mask(Some(&during));
            tell(Notice::Delivery(handler, signal, info, machine));
            swap_mask(Some(&interrupted));
        });
    }

    /// A forked child has no pending signals.
    pub fn discard(&self) {
        if self.signal.take() != 0 {
            swap_mask(Some(&self.masks.get()[1]));
        }
    }
}
