//! The frames that exceptions leave.
//!
//! The function here shares its member of a static library with one that a program cannot do
//! without. So a static link puts the library's in place of ours.

use racewatch_abi::entry::FRAME_ADDRESS;

use crate::runtime::context;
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
    crate::turns::thread::unwinds();
    next!(_Unwind_SetIP as fn(Frame, usize))(frame, pad);
}
