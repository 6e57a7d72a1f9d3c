//! Keeps the addresses of the latest large blocks that were freed.
//!
//! glibc unmaps such a block. A use after free would then only fault, or land in whatever is mapped
//! there next. So its memory goes back to the system at once, but its addresses only later.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ops::Range;

use racewatch_rt::{FreedBlock, SpinLock};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous, munmap};
use rustix::process::{Resource, getrlimit};

use crate::runtime::context::{Inside, with_runtime};
use crate::sys::blocks::glibcs;
use crate::sys::given::Given;
use crate::sys::kernel::PAGE;

/// The two latest are kept at any size, and up to `MOST_BLOCKS` while they fit in `MOST_BYTES`.
const FEWEST_BLOCKS: usize = 2;
const MOST_BLOCKS: usize = 256;
const MOST_BYTES: usize = 512 << 20;
/// They take at most this fraction of a limit on the address space, which the program may need.
const SHARE_OF_LIMIT: usize = 16;

/// Oldest first.
static KEPT: SpinLock<VecDeque<Kept>> = SpinLock::new(VecDeque::new());

#[derive(PartialEq)]
struct Kept {
    pages: Range<usize>,
    /// The block that glibc has yet to free. Without one, the pages are a mapping of ours.
    block: Option<usize>,
}

fn pages_of(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / PAGE * PAGE..bytes.end.next_multiple_of(PAGE)
}

fn share_of_limit() -> usize {
    let limits = [Resource::As, Resource::Data].map(|it| getrlimit(it).current);
    let limit = limits.into_iter().flatten().min();
    limit.map_or(usize::MAX, |limit| limit as usize / SHARE_OF_LIMIT)
}

fn forget(inside: Inside, bytes: Range<usize>) {
    inside.detector.forget(bytes.clone());
    inside.detector.give_back(bytes);
}

/// Takes over the freed block at `start`, whose `bytes` begin with glibc's header, and says whether
/// it has.
pub fn hold(inside: Inside, start: usize, bytes: Range<usize>) -> bool {
    let pages = pages_of(&bytes);
    let freed = inside.detector.freed_block(start);
    let Some(freed) = freed.filter(|_| pages.len() <= share_of_limit()) else {
        return false;
    };
    inside.detector.mark_freed(freed);
    inside.detector.give_back(bytes);
    let unused = start.next_multiple_of(PAGE)..pages.end;
    // SAFETY: the pages are the freed block's alone, and hold nothing of glibc's.
    let _ = unsafe {
        madvise(
            unused.start as *mut c_void,
            unused.len(),
            Advice::LinuxDontNeed,
        )
    };
    add(
        inside,
        Kept {
            pages,
            block: Some(start),
        },
    );
    true
}

/// A block that glibc is about to move or to unmap.
pub struct Leaving {
    pages: Range<usize>,
    block: FreedBlock,
}

impl Leaving {
    /// Forgets the `bytes` of the block at `start`, since code that we do not see may map them next.
    pub fn new(inside: Inside, start: usize, bytes: Range<usize>) -> Option<Self> {
        let (block, pages) = (inside.detector.freed_block(start), pages_of(&bytes));
        forget(inside, bytes);
        block.map(|block| Self { pages, block })
    }

    /// Takes the addresses back, if they are free.
    pub fn reclaim(self) {
        let Self { pages, block } = self;
        with_runtime(|inside| {
            if pages.len() <= share_of_limit() && reserve(&pages) {
                inside.detector.mark_freed(block);
                add(inside, Kept { pages, block: None });
            }
        });
    }
}

fn add(inside: Inside, latest: Kept) {
    let (share, mut kept) = (share_of_limit(), KEPT.lock());
    // It may have been freed twice.
    if !kept.contains(&latest) {
        kept.push_back(latest);
    }
    let is_over = |kept: &VecDeque<Kept>| {
        let bytes: usize = kept.iter().map(|it| it.pages.len()).sum();
        bytes > share
            || kept.len() > MOST_BLOCKS
            || kept.len() > FEWEST_BLOCKS && bytes > MOST_BYTES
    };
    while let Some(Kept { pages, block }) = is_over(&kept).then(|| kept.pop_front()).flatten() {
        forget(inside, pages.clone());
        match block {
            Some(block) => (glibcs().free)(Given::in_register(block)),
            // SAFETY: `reserve` mapped these pages, and nothing of ours is in them.
            None => _ = unsafe { munmap(pages.start as *mut c_void, pages.len()) },
        }
    }
}

/// The pages can be used, since some accesses are checked only after they are made.
fn reserve(pages: &Range<usize>) -> bool {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::FIXED_NOREPLACE;
    // SAFETY: with these flags it replaces nothing.
    match unsafe { mmap_anonymous(pages.start as *mut c_void, pages.len(), access, flags) } {
        Ok(start) if start.addr() != pages.start => {
            // SAFETY: a kernel that does not know the last flag has just mapped these for us.
            let _ = unsafe { munmap(start, pages.len()) };
            false
        }
        result => result.is_ok(),
    }
}
