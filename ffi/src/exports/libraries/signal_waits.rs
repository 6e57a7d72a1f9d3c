//! Sending a signal happens before `sigwait` or a signalfd accepts it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{pid_t, pthread_t, signalfd_siginfo};
use racewatch_rt::{File, Kernel, Release, SpinLock};

use crate::exports::intercept::{notify, thread::pthread_self};
use crate::runtime::context::{Thread, with_runtime, with_thread};
use crate::sys::descriptor::Machine;
use crate::sys::given::Given;
use crate::sys::kernel;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Process,
    Thread(pthread_t),
    /// A thread, by the kernel's id for it.
    Task(pid_t),
}

static SENT: SpinLock<BTreeMap<(c_int, Target), Release>> = SpinLock::new(BTreeMap::new());
/// The numbers that have been a signalfd.
static READERS: SpinLock<BTreeSet<c_int>> = SpinLock::new(BTreeSet::new());
static HAS_READERS: AtomicBool = AtomicBool::new(false);

pub fn send(thread: &mut Thread, signal: c_int, target: Target) {
    if signal != 0 && thread.synchronises() {
        thread.release(SENT.lock().entry((signal, target)).or_default());
    }
}

pub fn sending(signal: c_int, target: Target) {
    with_thread(|thread| send(thread, signal, target));
}

/// `process` may also be a group, which ours may be in.
pub fn sending_to(process: pid_t, signal: c_int) {
    if process <= 0 || process as u32 == std::process::id() {
        sending(signal, Target::Process);
    }
}

pub fn accepted(signal: c_int) {
    with_thread(|thread| {
        let own = [
            Target::Thread(pthread_self()),
            Target::Task(kernel::thread_id()),
        ];
        let sent = SENT.lock();
        let senders =
            (own.into_iter().chain([Target::Process])).filter_map(|it| sent.get(&(signal, it)));
        let is_known = senders.inspect(|past| thread.acquire(past)).count() > 0;
        drop(sent);
        // It may be a timer's.
        if !is_known {
            notify::acquire_requests(thread);
        }
    });
}

pub fn opened(fd: c_int) {
    with_runtime(|_| READERS.lock().insert(fd));
    HAS_READERS.store(true, Relaxed);
}

/// Comes after any descriptor has given `size` bytes.
#[inline]
pub fn have_read(fd: c_int, signals: Given<signalfd_siginfo>, size: usize) {
    #[cold]
    fn accept(fd: c_int, signals: Given<signalfd_siginfo>, count: usize) {
        let is_reader = with_runtime(|_| READERS.lock().contains(&fd)) == Some(true);
        if is_reader && matches!(Machine.file(fd), Some(File::Nameless(_))) {
            (signals.each(count)).for_each(|it| accepted(it.read().ssi_signo as c_int));
        }
    }
    if HAS_READERS.load(Relaxed) && size % size_of::<signalfd_siginfo>() == 0 {
        accept(fd, signals, size / size_of::<signalfd_siginfo>());
    }
}
