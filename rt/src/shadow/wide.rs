//! Compares and fills rows of cells, four at a time where that pays.
//!
//! A vector's load or store stands for four relaxed ones, since no aligned 8 bytes of it are torn. In
//! assembly, other threads' accesses make it no data race.

use std::arch::asm;
use std::arch::x86_64::*;
use std::ops::Range;

use crate::cell::{Cell, Slot};

/// The fewest cells for which vectors pay.
pub(crate) const MANY: usize = 12;

#[inline(always)]
fn pays(cells: &[Slot]) -> bool {
    cells.len() >= MANY && is_x86_feature_detected!("avx2")
}

/// The bits in which any of a few cells differs from `pattern`.
#[inline(always)]
pub(super) fn few_differences(cells: &[Slot], pattern: u64) -> u64 {
    let mut all = 0;
    for cell in cells {
        all |= cell.get().0 ^ pattern;
        // Unrolling would cost the short ranges more than it saves.
        // SAFETY: it is empty.
        unsafe { asm!("", options(nomem, nostack, preserves_flags)) };
    }
    all
}

/// The same for any number.
#[inline(always)]
pub(super) fn differences(cells: &[Slot], pattern: u64) -> u64 {
    match pays(cells) {
        // SAFETY: the processor has the feature, and the cells are many.
        true => unsafe { many_differences(cells, pattern) },
        false => few_differences(cells, pattern),
    }
}

/// Stores `cell` in each.
#[inline(always)]
pub(super) fn fill(cells: &[Slot], cell: Cell) {
    match pays(cells) {
        // SAFETY: the processor has the feature, and the cells are many.
        true => unsafe { fill_many(cells, cell) },
        false => cells.iter().for_each(|slot| slot.set(cell)),
    }
}

/// Shows the start of each four of at least four cells. The last four may overlap those before.
#[inline(always)]
fn each_four(cells: &[Slot], mut show: impl FnMut(*const Slot)) {
    let Range { mut start, end } = cells.as_ptr_range();
    let last = end.wrapping_sub(4);
    while start < last {
        show(start);
        start = start.wrapping_add(4);
    }
    show(last);
}

#[target_feature(enable = "avx2")]
unsafe fn many_differences(cells: &[Slot], pattern: u64) -> u64 {
    // SAFETY: each load is of four of the cells.
    unsafe {
        let (patterns, mut all) = (_mm256_set1_epi64x(pattern as i64), _mm256_setzero_si256());
        each_four(cells, |four| {
            let difference;
            asm!(
                "vpxor {}, {}, [{}]",
                out(ymm_reg) difference,
                in(ymm_reg) patterns,
                in(reg) four,
                options(readonly, nostack, preserves_flags),
            );
            all = _mm256_or_si256(all, difference);
        });
        let lanes: [u64; 4] = std::mem::transmute(all);
        lanes.into_iter().fold(0, |all, lane| all | lane)
    }
}

#[target_feature(enable = "avx2")]
unsafe fn fill_many(cells: &[Slot], cell: Cell) {
    // SAFETY: each store is to four of the cells, which can change behind a shared reference.
    unsafe {
        let value = _mm256_set1_epi64x(cell.0 as i64);
        each_four(cells, |four| {
            asm!("vmovdqu [{}], {}", in(reg) four, in(ymm_reg) value, options(nostack, preserves_flags));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cell_counts_and_none_beside_them() {
        let row: [Slot; 40] = std::array::from_fn(|_| Slot::default());
        for (start, end) in (0..5).flat_map(|start| (start..40).map(move |end| (start, end))) {
            row.iter().for_each(|slot| slot.set(Cell(1)));
            fill(&row[start..end], Cell(6));
            for (at, slot) in row.iter().enumerate() {
                let is_inside = (start..end).contains(&at);
                let before = slot.get();
                assert_eq!(before.0, if is_inside { 6 } else { 1 });
                slot.set(Cell(before.0 | 1 << 63));
                assert_eq!(differences(&row[start..end], 6), u64::from(is_inside) << 63);
                slot.set(before);
            }
        }
    }
}
