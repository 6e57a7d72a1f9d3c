//! The calling thread's way into the runtime.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use libc::{siginfo_t, ucontext_t};
use racewatch_abi::entry::ThreadState;
use racewatch_abi::options::Options;
use racewatch_abi::shadow::stamp;
use racewatch_rt::hint::rare;

use super::deferred::Deferred;
use super::gate;
use super::process::{self, Notice, Runtime, runtime, tell};
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;

pub type Thread = racewatch_rt::Thread<'static>;

/// The thread-local block. Apart from the stamp it starts as zeros.
#[repr(C)]
pub struct Context {
    pub state: ThreadState,
    /// A leaked box while the thread is checked, and null before and after.
    thread: Cell<*mut Thread>,
    /// The thread is inside the runtime.
    busy: AtomicBool,
    /// It has a thread, and need not go by the gate before its next event.
    is_admitted: AtomicBool,
    /// It goes by the gate before every event, and so takes none of the short ways.
    is_escorted: Cell<bool>,
    /// Its `Thread` has finished, and libc is clearing up.
    ended: Cell<bool>,
    pub deferred: Deferred,
}

/// Proof that the calling thread is inside the runtime, where it may allocate and lock: no signal
/// handler and no interceptor re-enters, and `fork` waits. It leads to the runtime.
#[derive(Clone, Copy)]
pub struct Inside<'visit> {
    runtime: &'static Runtime,
    /// It ends with the visit, and stays on its thread.
    visit: PhantomData<*const &'visit ()>,
}

impl Inside<'_> {
    /// The caller has made the thread busy, for as long as the value lives.
    pub(super) fn new(runtime: &'static Runtime) -> Self {
        let visit = PhantomData;
        Self { runtime, visit }
    }

    pub fn runtime(self) -> &'static Runtime {
        self.runtime
    }
}

impl Deref for Inside<'_> {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        self.runtime
    }
}

// In assembly, since `thread_local!` can neither be exported nor choose its model.
std::arch::global_asm!(
    ".pushsection .tdata.__racewatch_thread,\"awT\",@progbits",
    ".p2align 6",
    ".globl __racewatch_thread",
    ".type __racewatch_thread,@tls_object",
    "__racewatch_thread:",
    ".quad {stamp}",
    ".zero {size} - 8",
    ".size __racewatch_thread, {size}",
    ".popsection",
    stamp = const stamp(0),
    size = const size_of::<Context>(),
);

/// The reference must not outlive the calling thread.
#[inline(always)]
pub fn current() -> &'static Context {
    let context: *const Context;
    // SAFETY: this is the initial-exec sequence, and the block is a valid `Context` from the start.
    unsafe {
        std::arch::asm!(
            "mov {0}, fs:0",
            "add {0}, [rip + __racewatch_thread@GOTTPOFF]",
            out(reg) context,
            options(pure, nomem, nostack),
        );
        &*context
    }
}

impl Context {
    pub fn is_busy(&self) -> bool {
        self.busy.load(SeqCst)
    }

    #[inline(always)]
    pub fn become_busy(&self) {
        self.busy.store(true, Relaxed);
        // Signal handlers read it.
        compiler_fence(SeqCst);
    }

    /// Makes the thread go by the gate before its next event.
    pub fn summon(&self) {
        self.is_admitted.store(false, SeqCst);
    }

    /// Makes it do so before every event.
    pub fn escort(&self) {
        self.is_escorted.set(true);
        self.summon();
    }

    /// The thread, if it is admitted.
    ///
    /// # Safety
    ///
    /// The caller has made it busy, and uses the result only while that lasts.
    #[inline(always)]
    unsafe fn admitted<'a>(&self) -> Option<&'a mut Thread> {
        // SAFETY: it is the leaked box then, and `busy` keeps this the only reference.
        (self.is_admitted.load(Relaxed)).then(|| unsafe {
            std::hint::assert_unchecked(!self.thread.get().is_null());
            &mut *self.thread.get()
        })
    }

    /// Ends being busy, and runs the signal handler that has waited for that.
    #[inline(always)]
    pub fn leave(&self) {
        self.busy.store(false, Release);
        compiler_fence(SeqCst);
        if self.deferred.is_waiting() {
            self.deferred.deliver();
        }
    }

    /// Keeps a signal until the thread leaves the runtime, if it is inside and the signal can wait.
    pub(super) fn hold_back(
        &self,
        signal: c_int,
        handler: usize,
        info: Given<siginfo_t>,
        machine: Given<ucontext_t>,
    ) -> bool {
        self.is_busy() && self.deferred.hold(signal, handler, info, machine)
    }

    /// The running fiber.
    pub fn thread(&self) -> *mut Thread {
        self.thread.get()
    }

    /// # Safety
    ///
    /// `fiber` is a leaked box that has been handed this context's state.
    pub unsafe fn set_thread(&self, fiber: *mut Thread) {
        self.thread.set(fiber);
    }

    /// Makes the calling thread busy, if it is checked and not yet busy.
    #[inline(always)]
    pub fn enter(&'static self) -> bool {
        if self.busy.load(Relaxed) {
            rare();
            return false;
        }
        self.become_busy();
        self.is_admitted.load(Relaxed) || wait_for_thread(self)
    }

    /// Follows a successful [`enter`](Self::enter), and leaves.
    #[inline(always)]
    fn run<R>(&self, event: impl FnOnce(&mut Thread) -> R) -> R {
        // SAFETY: it is the leaked box, and `busy` keeps this the only reference.
        let thread = unsafe { &mut *self.thread.get() };
        let result = event(thread);
        if thread.has_reports() {
            submit(thread);
        }
        self.leave();
        result
    }

