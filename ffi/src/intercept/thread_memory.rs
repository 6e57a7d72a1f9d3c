//! A thread's stack, and the thread-local variables that glibc carves out of it.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;

use libc::pthread_attr_t;

use crate::context;

/// Checked code has larger frames, and the runtime's and the loader's come on top of them.
const ROOM_FOR_FRAMES: usize = 256 << 10;

unsafe extern "C" {
    fn pthread_getattr_default_np(attributes: *mut pthread_attr_t) -> c_int;
    fn pthread_setattr_default_np(attributes: *const pthread_attr_t) -> c_int;
}

/// The same in every thread.
struct ThreadLocals {
    /// The executable's: their distance from a thread's context, and their size.
    own: (usize, usize),
    /// The size of those of all modules that were loaded at the start.
    total: usize,
}

fn thread_locals() -> &'static ThreadLocals {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module, and `to` is the list below.
        unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            let segment = headers.iter().find(|header| header.p_type == libc::PT_TLS);
            let size = segment.map_or(0, |segment| segment.p_memsz as usize);
            (*to.cast::<Vec<_>>()).push(((*info).dlpi_tls_data.addr(), size));
        }
        0
    }
    static FOUND: OnceLock<ThreadLocals> = OnceLock::new();
    FOUND.get_or_init(|| {
        let mut modules = Vec::<(usize, usize)>::new();
        // SAFETY: the callback adds to such a list. The executable comes first.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut modules).cast()) };
        ThreadLocals {
            own: (modules[0].0.wrapping_sub(context_address()), modules[0].1),
            total: modules.iter().map(|module| module.1).sum(),
        }
    })
}

fn context_address() -> usize {
    std::ptr::from_ref(context::current()).addr()
}

/// The calling thread's copy of the executable's thread-local variables.
pub fn program_thread_locals() -> Range<usize> {
    let (distance, size) = thread_locals().own;
    let start = context_address().wrapping_add(distance);
    start..start + size
}

/// A copy of the attributes with a larger stack, if the one that they ask libc for leaves too
/// little beside the thread-local variables.
pub fn with_room(attributes: *const pthread_attr_t) -> Option<pthread_attr_t> {
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    let least = thread_locals().total + ROOM_FOR_FRAMES;
    // SAFETY: the program vouches for the attributes. The copy is read and never destroyed.
    unsafe {
        let mut copy = *attributes.as_ref()?;
        libc::pthread_attr_getstack(&copy, &mut start, &mut size);
        // Without a stack of the program's, the end that glibc keeps is null.
        let is_small = start.addr().wrapping_add(size) == 0 && (1..least).contains(&size);
        let is_set = is_small && libc::pthread_attr_setstacksize(&mut copy, least) == 0;
        is_set.then_some(copy)
    }
}

/// The same for threads that ask for no size. If the variables fill the default, glibc adds 2 KiB.
pub fn make_room_by_default() {
    let mut defaults = MaybeUninit::uninit();
    // SAFETY: the attributes are used only if they were filled in.
    unsafe {
        if pthread_getattr_default_np(defaults.as_mut_ptr()) == 0 {
            with_room(defaults.as_ptr()).map(|roomy| pthread_setattr_default_np(&roomy));
            libc::pthread_attr_destroy(defaults.as_mut_ptr());
        }
    }
}
