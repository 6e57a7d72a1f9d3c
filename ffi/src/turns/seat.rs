//! Parks a thread until it is given the turn.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32};

use racewatch_events::ThreadNumber;

use super::pool::{self, Rider};
use super::spin;
use crate::runtime::context::{self, Context};
use crate::sys::kernel::{self, MILLISECOND};

/// How often each few threads without the turn look whether the one that has it is blocked.
const WATCH_INTERVAL: u64 = 20 * MILLISECOND;
const WATCHERS: usize = 8;

/// A seat's word holds one of these, or a [`Turn`].
const NOT_YET: u32 = 0;
const NEEDS_WAKING: u32 = 1;

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Turn {
    Now = 2,
    /// The schedule is over, and the thread runs on by itself.
    Free,
    /// The schedule is over, and the thread never runs again.
    Never,
}

/// What other threads know of a member, without a lock.
pub struct Seat {
    turn: AtomicU32,
    pub number: ThreadNumber,
    pub handle: libc::pthread_t,
    /// The kernel's name for it, once it has started.
    pub id: AtomicI32,
    /// Only for asking whether it is busy.
    context: AtomicPtr<Context>,
    /// It takes no steps, not even in a signal handler, and keeps its turn even if it blocks.
    pub is_aside: AtomicBool,
    /// If it comes from the pool.
    rider: Option<Arc<Rider>>,
}

impl Seat {
    /// The thread stays aside until it has its first turn.
    pub fn new(
        number: ThreadNumber,
        handle: libc::pthread_t,
        rider: Option<Arc<Rider>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            turn: AtomicU32::new(NOT_YET),
            number,
            handle,
            id: AtomicI32::new(0),
            context: AtomicPtr::new(ptr::null_mut()),
            is_aside: AtomicBool::new(true),
            rider,
        })
    }

    /// Makes it the calling thread's.
    pub fn take(&self) {
        self.id.store(pool::own_id(), SeqCst);
        (self.context).store(ptr::from_ref(context::current()).cast_mut(), SeqCst);
    }

    /// The kernel's name for the thread that runs its code.
    pub fn running_on(&self) -> i32 {
        self.carrier().unwrap_or(self.id.load(SeqCst))
    }

    /// The same, if that is the thread of the search.
    pub fn carrier(&self) -> Option<i32> {
        self.rider.as_ref()?.running_on()
    }

    /// What a thread that joins it waits for.
    pub fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    /// Whether it runs the program's code, and not ours.
    pub fn is_in_program(&self) -> bool {
        // SAFETY: a seat is reached through its place, which goes before its thread does.
        let context = unsafe { self.context.load(SeqCst).as_ref() };
        !self.is_aside.load(SeqCst) && context.is_some_and(|context| !context.is_busy())
    }

    /// Runs `work` on the seat's thread, [aside](Self::is_aside).
    pub fn aside<R>(&self, work: impl FnOnce() -> R) -> R {
        let was_aside = self.is_aside.load(Relaxed);
        self.is_aside.store(true, Relaxed);
        let result = work();
        self.is_aside.store(was_aside, Relaxed);
        result
    }

    pub fn give(&self, turn: Turn) {
        if self.turn.swap(turn as u32, SeqCst) == NEEDS_WAKING {
            kernel::wake(&self.turn);
        }
        match (&self.rider, turn) {
            (Some(rider), Turn::Now) => pool::pass_to(rider),
            (Some(rider), _) => rider.recall(),
            (None, _) => {}
        }
    }

    /// Waits for the turn, and returns `false` if the thread is set free instead. From time to time
    /// it calls `watch`, which says how many threads share that duty.
    pub fn await_turn(&self, watch: impl Fn() -> usize) -> bool {
        const NOW: u32 = Turn::Now as u32;
        const FREE: u32 = Turn::Free as u32;
        const NEVER: u32 = Turn::Never as u32;
        let swap = |old, new| self.turn.compare_exchange(old, new, SeqCst, SeqCst).is_ok();
        let mut interval = WATCH_INTERVAL;
        while pool::is_riding() {
            match self.turn.load(SeqCst) {
                NOW if swap(NOW, NOT_YET) => return true,
                NOT_YET => pool::park(),
                _ => pool::go_home(),
            }
        }
        spin::briefly(|| self.turn.load(SeqCst) != NOT_YET);
        loop {
            match self.turn.load(SeqCst) {
                NOW if swap(NOW, NOT_YET) => return true,
                FREE => return false,
                NEVER => {
                    context::current().deferred.resume();
                    kernel::sleep_on(&self.turn, NEVER, None);
                }
                _ => {
                    swap(NOT_YET, NEEDS_WAKING);
                    if kernel::sleep_on(&self.turn, NEEDS_WAKING, Some(interval)) {
                        interval = WATCH_INTERVAL * watch().div_ceil(WATCHERS).max(1) as u64;
                    }
                }
            }
        }
    }
}
