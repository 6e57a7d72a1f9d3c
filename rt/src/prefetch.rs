//! Asks for cache lines early. No load overtakes the taking of a lock, so the lines that are needed
//! after it would otherwise arrive one by one.

use std::arch::asm;
use std::arch::x86_64::{_MM_HINT_NTA, _MM_HINT_T0, _mm_prefetch};

/// Leaves other cores their copies of the line.
#[inline(always)]
pub fn to_read<T>(place: *const T) {
    // SAFETY: a prefetch may have any address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(place.cast()) };
}

/// For a line that is used once, and is not to push others out of the larger caches.
#[inline(always)]
pub(crate) fn to_pass<T>(place: *const T) {
    // SAFETY: as above.
    unsafe { _mm_prefetch::<_MM_HINT_NTA>(place.cast()) };
}

/// Takes the line from other cores at once, where a load and a store would ask twice.
#[inline(always)]
pub fn to_write<T>(place: *const T) {
    to_write_at::<0, T>(place);
}

/// The same for the line so many bytes on.
#[inline(always)]
pub(crate) fn to_write_at<const OFFSET: usize, T>(place: *const T) {
    // SAFETY: as above. Processors that lack the instruction skip it.
    unsafe {
        asm!("prefetchw [{} + {}]", in(reg) place, const OFFSET, options(readonly, nostack, preserves_flags));
    }
}
