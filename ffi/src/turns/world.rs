//! The threads of one schedule, and what they share.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use memmap2::MmapMut;
use racewatch_events::{Cause, RawStuck, RawWait, Stack, Stall};
use racewatch_rt::{SpinGuard, SpinLock, rank};
use racewatch_sched::journal::{Note, Writer};
use racewatch_sched::{Memory, Next, Random, Scheduler, ThreadIndex, Token};

use super::WORLDS;
use super::closure::Closure;
use super::idle::{Idle, Lull, Watch};
use super::member::{Seat, Turn};
use super::signal::Interruption;
use super::story::Story;
use super::time::Clocks;
use crate::sys::kernel;

/// How often a store may be read once it is stale.
const PATIENCE: u8 = 4;
/// The descriptors that threads wait for are polled once in so many steps, for input from outside.
const POLL_INTERVAL: u64 = 512;

static LIST: SpinLock<Vec<Arc<World>>, rank::Worlds> = SpinLock::new(Vec::new());

pub struct World {
    state: SpinLock<State, rank::World>,
    /// Becomes 1 when the schedule is over.
    pub over: AtomicU32,
    /// The argument of a closure's body, by its address.
    pub argument: usize,
}

pub struct Place {
    pub seat: Arc<Seat>,
    /// What it last waited for, and the return address that stands for its last step.
    pub cause: Cause,
    pub pc: usize,
    /// The descriptors that it waits for.
    pub descriptors: Vec<libc::pollfd>,
    /// Of its last wait.
    pub interruption: Interruption,
}

impl Place {
    /// The stack of the thread's last step, if it is parked or is the caller.
    pub fn stack(&self) -> Option<Stack> {
        self.seat.with_parked(|thread| {
            // Without a return address of its own, a step is known by its function's.
            let mut stack = thread.capture_stack(self.pc.max(1));
            stack.frames.drain(..usize::from(self.pc == 0));
            stack
        })
    }
}

/// Where a world's results go.
pub enum Scope {
    Process(Option<Writer<MmapMut>>),
    Closure(Box<Closure>),
}

pub struct State {
    pub token: Token,
    pub scope: Scope,
    pub scheduler: Scheduler,
    pub memory: Memory,
    pub places: BTreeMap<ThreadIndex, Place>,
    /// The handles of members that have ended.
    pub ended: BTreeSet<libc::pthread_t>,
    /// Whose turn it is. While it is nobody's, one thread keeps calling [`dispatch`](Self::dispatch).
    pub current: Option<ThreadIndex>,
    pub is_over: bool,
    pub story: Option<Story>,
    pub clocks: Clocks,
    pub entropy: Random,
    /// How many threads wait at each barrier, and how many rounds it has had.
    pub barriers: BTreeMap<usize, (u64, u64)>,
    /// Output may have made a descriptor ready.
    pub has_output: bool,
    /// A mutex that a wait for a condition has unlocked, of which other worlds are yet to hear.
    pub unlocked: Option<usize>,
    pub lull: Lull,
    pub watch: Watch,
}

/// What the thread that has called [`State::dispatch`] must do, once the world is unlocked.
pub enum Dispatched {
    /// Nothing: it keeps the turn.
    Stay,
    Give(Arc<Seat>),
    /// Wait for the outside, and try again.
    Poll(Vec<libc::pollfd>, u64),
    /// End the schedule, with the threads that are stuck if it has failed.
    Finish(Option<RawStuck>),
}

impl World {
    /// The caller must be busy.
    pub fn new(token: &Token, tells: bool, scope: Scope, argument: *mut c_void) -> Arc<Self> {
        let state = State {
            token: token.clone(),
            scope,
            scheduler: Scheduler::new(token),
            memory: Memory::with_patience(PATIENCE),
            places: BTreeMap::new(),
            ended: BTreeSet::new(),
            current: None,
            is_over: false,
            story: tells.then(Story::default),
            clocks: Clocks::new(),
            entropy: Random::new(token.entropy.into()),
            barriers: BTreeMap::new(),
            has_output: false,
            unlocked: None,
            lull: Lull::default(),
            watch: Watch::default(),
        };
        let world = Arc::new(Self {
            state: SpinLock::new(state),
            over: AtomicU32::new(0),
            argument: argument.expose_provenance(),
        });
        LIST.lock().push(Arc::clone(&world));
        WORLDS.fetch_add(1, SeqCst);
        world
    }

