//! A thread that takes turns: how it gives its turn up, and waits for the next.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicUsize};

use racewatch_events::{Cause, ThreadNumber};
use racewatch_sched::{Choice, Operation, ThreadIndex, Wait, Woken};

use super::signal::Interruption;
use super::world::{Dispatched, State, World};
use super::{process, spin};
use crate::runtime::context::{self, Context, Thread, with_runtime, with_thread};
use crate::runtime::process::keeping_errno;
use crate::sys::kernel::{self, MILLISECOND};

/// How often each few threads without the turn look whether the one that has it is blocked.
const WATCH_INTERVAL: u64 = 20 * MILLISECOND;
const WATCHERS: usize = 8;
/// Enough to get from an atomic in an unoptimised library to the line that calls it.
const SITE_FRAMES: usize = 16;

thread_local! {
    /// A leaked box while the thread is a member.
    static OWN: Cell<Option<Member>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Turn {
    NotYet,
    /// The same, and the thread needs waking.
    Asleep,
    Now,
    /// The schedule is over, and the thread runs on by itself.
    Free,
    /// The schedule is over, and the thread never runs again.
    Never,
}

/// What other threads know of a member.
pub struct Seat {
    turn: AtomicU32,
    pub number: ThreadNumber,
    /// The kernel's and libc's names for it, once they are known.
    pub id: AtomicI32,
    pub handle: AtomicUsize,
    context: AtomicPtr<Context>,
    /// It is in this module, where signal handlers take no steps, and its `Thread` is not in use.
    inside: AtomicBool,
}

impl Seat {
    pub fn new(number: ThreadNumber) -> Arc<Self> {
        Arc::new(Self {
            turn: AtomicU32::new(Turn::NotYet as u32),
            number,
            id: AtomicI32::new(0),
            handle: AtomicUsize::new(0),
            context: AtomicPtr::new(ptr::null_mut()),
            inside: AtomicBool::new(true),
        })
    }

    /// What a thread that joins it waits for.
    pub fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    pub fn give(&self, turn: Turn) {
        if self.turn.swap(turn as u32, SeqCst) == Turn::Asleep as u32 {
            kernel::wake(&self.turn);
        }
    }

    fn context(&self) -> Option<&Context> {
        // SAFETY: a seat is reached through its place, which goes before its thread does.
        unsafe { self.context.load(SeqCst).as_ref() }
    }

    /// Whether it runs the program's code, and not ours.
    pub fn is_in_program(&self) -> bool {
        !self.inside.load(SeqCst) && self.context().is_some_and(|context| !context.is_busy())
    }

    /// Uses the detector's side of a thread that waits for its turn. The world must be locked.
    pub fn with_parked<R>(&self, work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
        let thread = self
            .context()
            .filter(|_| self.inside.load(SeqCst))?
            .thread();
        // SAFETY: inside this module a thread uses it only while it has locked the world.
        unsafe { thread.as_mut() }.map(work)
    }
}

pub struct Membership {
    pub world: Arc<World>,
    pub seat: Arc<Seat>,
    pub index: ThreadIndex,
}

/// The calling thread, as a member. Its methods give `None` once the schedule is over.
#[derive(Clone, Copy)]
pub struct Member(NonNull<Membership>);

impl Member {
    /// Makes the calling thread a member, which stays inside until it has its first turn.
    pub fn enrol(membership: Box<Membership>) -> Self {
        let seat = &membership.seat;
        seat.id.store(kernel::thread_id(), SeqCst);
        // SAFETY: it has no preconditions.
        (seat.handle).store(unsafe { libc::pthread_self() } as usize, SeqCst);
        (seat.context).store(ptr::from_ref(context::current()).cast_mut(), SeqCst);
        let member = Self(NonNull::from(Box::leak(membership)));
        OWN.set(Some(member));
        member
    }

    /// Ends the calling thread's membership. It must be busy, and use no `Member` after this.
    pub fn withdraw() {
        if let Some(member) = OWN.take() {
            // SAFETY: `enrol` leaked the box, and the caller's promise.
            drop(unsafe { Box::from_raw(member.0.as_ptr()) });
        }
    }

    /// The membership, even inside this module.
    pub fn own() -> Option<Self> {
        OWN.get()
    }

    pub fn even_if_busy() -> Option<Self> {
        let is_active = |member: &Self| {
            !member.seat().inside.load(Relaxed) && member.world().over.load(Relaxed) == 0
        };
        OWN.get().filter(is_active)
    }

    #[inline(never)]
    pub fn current() -> Option<Self> {
        Self::even_if_busy().filter(|_| !context::current().is_busy())
    }

    pub fn membership(&self) -> &Membership {
        // SAFETY: it lives until `withdraw`.
        unsafe { self.0.as_ref() }
    }

    pub fn world(&self) -> &World {
        &self.membership().world
    }

    pub fn seat(&self) -> &Seat {
        &self.membership().seat
    }

    pub fn index(self) -> ThreadIndex {
        self.membership().index
    }

    /// Runs `work` as a thread that takes no steps, and that keeps its turn even if it blocks.
    pub fn aside<R>(self, work: impl FnOnce() -> R) -> R {
        let was_inside = self.seat().inside.load(Relaxed);
        self.seat().inside.store(true, Relaxed);
        let result = work();
        self.seat().inside.store(was_inside, Relaxed);
        result
    }

    fn locked<R>(self, work: impl FnOnce(&mut State) -> R) -> Option<R> {
        let mut state = self.world().lock();
        let result = (!state.is_over).then(|| keeping_errno(|| work(&mut state)));
        state.save();
        let unlocked = state.unlocked.take();
        drop(state);
        unlocked.map(|mutex| World::wake_in_others(Some(self.world()), mutex));
        result
    }

    /// Works on the world.
    pub fn with<R>(self, work: impl FnOnce(&mut State, &mut Thread) -> R) -> Option<R> {
        // Reports are submitted on the way out, by a member.
        with_thread(|thread| self.aside(|| self.locked(|state| work(state, thread))))?
    }

    /// Comes to a step, and returns when it is the thread's turn to take it.
    pub fn step(self, next: Operation, pc: usize) -> Option<()> {
        self.pause(|state| {
            state.place(self.index()).pc = pc;
            let site = self
                .seat()
                .with_parked(|thread| thread.hash_of_stack(pc, SITE_FRAMES));
            (state.scheduler).arrive(self.index(), next, site.unwrap_or(0));
            true
        })
    }

    /// A step that offers the others the turn.
    pub fn give_way(self, pc: usize) -> Option<()> {
        self.with(|state, _| state.scheduler.yielded(self.index()))?;
        self.step(Operation::Local, pc)
    }

    /// Waits if `must` says so. That runs with the world locked, so no wake-up is lost.
    /// Gives `Some(None)` if the thread did not wait.
    pub fn wait_if(
        self,
        (cause, wait): (Cause, Wait),
        pc: usize,
        must: impl FnOnce(&mut State) -> bool,
    ) -> Option<Option<Woken>> {
        let (index, mut waited) = (self.index(), false);
        self.pause(|state| {
            waited = must(state);
            if waited {
                let place = state.place(index);
                (place.cause, place.pc, place.interruption) = (cause, pc, Interruption::None);
                state.tell_wait(index, cause, wait);
                state.scheduler.wait(index, wait);
            }
            waited
        })?;
        if !waited {
            return Some(None);
        }
        self.with(|state, thread| {
            let woken = state.scheduler.woken(index);
            state.clocks.rest();
            if woken != Woken::Normally {
                // On real machines a store reaches all threads within any time worth waiting for.
                let may_lag = state.token.rules.rare_choices;
                if !may_lag || state.scheduler.pick(Choice::Store, 2) == 0 {
                    state.memory.catch_up(thread);
                }
                state.tell_timeout(index, cause, woken);
            }
            Some(woken)
        })
    }

    /// Wakes up to `count` threads that wait for `object`, and says how many.
    pub fn wake(self, object: usize, mask: u32, count: usize) -> usize {
        let own = self.with(|state, _| state.scheduler.wake(object, mask, count));
        let others = with_runtime(|_| World::wake_in_others(Some(self.world()), object));
        own.unwrap_or(0) + others.unwrap_or(0)
    }

    /// Lets `change` say that the thread has come to a step or a wait, and awaits its next turn.
    fn pause(self, change: impl FnOnce(&mut State) -> bool) -> Option<()> {
        self.aside(|| {
            let index = self.index();
            let mut keeps_turn = true;
            let is_going = self.drive(|state| {
                keeps_turn = !change(state);
                // The others have gone on without a thread that was blocked in the kernel.
                let has_turn = state.current == Some(index);
                let next = (has_turn && !keeps_turn).then(|| state.dispatch(Some(index)));
                keeps_turn |= matches!(next, Some(Dispatched::Stay));
                next
            });
            (is_going && keeps_turn || self.await_turn()).then_some(())
        })
    }

    /// Does what `first` has dispatched, and goes on dispatching until a thread has the turn.
    /// Returns whether the schedule was still going. The thread must be inside.
    pub fn drive(self, first: impl FnOnce(&mut State) -> Option<Dispatched>) -> bool {
        let carry_out = |next: Option<Dispatched>| match next? {
            Dispatched::Stay => None,
            Dispatched::Give(seat) => {
                seat.give(Turn::Now);
                None
            }
            Dispatched::Poll(descriptors, limit) => Some((descriptors, limit)),
            Dispatched::Finish(stuck) => {
                process::finish(self.world(), stuck);
                None
            }
        };
        let Some(mut poll) = with_runtime(|_| self.locked(first).map(carry_out)).flatten() else {
            return false;
        };
        while let Some((mut descriptors, limit)) = poll {
            kernel::poll(&mut descriptors, limit);
            let again = move |_: context::Inside| {
                drop(descriptors);
                carry_out(self.locked(|state| state.dispatch(None)))
            };
            poll = with_runtime(again).flatten();
        }
        true
    }

    /// Returns whether the thread is still a member. It must be inside.
    pub fn await_turn(self) -> bool {
        const NOW: u32 = Turn::Now as u32;
        const FREE: u32 = Turn::Free as u32;
        const NEVER: u32 = Turn::Never as u32;
        let (turn, [not_yet, asleep]) = (&self.seat().turn, [Turn::NotYet, Turn::Asleep]);
        let swap = |old: u32, new: Turn| turn.compare_exchange(old, new as u32, SeqCst, SeqCst);
        let mut interval = WATCH_INTERVAL;
        spin::briefly(|| turn.load(SeqCst) != not_yet as u32);
        loop {
            match turn.load(SeqCst) {
                NOW if swap(NOW, not_yet).is_ok() => return true,
                FREE => return false,
                NEVER => drop(kernel::sleep_on(turn, NEVER, None)),
                _ => {
                    let _ = swap(not_yet as u32, asleep);
                    if kernel::sleep_on(turn, asleep as u32, Some(interval)) {
                        self.drive(|state| {
                            interval =
                                WATCH_INTERVAL * state.places.len().div_ceil(WATCHERS) as u64;
                            state.is_turn_wasted().then(|| state.dispatch(None))
                        });
                    }
                }
            }
        }
    }

    /// The thread leaves this module for the first time.
    pub fn begin(self) {
        self.seat().inside.store(false, SeqCst);
    }
}

/// Wakes up to `count` members that wait for `object`, whoever calls.
#[cold]
pub fn wake(object: usize, mask: u32, count: usize) -> usize {
    match Member::current() {
        Some(member) => member.wake(object, mask, count),
        None => with_runtime(|_| World::wake_in_others(None, object)).unwrap_or(0),
    }
}
