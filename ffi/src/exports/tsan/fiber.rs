//! Fibers: threads of the detector that take turns on the program's threads.

use std::ffi::{c_char, c_uint};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use racewatch_rt::Release;

use crate::runtime::context::{self, Thread, with_thread};
use crate::sys::given::Given;
use crate::sys::symbol::Caller;

const SWITCH_WITHOUT_EDGE: c_uint = 1;

/// Null, or the leaked box of a fiber that is alive and runs on no other thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Fiber(*mut Thread);

static IN_USE: AtomicBool = AtomicBool::new(false);

/// Whether the program tells of its switches, so that each fiber keeps its own call stack.
pub fn in_use() -> bool {
    IN_USE.load(Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_current_fiber() -> *mut Thread {
    with_thread(|_| context::current().thread()).unwrap_or(std::ptr::null_mut())
}

export!("globl", "__tsan_create_fiber", create);

extern "C" fn create(_flags: c_uint, caller: Caller) -> *mut Thread {
    IN_USE.store(true, Relaxed);
    let fiber = with_thread(|thread| Box::into_raw(Box::new(thread.spawn(caller.pc()))));
    fiber.unwrap_or(std::ptr::null_mut())
}

/// Runs `work` on the running thread and on `fiber`, unless they are one.
fn with_other(Fiber(fiber): Fiber, work: impl FnOnce(&mut Thread, &mut Thread)) {
    with_thread(|running| {
        if !fiber.is_null() && !std::ptr::eq(running, fiber) {
            // SAFETY: a `Fiber`'s contract.
            work(running, unsafe { &mut *fiber });
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_destroy_fiber(Fiber(fiber): Fiber) {
    with_thread(|running| {
        if !fiber.is_null() && !std::ptr::eq(running, fiber) {
            // SAFETY: `create` leaked the box, and the program is done with it.
            unsafe { Box::from_raw(fiber) }.finish();
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_switch_to_fiber(fiber: Fiber, flags: c_uint) {
    let switch = |running: &mut Thread, next: &mut Thread| {
        if flags & SWITCH_WITHOUT_EDGE == 0 {
            let mut past = Release::default();
            running.release(&mut past);
            next.acquire(&past);
        }
        // SAFETY: `running` is on this context's state, and a `Fiber` that is not running rests.
        unsafe {
            running.hand_state_to(next);
            context::current().set_thread(fiber.0);
        }
    };
    with_other(fiber, switch);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_set_fiber_name(fiber: Fiber, name: Given<c_char>) {
    let rename = |thread: &mut Thread| thread.set_name(&name.lossy());
    if fiber.0 == context::current().thread() {
        with_thread(rename);
    } else {
        with_other(fiber, |_, other| rename(other));
    }
}
