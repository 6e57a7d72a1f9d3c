//! Exceptions: the frames that they leave, and the counts of references to them.
//!
//! Each function here shares its member of a static library with one that a program cannot do
//! without. So a static link puts the library's in place of ours, and none lacks its real one.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;

use racewatch_abi::entry::FRAME_ADDRESS;

use crate::runtime::context::{self, with_thread};
use crate::sys::given::Given;
use crate::sys::unwinder::{self, Frame};

/// Pops the calls that the unwinder has left, out to the frame of the landing pad.
///
/// A function that resumes the unwinding has popped itself. In a recursion the entry then on top
/// has the same return address, and must stay.
fn leave(landing: Frame) {
    let (state, resume) = (
        &context::current().state,
        next!(_Unwind_Resume).get().addr(),
    );
    // Whether each of the last two frames, the inner one first, was `_Unwind_Resume`.
    let mut resumes = [false; 2];
    unwinder::walk(|frame| {
        let [callee_has_left, was_resume] = resumes;
        resumes = [was_resume, frame.function() == resume];
        let depth = state.depth.get();
        if !callee_has_left
            && (1..=state.capacity.get()).contains(&depth)
            // SAFETY: `frames` has room for `capacity` entries.
            && unsafe { *state.frames.get().add(depth - 1) } & FRAME_ADDRESS == frame.pc()
        {
            state.depth.set(depth - 1);
        }
        frame.place() != landing.place()
    });
}

// It must have no entry of its own on the call stack.
export!("weak", "__racewatch_libc__Unwind_SetIP", land);

/// A personality routine calls this before each landing pad. C without `-fexceptions` has no pads
/// that would pop its frames, and our interceptors have none.
extern "C" fn land(frame: Frame, pad: usize) {
    leave(frame);
    next!(_Unwind_SetIP as fn(Frame, usize))(frame, pad);
}

/// The start of an `_Unwind_Exception`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    class: u64,
    cleanup: Option<extern "C" fn(c_int, Given<Header>)>,
}

/// libstdc++'s classes: an exception that holds its object, and one that rethrows another's.
const PRIMARY: u64 = u64::from_be_bytes(*b"GNUCC++\0");
const DEPENDENT: u64 = PRIMARY + 1;
/// How far its header and its count lie before an object.
const HEADER_OFFSET: usize = 32;
const COUNT_OFFSET: usize = 128;
/// How far the object's address lies before the header of a dependent exception.
const OBJECT_OFFSET: usize = 80;

fn clean_up(header: Given<Header>) {
    const CAUGHT: c_int = 1;
    if let Some(cleanup) = header.read().cleanup {
        cleanup(CAUGHT, header);
    }
}

/// Gives up a reference to a thrown object, with the edges that libstdc++'s own atomics would show.
fn drop_reference(object: Given) {
    let count = object.before(COUNT_OFFSET);
    if count.atomic().load(SeqCst) > 1 {
        with_thread(|thread| thread.release_at(count.addr()));
    }
    let unless_last = |count| (count > 1).then(|| count - 1);
    if (count.atomic().fetch_update(SeqCst, SeqCst, unless_last)).is_err() {
        with_thread(|thread| thread.acquire_at(count.addr()));
        // That drops the last one.
        clean_up(object.before(HEADER_OFFSET));
    }
}

intercept! {
    // The end of the last handler calls it.
    fn _Unwind_DeleteException(header: Given<Header>) = |_, _| {
        let object: Given = match header.read().class {
            PRIMARY => header.field(HEADER_OFFSET),
            DEPENDENT => header.before(OBJECT_OFFSET).read(),
            _ => return clean_up(header),
        };
        object.before(COUNT_OFFSET).atomic().fetch_add(1, SeqCst);
        clean_up(header);
        drop_reference(object);
    };

    // An `exception_ptr` is null, or a reference to an object.
    fn _ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(pointer: Given<Given>) = |_, _| {
        let object = pointer.read();
        if !object.is_null() {
            pointer.set(Given::NULL);
            drop_reference(object);
        }
    };
}
