//! glibc's own allocator, from which all of the program's blocks come.
//!
//! A library such as mimalloc may define the same names, also glibc's second ones. Its blocks have
//! no header, in whose cells we keep a block's size. Only glibc's definitions have these versions.

use std::sync::OnceLock;

use super::given::Given;

pub struct Allocator {
    pub malloc: extern "C" fn(usize) -> Given,
    pub calloc: extern "C" fn(usize, usize) -> Given,
    pub memalign: extern "C" fn(usize, usize) -> Given,
    pub realloc: extern "C" fn(Given, usize) -> Given,
    pub free: extern "C" fn(Given),
}

/// A look-up frees the message of the last that failed, so all are made at the first allocation.
#[inline(always)]
pub fn glibcs() -> &'static Allocator {
    static FOUND: OnceLock<Allocator> = OnceLock::new();
    FOUND.get_or_init(|| Allocator {
        malloc: next!(__libc_malloc@"GLIBC_2.2.5" as fn(usize) -> Given),
        calloc: next!(__libc_calloc@"GLIBC_2.2.5" as fn(usize, usize) -> Given),
        memalign: next!(__libc_memalign@"GLIBC_2.2.5" as fn(usize, usize) -> Given),
        realloc: next!(__libc_realloc@"GLIBC_2.2.5" as fn(Given, usize) -> Given),
        free: next!(__libc_free@"GLIBC_2.2.5" as fn(Given)),
    })
}
