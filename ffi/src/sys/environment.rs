//! The process's first stack, which is all there is before libc's constructors have run.

use std::ffi::{CStr, c_char};

unsafe extern "C" {
    safe static __libc_stack_end: *const usize;
    static mut environ: *const *const c_char;
}

pub fn stack_top() -> usize {
    __libc_stack_end.addr()
}

/// The bytes of the pointer to the variables.
pub fn list() -> std::ops::Range<usize> {
    let start = (&raw const environ).addr();
    start..start + size_of::<usize>()
}

/// A variable of the environment. Only for the start, when there is one thread.
pub fn variable(name: &str) -> Option<&'static CStr> {
    // SAFETY: nobody writes `environ` meanwhile. The stack starts with the number of arguments, the
    // arguments, and a null.
    let entries: *const *const c_char = unsafe {
        match environ.is_null() {
            true => __libc_stack_end.add(*__libc_stack_end + 2).cast(),
            false => environ,
        }
    };
    (0..)
        // SAFETY: the search stops at the null entry.
        .map(|index| unsafe { *entries.add(index) })
        .take_while(|entry| !entry.is_null())
        // SAFETY: an entry is a C string, and libc frees none.
        .map(|entry| unsafe { CStr::from_ptr(entry) }.to_bytes_with_nul())
        .find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
        .and_then(|value| CStr::from_bytes_with_nul(value).ok())
}
