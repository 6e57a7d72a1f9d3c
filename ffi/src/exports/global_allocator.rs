//! The blocks of a `#[global_allocator]` that has a heap of its own.
//!
//! One that is written in Rust is checked as any code is, and its blocks are carved. One in another
//! language, such as jemalloc, reuses memory between threads by means that may be invisible. So it
//! is treated as `malloc` is: its workings are not checked and make no edge, a new block has no
//! past, and to free one is to write it. Neither has room for our header before a block.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use racewatch_rt::{Detector, Ignore};

use super::of_std;
use crate::runtime::context::{Thread, with_thread, with_thread_inside, within};
use crate::sys::symbol::Caller;
use crate::turns;

/// It has made no block that is not `malloc`'s. One that only wraps `System` needs nothing here.
const MALLOC: u8 = 0;
const CHECKED: u8 = 1;
const FOREIGN: u8 = 2;
/// Beside one of those in the result of a beginning: the thread was hidden.
const HIDDEN: u8 = 4;

/// What the allocator has shown itself to be. It only rises.
static HEAP: AtomicU8 = AtomicU8::new(MALLOC);

thread_local!(static HAS_CALLED_OUT: Cell<bool> = const { Cell::new(false) });

export!("globl", "__racewatch_allocator_begin", begin);
export!("globl", "__racewatch_allocator_end", end);

#[unsafe(no_mangle)]
extern "C" fn __racewatch_foreign_allocation() {
    HAS_CALLED_OUT.set(true);
}

extern "C" fn begin(block: usize, size: usize, caller: Caller) -> u32 {
    HAS_CALLED_OUT.set(false);
    let heap = HEAP.load(Relaxed);
    if heap == MALLOC {
        return MALLOC.into();
    }
    // Its edges must not be lost. But the thread holds a lock that a search does not know of, and so
    // must keep its turn.
    let was_hidden = heap == CHECKED && of_std::unhide();
    if was_hidden {
        turns::set_stepless(true);
    }
    let begun = with_thread_inside(|thread, inside| {
        if heap == FOREIGN {
            thread.write(block, size, caller.pc());
            thread.begin_ignoring(Ignore::Accesses);
            thread.begin_ignoring(Ignore::Sync);
            return;
        }
        match inside.detector.block_size(block) {
            _ if size == 0 || was_hidden => {}
            None => thread.free_carved(block..block + size, caller.pc()),
            // It starts one of `malloc`'s, whose own free would seem to be the second.
            Some(whole) if whole != size => thread.write(block, size, caller.pc()),
            Some(_) => {}
        }
        thread.count_allocator(true);
    });
    (begun.map_or(MALLOC, |()| heap) | if was_hidden { HIDDEN } else { 0 }).into()
}

extern "C" fn end(
    begun: u32,
    block: usize,
    size: usize,
    old: usize,
    old_size: usize,
    caller: Caller,
) {
    let (heap, was_hidden) = (begun as u8 & !HIDDEN, begun as u8 & HIDDEN != 0);
    let block = match block {
        0 => old..old + old_size,
        _ => block..block + size,
    };
    let seen = with_thread_inside(|thread, inside| {
        if heap == FOREIGN {
            thread.end_ignoring(Ignore::Accesses);
            thread.end_ignoring(Ignore::Sync);
        } else if heap == CHECKED {
            thread.count_allocator(false);
        }
        if !block.is_empty() && !was_hidden {
            made(thread, &inside.detector, block.clone(), caller.pc());
        }
    });
    if (seen.is_none() || was_hidden) && HEAP.load(Relaxed) == CHECKED {
        within(|inside| made_unseen(&inside.detector, block));
    }
    if was_hidden {
        of_std::__racewatch_hide();
        turns::set_stepless(false);
    }
}

fn made(thread: &mut Thread, detector: &Detector, block: Range<usize>, pc: usize) {
    let known = HEAP.load(Relaxed);
    if known != FOREIGN && detector.block_size(block.start).is_some() {
        return;
    }
    // A call of `malloc` that leaves a block of its around this one has only fetched more memory.
    let is_foreign =
        known == FOREIGN || HAS_CALLED_OUT.get() && detector.live_block_at(block.start).is_none();
    let heap = if is_foreign { FOREIGN } else { CHECKED };
    if heap != known {
        HEAP.fetch_max(heap, Relaxed);
    }
    if is_foreign {
        detector.forget(block.clone());
        thread.write(block.start, block.len(), pc);
    } else {
        thread.carve(block, pc);
    }
}

fn made_unseen(detector: &Detector, block: Range<usize>) {
    if block.start != 0 && !block.is_empty() && detector.block_size(block.start).is_none() {
        detector.carve_unseen(block);
    }
}

/// A program that calls a method by name may get a block that is marked as freed. What it frees so
/// is not marked, since the method may be that of another allocator, whose memory will be reused.
#[unsafe(no_mangle)]
extern "C" fn __racewatch_allocator_method_begin() -> u32 {
    let enter =
        |thread: &mut Thread| (!thread.is_in_allocator()).then(|| thread.count_allocator(true));
    (HEAP.load(Relaxed) == CHECKED && with_thread(enter).flatten().is_some()).into()
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_allocator_method_end(begun: u32, block: usize, size: usize) {
    if begun != 0 {
        with_thread_inside(|thread, inside| {
            thread.count_allocator(false);
            made_unseen(&inside.detector, block..block + size);
        });
    }
}
