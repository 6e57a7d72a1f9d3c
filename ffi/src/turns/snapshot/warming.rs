//! Lets a copy take its page faults while it waits for a schedule.
//!
//! Faults are half of a short schedule, and schedules touch much the same pages. So the first copies
//! list theirs in a file as they exit, and later ones ask the kernel for those. That changes no contents,
//! so a list that is wrong or cut short only costs time.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, hint, ptr};

use rustix::fs::{Mode, OFlags};
use rustix::mm::{Advice, madvise};

use crate::runtime::context::Inside;
use crate::sys::errno::keeping_errno;
use crate::sys::kernel::PAGE;
use crate::sys::memory::{OwnMemory, mappings};
use crate::sys::signal::postponing_cancellation;

/// A schedule that touches more is long, and its spare copy should not hold as much again.
const MOST_PAGES: usize = 4096;
/// The page map of a larger mapping takes longer to read than it saves.
const LARGEST_MAPPING: usize = 256 << 20;
/// A fault on a file's page maps all of so many bytes, unless the kernel is told otherwise.
const FAULT_AROUND: usize = 64 << 10;
/// Less than what our heap gives back at once.
const HEAP_ROOM: usize = 1536 << 10;

/// The start, the length, and 1 if the pages are written.
type Stretch = [usize; 3];

static LIST: OnceLock<CString> = OnceLock::new();
static WAS_COLD: AtomicBool = AtomicBool::new(false);

/// Only what a snapshot has mapped can be warmed. A fresh process does the same, to get the same addresses.
pub fn make_room(_: Inside<'_>) {
    drop(hint::black_box(Vec::<u8>::with_capacity(HEAP_ROOM)));
}

/// The list of an earlier snapshot may be of other addresses.
pub fn begin(_: Inside<'_>, list: PathBuf) {
    let _ = fs::remove_file(&list);
    if let Ok(list) = CString::new(list.into_os_string().into_vec()) {
        LIST.get_or_init(|| list);
    }
}

/// For a new copy. It allocates nothing, so that all copies get the same addresses afterwards.
pub fn warm() {
    let open = |list| rustix::fs::open(list, OFlags::RDONLY, Mode::empty()).ok();
    let Some(list) = LIST.get().and_then(open) else {
        return WAS_COLD.store(true, Relaxed);
    };
    let mut stretches = [Stretch::default(); 64];
    while let Ok(size @ 1..) = rustix::io::read(&list, bytemuck::bytes_of_mut(&mut stretches)) {
        for &[start, length, is_written] in &stretches[..size / size_of::<Stretch>()] {
            let advice = match is_written {
                0 => Advice::LinuxPopulateRead,
                _ => Advice::LinuxPopulateWrite,
            };
            // SAFETY: neither changes any contents. What is not mapped yet, the kernel refuses.
            let _ = unsafe { madvise(ptr::without_provenance_mut(start), length, advice) };
        }
    }
}

/// The process exits. A copy that was warmed cannot tell which pages it has needed.
pub fn before_exit(_: Inside<'_>) {
    let list = LIST.get().filter(|_| WAS_COLD.load(Relaxed));
    let touched = || keeping_errno(|| postponing_cancellation(touched));
    if let Some((list, stretches)) = list.and_then(|list| Some((list, touched()?))) {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let list = rustix::fs::open(list, flags, Mode::RUSR);
        let _ = list.and_then(|it| rustix::io::write(it, bytemuck::cast_slice(&stretches)));
    }
}

fn touched() -> Option<Vec<Stretch>> {
    let memory = OwnMemory::open()?;
    let pages = (mappings()?.into_iter())
        .filter(|it| it.may_read && it.is_private && it.addresses.len() <= LARGEST_MAPPING)
        .flat_map(|it| {
            let first = it.addresses.start;
            let leads = move |address| address == first || address % FAULT_AROUND == 0;
            (memory.pages(it.addresses)).filter(move |&(address, page)| {
                page.is_own() || page.is_of_file() && leads(address)
            })
        });
    let mut stretches = Vec::<Stretch>::new();
    for (address, page) in pages.take(MOST_PAGES) {
        let is_written = usize::from(page.is_own());
        match stretches.last_mut() {
            Some([start, length, kind]) if (*start + *length, *kind) == (address, is_written) => {
                *length += PAGE;
            }
            _ => stretches.push([address, PAGE, is_written]),
        }
    }
    Some(stretches)
}
