//! The process's one set of [`Channels`].

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use racewatch_rt::{Act, Channels, File, Ignore, Kernel, Release, SpinLock};

use crate::runtime::context::{Inside, Thread, with_thread_inside};
use crate::sys::descriptor::Machine;

static CHANNELS: SpinLock<Channels> = SpinLock::new(Channels::new());
/// With `io_sync=2`, all output.
static EVERYTHING: SpinLock<Option<Release>> = SpinLock::new(None);
static OUTPUTS: AtomicUsize = AtomicUsize::new(0);

/// Changes with each output, before that reaches the kernel.
pub fn outputs() -> usize {
    OUTPUTS.load(Relaxed)
}

/// What the kernel has said of a descriptor.
pub type Known = Option<(c_int, Option<File>)>;

/// Which way data goes in a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    In,
    Out,
    Neither,
}

/// Asks before the lock is taken.
pub fn look_at(fd: c_int) -> Known {
    (fd >= 0).then(|| (fd, Machine.file(fd)))
}

/// Runs `event`, if the thread is checked.
#[inline(never)]
pub fn with(way: Way, known: Known, pc: usize, event: &mut dyn FnMut(&mut Channels, &mut Act)) {
    with_thread_inside(|thread, inside| on(thread, inside, way, known, pc, event));
}

/// The same for any thread of the detector.
pub fn on(
    thread: &mut Thread,
    inside: Inside,
    way: Way,
    known: Known,
    pc: usize,
    event: &mut dyn FnMut(&mut Channels, &mut Act),
) {
    let (kernel, io_sync) = (&Machine, inside.options.io_sync);
    if io_sync == 0 {
        thread.begin_ignoring(Ignore::Sync);
    }
    let mut act = Act {
        thread,
        kernel,
        known,
        pc,
    };
    event(&mut CHANNELS.lock(), &mut act);
    if way == Way::Out {
        OUTPUTS.fetch_add(1, Relaxed);
    }
    match (io_sync, way) {
        (0, _) => thread.end_ignoring(Ignore::Sync),
        (2, Way::In) => thread.acquire(EVERYTHING.lock().get_or_insert_default()),
        (2, Way::Out) => thread.release(EVERYTHING.lock().get_or_insert_default()),
        _ => {}
    }
}
