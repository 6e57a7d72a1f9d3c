//! Annotations that make a program's own lock a lock to the detector.
//!
//! Between each `pre` and `post` call the lock's own workings are ignored.

use std::ffi::c_int;

use racewatch_abi::entry::FRAME_OF_STD;
use racewatch_events::Hold;
use racewatch_rt::LockTraits;

use crate::findings::diversion;
use crate::runtime::context::{self, Thread, with_thread};
use crate::sys::symbol::Caller;
use crate::turns::atomic::after_hidden_edges;

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Flags(u32);

impl Flags {
    const NONE: Self = Self(0);
    const LINKER_INIT: u32 = 1 << 0;
    const WRITE_REENTRANT: u32 = 1 << 1;
    const READ_LOCK: u32 = 1 << 3;
    const TRY_LOCK: u32 = 1 << 4;
    const TRY_LOCK_FAILED: u32 = 1 << 5;
    const RECURSIVE_LOCK: u32 = 1 << 6;
    const RECURSIVE_UNLOCK: u32 = 1 << 7;
    const NOT_STATIC: u32 = 1 << 8;

    fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    fn traits(self) -> LockTraits {
        LockTraits {
            reentrant: self.has(Self::WRITE_REENTRANT),
            immortal: self.has(Self::LINKER_INIT),
            constructed: self.has(Self::NOT_STATIC),
            ..LockTraits::default()
        }
    }

    fn hold(self, lock: usize) -> Hold {
        let exclusive = !self.has(Self::READ_LOCK);
        Hold { lock, exclusive }
    }

    fn of_mode(writing: u32) -> Self {
        Self(if writing == 0 { Self::READ_LOCK } else { 0 })
    }

    /// A lock that has no constructor gives the flags of its creation when it is taken.
    fn declare(self, thread: &mut Thread, lock: usize, pc: usize) {
        if self.has(Self::LINKER_INIT | Self::NOT_STATIC) {
            thread.declare_lock(lock, self.traits(), pc);
        }
    }
}

/// Defines annotations that have a frame of their own, as in TSan, for which `$pc` stands.
macro_rules! annotations {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $(-> $result:ty)? = |$pc:ident| $body:expr;)+) => {$(
        export!("globl", stringify!($name), $name);

        #[allow(non_snake_case)]
        extern "C" fn $name($($argument: $type,)* caller: Caller) $(-> $result)? {
            let $pc = $name as *const () as usize + 1;
            let depth = crate::exports::entry::enter(caller.pc() | FRAME_OF_STD);
            let result = $body;
            context::current().state.depth.set(depth);
            result
        }
    )+};
}

annotations! {
    fn __tsan_mutex_create(lock: usize, flags: Flags) = |pc| create(lock, flags, pc);
    fn __tsan_mutex_destroy(lock: usize, flags: Flags) = |pc| destroy(lock, flags, pc);
    fn __tsan_mutex_pre_lock(lock: usize, flags: Flags) = |pc| pre_lock(lock, flags, pc);
    fn __tsan_mutex_post_lock(lock: usize, flags: Flags, recursion: c_int)
        = |pc| post_lock(lock, flags, recursion, pc);
    fn __tsan_mutex_pre_unlock(lock: usize, flags: Flags) -> c_int
        = |pc| pre_unlock(lock, flags, pc);
    fn __tsan_check_no_mutexes_held() = |pc| _ = with_thread(|thread| thread.expect_no_locks(pc));

    fn AnnotateRWLockCreate(_: usize, _: c_int, lock: usize)
        = |pc| create(lock, Flags(Flags::WRITE_REENTRANT), pc);
    fn AnnotateRWLockCreateStatic(_: usize, _: c_int, lock: usize)
        = |pc| create(lock, Flags(Flags::WRITE_REENTRANT | Flags::LINKER_INIT), pc);
    fn AnnotateRWLockDestroy(_: usize, _: c_int, lock: usize) = |pc| destroy(lock, Flags::NONE, pc);
    fn AnnotateRWLockAcquired(_: usize, _: c_int, lock: usize, writing: u32)
        = |pc| acquired(Flags::of_mode(writing).hold(lock), pc);
    fn AnnotateRWLockReleased(_: usize, _: c_int, lock: usize, writing: u32)
        = |pc| released(Flags::of_mode(writing).hold(lock), pc);
}

export!("globl", "__tsan_mutex_post_unlock", resume);
export!("globl", "__tsan_mutex_pre_signal", pause);
export!("globl", "__tsan_mutex_post_signal", resume);
export!("globl", "__tsan_mutex_pre_divert", divert);
export!("globl", "__tsan_mutex_post_divert", come_back);

extern "C" fn pause() {
    with_thread(Thread::enter_lock);
}

extern "C" fn resume() {
    with_thread(Thread::leave_lock);
    after_hidden_edges();
}

extern "C" fn divert() {
    resume();
    diversion::begin();
}

extern "C" fn come_back() {
    diversion::end();
    pause();
}

fn create(lock: usize, flags: Flags, pc: usize) {
    with_thread(|thread| thread.create_lock(lock, flags.traits(), pc));
}

fn destroy(lock: usize, flags: Flags, pc: usize) {
    with_thread(|thread| thread.destroy_lock(lock, flags.traits(), pc));
}

fn pre_lock(lock: usize, flags: Flags, pc: usize) {
    with_thread(|thread| {
        flags.declare(thread, lock, pc);
        if !flags.has(Flags::TRY_LOCK) {
            thread.want_lock(flags.hold(lock), flags.traits(), pc);
        }
        thread.enter_lock();
    });
}

fn post_lock(lock: usize, flags: Flags, recursion: c_int, pc: usize) {
    let count = if flags.has(Flags::RECURSIVE_LOCK) {
        recursion.max(1) as u32
    } else {
        1
    };
    with_thread(|thread| {
        thread.leave_lock();
        flags.declare(thread, lock, pc);
        if !flags.has(Flags::TRY_LOCK_FAILED) {
            thread.take_lock(flags.hold(lock), flags.traits(), count, pc);
        }
    });
    after_hidden_edges();
}

fn pre_unlock(lock: usize, flags: Flags, pc: usize) -> c_int {
    let wholly = flags.has(Flags::RECURSIVE_UNLOCK);
    let count = with_thread(|thread| {
        let count = thread.give_lock(flags.hold(lock), flags.traits(), wholly, pc);
        thread.enter_lock();
        count as c_int
    });
    count.unwrap_or(1)
}

fn acquired(hold: Hold, pc: usize) {
    with_thread(|thread| {
        thread.want_lock(hold, LockTraits::default(), pc);
        thread.take_lock(hold, LockTraits::default(), 1, pc);
    });
}

fn released(hold: Hold, pc: usize) {
    with_thread(|thread| thread.give_lock(hold, LockTraits::default(), false, pc));
}
