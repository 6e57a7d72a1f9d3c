//! A thread's stack, and the thread-local variables that glibc carves out of it.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;

use libc::pthread_attr_t;

use crate::runtime::context;
use crate::sys::glibc;
use crate::sys::module;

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
    static FOUND: OnceLock<ThreadLocals> = OnceLock::new();
    FOUND.get_or_init(|| {
        let mut all = Vec::new();
        module::each(|module| all.push(module.thread_locals()));
        // The executable comes first.
        ThreadLocals {
            own: (all[0].start.wrapping_sub(context_address()), all[0].len()),
            total: all.iter().map(Range::len).sum(),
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
pub fn with_room(mut copy: pthread_attr_t) -> Option<pthread_attr_t> {
    let least = thread_locals().total + ROOM_FOR_FRAMES;
    glibc::asked_stack_size(&copy).filter(|&size| size < least)?;
    // SAFETY: it changes one field. The copy is never destroyed, since the original owns its parts.
    (unsafe { libc::pthread_attr_setstacksize(&mut copy, least) } == 0).then_some(copy)
}

/// The same for threads that ask for no size. If the variables fill the default, glibc adds 2 KiB.
pub fn make_room_by_default() {
    let mut defaults = MaybeUninit::uninit();
    // SAFETY: the attributes are used only if they were filled in.
    unsafe {
        if pthread_getattr_default_np(defaults.as_mut_ptr()) == 0 {
            if let Some(roomy) = with_room(defaults.assume_init()) {
                pthread_setattr_default_np(&roomy);
            }
            libc::pthread_attr_destroy(defaults.as_mut_ptr());
        }
    }
}
