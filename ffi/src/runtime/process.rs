//! The process's one detector.

use std::ffi::c_int;
use std::sync::OnceLock;

use libc::{sighandler_t, siginfo_t, ucontext_t};
use racewatch_abi::options::Options;
use racewatch_abi::shadow::MAP_SIZE;
use racewatch_events::Crash;
use racewatch_rt::{Config, Detector, Map};

use super::context::{Inside, Thread};
use crate::sys::given::Given;

pub struct Runtime {
    pub detector: Detector,
    pub options: Options,
    upward: fn(Notice),
}

/// What the lower layers tell the higher ones, through the one hook that start-up installs.
pub enum Notice<'visit> {
    /// The calling thread has reports to take.
    Reports(&'visit mut Thread, Inside<'visit>),
    /// The calling thread did not come from our `pthread_create`, and is not checked yet.
    ForeignThread(Inside<'visit>),
    /// The program's handler of this signal has returned.
    Handled(c_int),
    /// The handler of this signal waits until the calling thread has its turn in a search.
    Postponed(c_int),
    /// The calling thread has left the runtime, and this handler of a signal can run now.
    Delivery(sighandler_t, c_int, Given<siginfo_t>, Given<ucontext_t>),
    /// A handler is about to run that may have interrupted the allocator.
    Interrupted,
    /// A signal is about to end the process.
    Crash(Crash),
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// The runtime, once it has started. The dynamic loader allocates before that.
#[inline]
pub fn runtime() -> Option<&'static Runtime> {
    RUNTIME.get()
}

pub(super) fn install(options: Options, upward: fn(Notice)) -> &'static Runtime {
    let mut config = Config::with_history_size(options.history_size.into());
    config.on_lap_due = || super::context::current().summon();
    config.lock_order = options.detect_deadlocks;
    if options.explain_all {
        config.trailed_atomics = u64::MAX;
    }
    RUNTIME.get_or_init(|| Runtime {
        // SAFETY: the map is in `.bss`, and this runs once.
        detector: unsafe { Detector::with_map(config, map()) },
        options,
        upward,
    })
}

pub fn tell(notice: Notice) {
    if let Some(runtime) = runtime() {
        (runtime.upward)(notice);
    }
}

std::arch::global_asm!(
    ".pushsection .bss.__racewatch_map,\"aw\",@nobits",
    ".p2align 12",
    ".globl __racewatch_map",
    ".type __racewatch_map,@object",
    "__racewatch_map:",
    ".zero {size}",
    ".size __racewatch_map, {size}",
    ".popsection",
    size = const MAP_SIZE,
);

#[inline(always)]
pub fn map() -> &'static Map {
    // The type is opaque to C.
    #[allow(improper_ctypes)]
    unsafe extern "C" {
        static __racewatch_map: Map;
    }
    // SAFETY: it is defined above, as zeros, and changes only through atomics.
    unsafe { &__racewatch_map }
}
