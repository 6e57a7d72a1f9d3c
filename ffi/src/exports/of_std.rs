//! What Rust's std does for its own sake. `racewatch_abi::entry` describes the entry points.

use std::cell::Cell;

use racewatch_abi::entry::PrivateCall;

use crate::findings::failing;
use crate::runtime::context::{self, Thread, with_thread};
use crate::turns;

thread_local!(static IS_HIDDEN: Cell<bool> = const { Cell::new(false) });

/// A busy thread's events are dropped, and what it allocates has no past.
#[unsafe(no_mangle)]
pub extern "C" fn __racewatch_hide() -> u32 {
    let hides = context::current().enter();
    IS_HIDDEN.set(hides || IS_HIDDEN.get());
    hides.into()
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_unhide(hidden: u32) {
    if hidden != 0 {
        unhide();
    }
}

/// Looks at the thread again, and says so, if it was hidden.
pub fn unhide() -> bool {
    let was_hidden = IS_HIDDEN.replace(false);
    if was_hidden {
        context::current().leave();
    }
    was_hidden
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_private_begin(kind: u32, start: usize, size: usize, frame: usize) -> u32 {
    let kind = PrivateCall::ALL[kind as usize];
    let begun = with_thread(|thread| thread.begin_private_call(kind, start..start + size, frame));
    begun.map_or(u32::MAX, |begun| begun as u32)
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_private_end(begun: u32) {
    with_thread(|thread| thread.end_private_call(begun as usize));
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_private_give_up() {
    with_thread(Thread::give_up_privacy);
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_role(role: u32) {
    if turns::is_on() {
        turns::roles::announce(role);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_test_spawn() {
    turns::thread::before_test();
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_test_end(panic: failing::Panic) {
    failing::end_test(panic);
}
