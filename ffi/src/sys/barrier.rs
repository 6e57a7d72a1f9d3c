//! A memory barrier on every thread of the process, for which those threads do nothing.

use std::ptr;

use rustix::io::Result;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};
use rustix::thread::{self, MembarrierCommand, Timespec};

use super::failure::fail;
use super::kernel::PAGE;

/// Far longer than a processor keeps a store to itself.
const DRAIN: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 1_000_000,
};

pub fn on_all_threads() {
    // A sandbox may refuse it.
    let outcome = thread::membarrier(MembarrierCommand::RegisterPrivateExpedited)
        .and_then(|()| thread::membarrier(MembarrierCommand::PrivateExpedited))
        .or_else(|_| by_protecting_a_page());
    if let Err(error) = outcome {
        let number = error.raw_os_error();
        fail(format_args!(
            "cannot stop the other threads: the system refuses membarrier, and mmap or \
             mprotect (error {number})"
        ));
    }
}

/// To take a page's rights away, the kernel interrupts each processor that runs the process. On those
/// that drop a translation without an interrupt, only the pause helps.
fn by_protecting_a_page() -> Result<()> {
    let rights = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the page is new, and ours alone.
    unsafe {
        let page = mm::mmap_anonymous(ptr::null_mut(), PAGE, rights, MapFlags::PRIVATE)?;
        page.cast::<u8>().write_volatile(1);
        mm::mprotect(page, PAGE, MprotectFlags::empty())?;
        mm::munmap(page, PAGE)?;
    }
    let _ = thread::nanosleep(&DRAIN);
    Ok(())
}
