//! System calls that may fail without harm. libc's functions would set the program's `errno`, and
//! some are cancellation points.

use std::ops::Range;

const SYSTEM_PAGE: usize = 4096;

pub(crate) fn sleep(nanoseconds: i64) {
    let time = libc::timespec {
        tv_sec: 0,
        tv_nsec: nanoseconds,
    };
    let address = std::ptr::from_ref(&time).expose_provenance();
    // SAFETY: the kernel only reads `time`.
    unsafe { call(libc::SYS_nanosleep, [address, 0, 0]) };
}

/// Takes their memory from the whole pages in `range`.
///
/// # Safety
///
/// They are private and anonymous, and hold zeros until it returns.
pub(crate) unsafe fn discard(range: Range<usize>) {
    let pages = range.start.next_multiple_of(SYSTEM_PAGE)..range.end & !(SYSTEM_PAGE - 1);
    let advice = libc::MADV_DONTNEED as usize;
    // SAFETY: such pages come back as zeros.
    unsafe { call(libc::SYS_madvise, [pages.start, pages.len(), advice]) };
}

/// Gives the pages of `bytes` their memory now, which costs half as much as a fault for each. A kernel
/// before 5.14 refuses.
pub(crate) fn populate<T: ?Sized>(bytes: &T) {
    advise(bytes, libc::MADV_POPULATE_WRITE);
}

/// Keeps huge pages out of a table of which little is used. Where they are the default, each touch
/// would take 2 MiB.
pub(crate) fn keep_sparse<T>(table: &T) {
    advise(table, libc::MADV_NOHUGEPAGE);
}

/// `advice` changes no contents.
fn advise<T: ?Sized>(bytes: &T, advice: libc::c_int) {
    let start = std::ptr::from_ref(bytes).addr();
    let pages = start - start % SYSTEM_PAGE..start + size_of_val(bytes);
    // SAFETY: the pages are mapped, and keep their contents.
    unsafe {
        call(
            libc::SYS_madvise,
            [pages.start, pages.len(), advice as usize],
        )
    };
}

unsafe fn call(number: libc::c_long, [first, second, third]: [usize; 3]) {
    // SAFETY: the caller vouches for the call, and these are the registers that it changes.
    unsafe {
        std::arch::asm!(
            "syscall",
            inout("rax") number => _,
            in("rdi") first,
            in("rsi") second,
            in("rdx") third,
            out("rcx") _,
            out("r11") _,
            options(nostack),
        );
    }
}