    /// Starts to check the calling thread as `thread`.
    pub fn begin(&'static self, _: Inside<'_>, mut thread: Thread) {
        // SAFETY: the context lives as long as its system thread, and `end` runs before that ends.
        unsafe { thread.move_state_to(NonNull::from(&self.state)) };
        self.thread.set(Box::into_raw(Box::new(thread)));
        gate::list(self);
    }

    /// Stops checking the context's thread, which must be outside `with_thread`.
    pub fn end(&'static self) -> Option<Thread> {
        self.ended.set(true);
        self.summon();
        gate::unlist(self);
        let thread = NonNull::new(self.thread.replace(ptr::null_mut()))?;
        // SAFETY: `begin` leaked the box, and the pointer is gone now.
        Some(*unsafe { Box::from_raw(thread.as_ptr()) })
    }
}

/// Runs `event` on the calling thread's side of the detector, and reports the races that it finds.
///
/// Does nothing inside the runtime, before it has started, and after the thread has ended.
#[inline(always)]
pub fn with_thread<R>(event: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    let context = current();
    if !context.enter() {
        return None;
    }
    Some(context.run(event))
}

/// [`with_thread`] for work that needs the proof too.
#[inline(always)]
pub fn with_thread_inside<R>(event: impl FnOnce(&mut Thread, Inside<'_>) -> R) -> Option<R> {
    let runtime = runtime()?;
    with_thread(|thread| event(thread, Inside::new(runtime)))
}

/// [`with_thread`] for the most frequent events. The last call of `event` is to [`leave`], and all
/// unusual cases go to `otherwise`: so nothing is saved around either.
#[inline(always)]
pub fn with_thread_or(event: impl FnOnce(&mut Thread), otherwise: impl FnOnce()) {
    let context = current();
    if context.busy.load(Relaxed) {
        rare();
        return;
    }
    context.become_busy();
    // SAFETY: it is busy until the event's last call.
    match unsafe { context.admitted() } {
        Some(thread) => event(thread),
        None => {
            rare();
            // A signal that came meanwhile is delivered when `otherwise` leaves the runtime.
            context.busy.store(false, Release);
            otherwise()
        }
    }
}

/// Leaves the runtime, with the thread if it may have reports.
#[inline(always)]
pub fn leave(thread: Option<&mut Thread>) {
    if let Some(thread) = thread.filter(|thread| thread.has_reports()) {
        submit(thread);
    }
    current().leave();
}

/// [`with_thread`] for an `event` that finds nothing and may decline, as this does in all unusual
/// cases. The caller then uses `with_thread`, which also delivers a signal that came meanwhile.
#[inline(always)]
pub fn try_with_thread<R>(event: impl FnOnce(&mut Thread) -> Option<R>) -> Option<R> {
    let context = current();
    if context.busy.load(Relaxed) {
        rare();
        return None;
    }
    context.become_busy();
    // SAFETY: it is busy until the event has ended.
    let result = unsafe { context.admitted() }.and_then(event);
    match result {
        Some(_) => context.leave(),
        None => context.busy.store(false, Release),
    }
    result
}

#[cold]
#[inline(never)]
fn submit(thread: &mut Thread) {
    within(|inside| tell(Notice::Reports(thread, inside)));
}

/// Returns whether the context has a thread and may use it. It is still busy then.
#[cold]
#[inline(never)]
fn wait_for_thread(context: &'static Context) -> bool {
    context.leave();
    if context.thread.get().is_null() && !context.ended.get() {
        with_runtime(|inside| tell(Notice::ForeignThread(inside)));
    }
    if context.thread.get().is_null() {
        return false;
    }
    loop {
        gate::wait_until_open();
        begin_due_lap();
        context.become_busy();
        context.is_admitted.store(true, SeqCst);
        if !gate::is_closed() {
            // SAFETY: it is the leaked box, and `busy` keeps this the only reference.
            unsafe { &mut *context.thread.get() }.enter_lap();
            context.is_escorted.get().then(|| context.summon());
            return true;
        }
        context.summon();
        context.leave();
    }
}

fn begin_due_lap() {
    let due = runtime().filter(|it| it.detector.is_lap_due());
    if let Some(runtime) = due.filter(|_| keeping_errno(gate::try_to_close)) {
        // Another thread may have been here first.
        if runtime.detector.is_lap_due() {
            keeping_errno(|| runtime.detector.begin_lap());
        }
        gate::open();
    }
}

/// Runs `work` inside the runtime, also on a thread that is not checked.
///
/// Does nothing inside the runtime, and before it has started.
pub fn with_runtime<R>(work: impl FnOnce(Inside<'_>) -> R) -> Option<R> {
    let runtime = runtime().filter(|_| !current().is_busy())?;
    Some(gate::pass(|| work(Inside::new(runtime))))
}

/// [`with_runtime`] for what the program's hooks may call, whose thread is inside already.
pub fn within<R>(work: impl FnOnce(Inside<'_>) -> R) -> Option<R> {
    match current().is_busy() {
        true => runtime().map(Inside::new).map(work),
        false => with_runtime(work),
    }
}

/// [`within`] for a thread that will never go on, wherever it was.
pub fn at_crash(work: impl FnOnce(Option<&Thread>, Inside<'_>)) {
    // SAFETY: it is the leaked box or null, and whoever has borrowed it never runs again.
    within(|inside| work(unsafe { current().thread().as_ref() }, inside));
}

/// Makes the runtime, unless it is there or being made, and says whether it did.
pub fn start(
    prepare: impl FnOnce() -> Options,
    upward: fn(Notice),
    begin: impl FnOnce(Inside<'_>),
) -> bool {
    let is_first = runtime().is_none() && !current().is_busy();
    if is_first {
        current().become_busy();
        begin(Inside::new(process::install(prepare(), upward)));
        current().leave();
    }
    is_first
}
