//! `dlopen` and `dlclose`: a new library's addresses have no past, and what one call's constructors
//! or destructors do happens before a later call.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use racewatch_rt::{Backoff, SpinLock};

use crate::exports::libraries::{patched, rebind, statics};
use crate::findings;
use crate::runtime::context::{self, with_runtime, with_thread};
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;
use crate::sys::module;
use crate::sys::scope::Scope;

/// Stands around the loader's own lock, so that a call's edges are made before the next begins.
/// It holds the id of the process, by which a forked child knows that the holder is gone.
static TURN: AtomicU32 = AtomicU32::new(0);
static KNOWN: SpinLock<Vec<Range<usize>>> = SpinLock::new(Vec::new());

thread_local! {
    /// Constructors and destructors may call the loader again.
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
    /// The innermost call has `RTLD_DEEPBIND`.
    static IS_DEEP: Cell<bool> = const { Cell::new(false) };
    /// The thread's turn has loaded a library.
    static CHANGED: Cell<bool> = const { Cell::new(false) };
}

fn loaded() -> Vec<Range<usize>> {
    let mut modules = Vec::new();
    module::each(|module| modules.push(module.addresses()));
    modules
}

pub fn start() {
    *KNOWN.lock() = loaded();
}

/// Forgets the past of the modules that have come or gone. Returns whether there were any.
fn notice_changes() -> bool {
    let changed = with_runtime(|runtime| {
        let now = loaded();
        let before = std::mem::replace(&mut *KNOWN.lock(), now.clone());
        let come = now.iter().filter(|module| !before.contains(module));
        let gone = before.iter().filter(|module| !now.contains(module));
        come.chain(gone)
            .for_each(|module| runtime.detector.forget(module.clone()));
        if now != before {
            // They know only the thread-locals of the modules that there were.
            crate::turns::pool::dismiss(runtime);
            statics::keep_only(runtime, &now);
            patched::adopt(runtime, |it| !before.contains(&it.addresses()));
        }
        now != before
    });
    changed.unwrap_or(false)
}

/// The loader allocates between mapping a library and running its constructors, and that is the
/// only sign that we get of the moment.
pub fn on_allocation() {
    if HAS_TURN.get() && notice_changes() {
        CHANGED.set(true);
    }
}

fn in_turn<R>(is_closing: bool, call: impl FnOnce() -> R) -> R {
    if context::current().is_busy() || HAS_TURN.get() {
        return call();
    }
    let (process, mut backoff) = (std::process::id(), Backoff::default());
    keeping_errno(|| {
        let take = |holder| (holder != process).then_some(process);
        while TURN.fetch_update(Acquire, Relaxed, take).is_err() {
            backoff.wait();
        }
    });
    HAS_TURN.set(true);
    with_thread(|thread| thread.acquire_at(TURN.as_ptr().addr()));
    let result = call();
    // A library's users have closed it before the destructors run that the last of them starts.
    if notice_changes() | CHANGED.take() | is_closing {
        with_thread(|thread| thread.release_at(TURN.as_ptr().addr()));
    }
    HAS_TURN.set(false);
    TURN.store(0, Release);
    result
}

/// Comes from a constructor, by when its library and all that have come with it are relocated.
pub fn on_constructor() {
    if HAS_TURN.get() {
        adopt();
    }
}

fn adopt() {
    keeping_errno(|| with_runtime(|inside| rebind::adopt(inside, IS_DEEP.get())));
}

intercept! {
    // The loader takes the search path and `$ORIGIN` from its caller's module.
    fn dlopen(path: Given, flags: c_int) -> usize = |_, _, caller| in_turn(false, || {
        let was_deep = IS_DEEP.replace(flags & libc::RTLD_DEEPBIND != 0);
        // SAFETY: the function takes those two.
        let handle = unsafe { Scope::at(caller).call(next!(dlopen).get(), path.addr(), flags as usize) };
        if handle != 0 {
            adopt();
        }
        IS_DEEP.set(was_deep);
        handle
    });

    fn dlclose(handle: usize) -> c_int = |real, _| in_turn(true, || {
        findings::remember_modules();
        let status = real(handle);
        if status == 0 {
            adopt();
        }
        status
    });
}
