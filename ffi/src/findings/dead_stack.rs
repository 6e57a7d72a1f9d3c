//! glibc unmaps the stacks of finished threads unseen. What it or the runtime maps there later, a
//! locale's tables say, would seem to race with the accesses to that stack. A stack that the
//! program has supplied goes only by calls that we see.

use racewatch_events::{Memory, Report};
use racewatch_rt::Detector;
use rustix::io::Errno;
use rustix::mm::{MsyncFlags, msync};

use crate::sys::errno::{self, keeping_errno};
use crate::sys::glibc;
use crate::sys::kernel::PAGE;

/// Whether the earlier access was a thread's to its own stack, and something else is there now.
pub fn explains(detector: &Detector, report: &Report) -> bool {
    let Report::Race(race) = report else {
        return false;
    };
    let (Memory::Stack(owner) | Memory::ThreadLocal(owner)) = race.memory else {
        return false;
    };
    let stack = detector.stack_of_finished(owner);
    // With nothing in its place, the pointer into the stack dangles.
    owner == race.previous.thread
        && stack.is_some_and(|stack| is_gone(stack.end))
        && is_mapped(race.address)
}

fn is_mapped(address: usize) -> bool {
    let page = (address - address % PAGE) as *mut _;
    // SAFETY: with this flag it changes nothing, and fails only where no page is.
    keeping_errno(|| unsafe { msync(page, PAGE, MsyncFlags::ASYNC) }) != Err(Errno::NOMEM)
}

fn is_gone(top: usize) -> bool {
    let mut words = vec![0usize; glibc::THREAD_RECORD_WORDS];
    let iov_len = size_of_val(&*words);
    let start = (top & !(align_of::<usize>() - 1)).saturating_sub(iov_len);
    let [to, from] = [words.as_mut_ptr().cast(), start as *mut _];
    let [to, from] = [to, from].map(|iov_base| libc::iovec { iov_base, iov_len });
    keeping_errno(|| {
        // SAFETY: the kernel checks the source, and the target has room.
        if unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } < 0 {
            // A sandbox may refuse the call, and then the report stands.
            return errno::get() == libc::EFAULT;
        }
        !glibc::holds_thread_record(start, &words)
    })
}
