//! The entries of a clock that changed lately, sorted by thread.

use crate::epoch::{Epoch, ThreadId};

/// The length from which a list is worth vectors and guesses.
const LONG: usize = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Entry(pub(super) ThreadId, pub(super) Epoch);

/// As `binary_search`.
#[inline(always)]
pub(super) fn search(list: &[Entry], thread: ThreadId) -> Result<usize, usize> {
    // The threads of a pool have consecutive numbers, and are the newest.
    let distance = list
        .last()
        .map_or(0, |last| last.0.0.wrapping_sub(thread.0));
    let guess = list.len().wrapping_sub(1 + distance as usize);
    match list.get(guess) {
        Some(entry) if entry.0 == thread => Ok(guess),
        _ => list.binary_search_by_key(&thread, |entry| entry.0),
    }
}

/// Joins entry by entry, for as long as the lists name the same threads. Returns how far it got.
#[inline(always)]
pub(super) fn join_alike(mine: &mut [Entry], theirs: &[Entry]) -> usize {
    let mut at = 0;
    if theirs.len() >= LONG && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature.
        at = unsafe { join_fours(mine, theirs) };
    }
    let pairs = mine[at..].iter_mut().zip(&theirs[at..]);
    let alike = pairs.take_while(|(mine, theirs)| mine.0 == theirs.0);
    alike.fold(at, |count, (mine, theirs)| {
        mine.1 = mine.1.max(theirs.1);
        count + 1
    })
}

/// Joins the entries of the threads that both lists name. Returns how many of their others are news.
#[inline(always)]
pub(super) fn join_common(
    mine: &mut [Entry],
    theirs: &[Entry],
    is_news: impl Fn(Entry) -> bool,
) -> usize {
    let (mut at, mut missing) = (0, 0);
    for &entry in theirs {
        while mine.get(at).is_some_and(|it| it.0 < entry.0) {
            at += 1;
        }
        match mine.get_mut(at) {
            Some(own) if own.0 == entry.0 => {
                own.1 = own.1.max(entry.1);
                at += 1;
            }
            _ => missing += usize::from(is_news(entry)),
        }
    }
    missing
}

/// Adds those others to the first `length` entries of `mine`, which has just the room for them.
#[inline(always)]
pub(super) fn merge(
    mine: &mut [Entry],
    mut length: usize,
    theirs: &[Entry],
    is_news: impl Fn(Entry) -> bool,
) {
    let mut end = mine.len();
    for &entry in theirs.iter().rev() {
        while end > length && length > 0 && mine[length - 1].0 > entry.0 {
            (end, length) = (end - 1, length - 1);
            mine[end] = mine[length];
        }
        if end == length {
            return;
        }
        if (length == 0 || mine[length - 1].0 != entry.0) && is_news(entry) {
            end -= 1;
            mine[end] = entry;
        }
    }
}

#[target_feature(enable = "avx2")]
unsafe fn join_fours(mine: &mut [Entry], theirs: &[Entry]) -> usize {
    use std::arch::x86_64::*;

    /// The bytes of four entries that are their threads.
    const THREADS: i32 = 0x0f0f_0f0f;
    let mut at = 0;
    for (mine, theirs) in mine.chunks_exact_mut(4).zip(theirs.chunks_exact(4)) {
        // SAFETY: four entries are eight integers, and fill a vector.
        unsafe {
            let old = _mm256_loadu_si256(mine.as_ptr().cast());
            let other = _mm256_loadu_si256(theirs.as_ptr().cast());
            let equal = _mm256_movemask_epi8(_mm256_cmpeq_epi32(old, other));
            if equal & THREADS != THREADS {
                break;
            }
            // Most entries agree, and their cache lines can stay shared.
            if equal != -1 {
                _mm256_storeu_si256(mine.as_mut_ptr().cast(), _mm256_max_epu32(old, other));
            }
        }
        at += 4;
    }
    at
}
