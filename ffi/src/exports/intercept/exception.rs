//! Exceptions: the frames that they leave, and the counts of references to them.
//!
//! Each function here shares its member of a static library with one that a program cannot do
//! without. So a static link puts the library's in place of ours, and none lacks its real one.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use racewatch_abi::entry::FRAME_ADDRESS;

use crate::runtime::context::{self, with_thread};

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(usize, usize) -> c_int, argument: usize) -> c_int;
    fn _Unwind_GetCFA(frame: usize) -> usize;
    fn _Unwind_GetIP(frame: usize) -> usize;
    fn _Unwind_GetRegionStart(frame: usize) -> usize;
}

/// A walk from the unwinder out to the frame of a landing pad.
struct Walk {
    landing: usize,
    /// Whether each of the last two frames, the inner one first, was `_Unwind_Resume`.
    resumes: [bool; 2],
}

/// Pops the call that returns to `frame` if it is on top, and stops at the frame of the landing pad.
///
/// A function that resumes the unwinding has popped itself. In a recursion the entry then on top
/// has the same return address, and must stay.
extern "C" fn leave(frame: usize, walk: usize) -> c_int {
    const STOP: c_int = 4;
    // SAFETY: `land` has passed its own, and waits for the walk's end.
    let walk = unsafe { &mut *std::ptr::with_exposed_provenance_mut::<Walk>(walk) };
    // SAFETY: the unwinder passes a frame.
    let [function, pc, place] =
        [_Unwind_GetRegionStart, _Unwind_GetIP, _Unwind_GetCFA].map(|get| unsafe { get(frame) });
    let [callee_has_left, was_resume] = walk.resumes;
    walk.resumes = [was_resume, function == next!(_Unwind_Resume).get().addr()];
    let state = &context::current().state;
    let depth = state.depth.get();
    if !callee_has_left
        && (1..=state.capacity.get()).contains(&depth)
        // SAFETY: `frames` has room for `capacity` entries.
        && unsafe { *state.frames.get().add(depth - 1) } & FRAME_ADDRESS == pc
    {
        state.depth.set(depth - 1);
    }
    if place == walk.landing { STOP } else { 0 }
}

// It must have no entry of its own on the call stack.
export!("weak", "__racewatch_libc__Unwind_SetIP", land);

/// A personality routine calls this before each landing pad. C without `-fexceptions` has no pads
/// that would pop its frames, and our interceptors have none.
unsafe extern "C" fn land(frame: usize, pad: usize) {
    type SetIp = unsafe extern "C" fn(usize, usize);
    // SAFETY: the frame is the unwinder's, and that is the function's type.
    unsafe {
        let (landing, resumes) = (_Unwind_GetCFA(frame), [false; 2]);
        let mut walk = Walk { landing, resumes };
        _Unwind_Backtrace(leave, (&raw mut walk).expose_provenance());
        std::mem::transmute::<*mut libc::c_void, SetIp>(next!(_Unwind_SetIP).get())(frame, pad);
    }
}

/// The start of an `_Unwind_Exception`.
#[repr(C)]
struct Header {
    class: u64,
    cleanup: Option<unsafe extern "C" fn(c_int, *const Header)>,
}

/// libstdc++'s classes: an exception that holds its object, and one that rethrows another's.
const PRIMARY: u64 = u64::from_be_bytes(*b"GNUCC++\0");
const DEPENDENT: u64 = PRIMARY + 1;
/// How far its header and its count lie before an object.
const HEADER_OFFSET: usize = 32;
const COUNT_OFFSET: usize = 128;
/// How far the object's address lies before the header of a dependent exception.
const OBJECT_OFFSET: usize = 80;

/// # Safety
///
/// The caller must own the exception.
unsafe fn clean_up(header: *const Header) {
    const CAUGHT: c_int = 1;
    // SAFETY: the caller's promise.
    unsafe { (*header).cleanup.map(|cleanup| cleanup(CAUGHT, header)) };
}

/// # Safety
///
/// The caller must hold a reference to the thrown object.
unsafe fn count_of<'a>(object: usize) -> &'a AtomicI32 {
    // SAFETY: the caller's promise.
    unsafe { AtomicI32::from_ptr((object - COUNT_OFFSET) as *mut i32) }
}

/// Gives up a reference, with the edges that libstdc++'s own atomics would show.
///
/// # Safety
///
/// As for [`count_of`].
unsafe fn drop_reference(object: usize) {
    // SAFETY: the caller's promise.
    let count = unsafe { count_of(object) };
    if count.load(SeqCst) > 1 {
        with_thread(|thread| thread.release_at(object - COUNT_OFFSET));
    }
    if count
        .fetch_update(SeqCst, SeqCst, |count| (count > 1).then_some(count - 1))
        .is_err()
    {
        with_thread(|thread| thread.acquire_at(object - COUNT_OFFSET));
        // SAFETY: it is the last reference, which the clean-up drops.
        unsafe { clean_up((object - HEADER_OFFSET) as *const Header) };
    }
}

intercept! {
    // The end of the last handler calls it.
    fn _Unwind_DeleteException(header: *const Header) = |_, _| {
        // SAFETY: the caller owns the exception, and the class tells its layout.
        unsafe {
            let object = match (*header).class {
                PRIMARY => header.addr() + HEADER_OFFSET,
                DEPENDENT => *header.byte_sub(OBJECT_OFFSET).cast(),
                _ => return clean_up(header),
            };
            count_of(object).fetch_add(1, SeqCst);
            clean_up(header);
            drop_reference(object);
        }
    };

    fn _ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(pointer: *mut usize) = |_, _| {
        // SAFETY: an `exception_ptr` is null, or a reference to an object.
        unsafe {
            if *pointer != 0 {
                drop_reference(pointer.replace(0));
            }
        }
    };
}