    /// The caller must be busy.
    pub fn lock(&self) -> SpinGuard<'_, State, rank::World> {
        self.state.lock()
    }

    /// Ends a world whose state says that it is over. Its threads get `turn`.
    pub fn close(&self, turn: Turn) {
        LIST.lock().retain(|world| !std::ptr::eq(&**world, self));
        WORLDS.fetch_sub(1, SeqCst);
        let places = std::mem::take(&mut self.lock().places);
        places.values().for_each(|place| place.seat.give(turn));
        self.over.store(1, SeqCst);
        kernel::wake(&self.over);
    }

    /// Wakes all who wait for `object` in worlds other than `own`, and says how many. The caller
    /// must be busy.
    pub fn wake_in_others(own: Option<&Self>, object: usize) -> usize {
        let list = LIST.lock();
        let is_other = |world: &&Arc<Self>| own.is_none_or(|own| !std::ptr::eq(own, &***world));
        let wake = |world: &Arc<Self>| world.lock().scheduler.wake(object, u32::MAX, usize::MAX);
        list.iter().filter(is_other).map(wake).sum()
    }

    /// The child of a `fork` has none of the other threads, and so no search.
    pub fn forget_all() {
        std::mem::forget(std::mem::take(&mut *LIST.lock()));
        WORLDS.store(0, SeqCst);
    }
}

impl State {
    pub fn add(&mut self, seat: &Arc<Seat>) -> ThreadIndex {
        let thread = self.scheduler.add();
        let place = Place {
            seat: Arc::clone(seat),
            cause: Cause::Running,
            pc: 0,
            descriptors: Vec::new(),
            interruption: Interruption::None,
        };
        self.places.insert(thread, place);
        thread
    }

    pub fn place(&mut self, thread: ThreadIndex) -> &mut Place {
        (self.places.get_mut(&thread)).expect("a member has a place")
    }

    pub fn closure(&mut self) -> Option<&mut Closure> {
        match &mut self.scope {
            Scope::Closure(closure) => Some(closure),
            Scope::Process(_) => None,
        }
    }

    pub fn note(&mut self, note: &Note) {
        if let Scope::Process(Some(journal)) = &mut self.scope {
            journal.note(note);
        }
    }

    /// Writes down what has been chosen, before the program can crash of it.
    pub fn save(&mut self) {
        if let Scope::Process(Some(journal)) = &mut self.scope {
            let run = &mut self.scheduler.run;
            (run.take_entries()).for_each(|entry| journal.note(&Note::Chose(entry)));
            journal.count(run.steps());
        }
    }

    /// Passes the turn on. `caller` is the thread that calls, if it can keep the turn.
    pub fn dispatch(&mut self, caller: Option<ThreadIndex>) -> Dispatched {
        let (last, steps) = (self.current.take(), self.scheduler.run.steps());
        if std::mem::take(&mut self.has_output) || steps % POLL_INTERVAL == 0 {
            self.poll_descriptors();
        }
        if self.places.is_empty() || self.closure().is_some_and(|one| one.has_lingered(steps)) {
            return self.finish(None);
        }
        loop {
            match self.scheduler.choose() {
                Next::Step { thread, preempts } => {
                    self.current = Some(thread);
                    self.lull.end();
                    if let Some(last) = last.filter(|_| preempts) {
                        self.tell_switch(last, thread);
                    }
                    return match caller == Some(thread) {
                        true => Dispatched::Stay,
                        false => Dispatched::Give(Arc::clone(&self.place(thread).seat)),
                    };
                }
                Next::NoProgress if self.awaits_outside() => self.scheduler.progress(),
                Next::NoProgress => return self.finish(Some(Stall::NoProgress)),
                Next::Idle => match self.idle() {
                    Idle::Over => {}
                    Idle::Poll(descriptors, limit) => return Dispatched::Poll(descriptors, limit),
                    Idle::ForEver => return self.finish(Some(Stall::Deadlock)),
                },
            }
        }
    }

    fn finish(&mut self, stall: Option<Stall>) -> Dispatched {
        self.is_over = true;
        self.tell_recent();
        let has_returned = self.closure().is_some_and(|one| one.status.is_some());
        let stuck = stall
            .filter(|_| !has_returned)
            .map(|stall| self.stuck(stall));
        if let Scope::Closure(closure) = &mut self.scope {
            for place in self.places.values() {
                (place.seat).with_parked(|thread| thread.release(&mut closure.past));
            }
        }
        Dispatched::Finish(stuck)
    }

    fn stuck(&mut self, stall: Stall) -> RawStuck {
        let objects: BTreeMap<_, _> = self.scheduler.waits().collect();
        let waits = self.places.iter().filter_map(|(thread, place)| {
            let wait = objects.get(thread);
            let object = wait.and_then(|wait| wait.object);
            Some(RawWait {
                thread: place.seat.number,
                cause: wait.map_or(Cause::Running, |_| place.cause),
                other: object.and_then(|object| self.awaited(place.cause, object)),
                stack: place.stack()?,
            })
        });
        let waits: Vec<_> = waits.collect();
        let numbers = || waits.iter().map(|wait| wait.thread);
        let mut seats = self.places.values().map(|place| &place.seat);
        let threads =
            seats.find_map(|seat| seat.with_parked(|one| one.describe_threads(numbers())));
        RawStuck {
            stall,
            threads: threads.unwrap_or_default(),
            waits,
        }
    }
}
