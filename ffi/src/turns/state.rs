//! What the members of a world share, behind its lock.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use memmap2::MmapMut;
use racewatch_abi::role::Role;
use racewatch_events::{Cause, ThreadNumber};
use racewatch_report::search::Deed;
use racewatch_sched::journal::{Note, Writer};
use racewatch_sched::{
    Barriers, Choice, Dispatcher, Extent, HoldUp, Memory, Random, Run, Scheduler, ThreadIndex,
    Time, Token, Wait,
};

use super::closure::Closure;
use super::places::{Interruption, Place, Places};
use super::seat::Seat;
use super::story::{At, Story};
use super::tasks::Roster;
use super::timers::Timers;
use crate::runtime::context::{Inside, Thread};
use crate::sys::given::Given;
use crate::sys::glibc;
use crate::sys::kernel::{self, SECOND};

/// How often a store may be read once it is stale.
const PATIENCE: u8 = 4;

/// Where a world's results go.
pub enum Scope {
    Process(Option<Writer<MmapMut>>),
    Closure(Box<Closure>),
}

pub struct State {
    pub token: Token,
    pub scope: Scope,
    pub scheduler: Scheduler,
    pub dispatcher: Dispatcher,
    pub memory: Memory,
    pub barriers: Barriers,
    entropy: Random,
    /// How often the program has asked for random bytes.
    pub draws: u64,
    pub places: Places,
    pub tasks: Roster,
    pub timers: Timers,
    /// The handles of members that have ended.
    pub ended: BTreeSet<libc::pthread_t>,
    pub story: Option<Story>,
    /// A mutex that a wait for a condition has unlocked, of which other worlds are yet to hear.
    pub unlocked: Option<usize>,
    /// How many plain accesses have been steps.
    pub racing_steps: u32,
    /// The stage that the journal has last heard of.
    hold_up: HoldUp,
    /// The last operation of std's that others may join: its step, its role and its address.
    pub leader: Option<(u64, Role, usize)>,
    pub is_over: bool,
}

impl State {
    pub fn new(token: &Token, tells: bool, scope: Scope) -> Self {
        let extent = match &scope {
            Scope::Process(_) => Extent::Process,
            Scope::Closure(closure) if closure.has_no_grace => Extent::WaitingClosure,
            Scope::Closure(closure) if closure.is_expected_to_fail => Extent::HastyClosure,
            Scope::Closure(_) => Extent::Closure,
        };
        // The fractions of a second are the same in each run of a process. It has not read the
        // clocks yet, and so can afford to set them back.
        let unit = if extent == Extent::Process { SECOND } else { 1 };
        let [monotonic, realtime] = [libc::CLOCK_MONOTONIC, libc::CLOCK_REALTIME]
            .map(|clock| kernel::now(clock) / unit * unit);
        Self {
            token: token.clone(),
            scope,
            scheduler: Scheduler::new(token, Time::starting_at(monotonic, realtime)),
            dispatcher: Dispatcher::new(extent),
            memory: Memory::with_patience(PATIENCE),
            barriers: Barriers::default(),
            entropy: Random::new(token.entropy.into()),
            draws: 0,
            places: Places::new(),
            tasks: Roster::default(),
            timers: Timers::default(),
            ended: BTreeSet::new(),
            story: tells.then(Story::default),
            unlocked: None,
            racing_steps: 0,
            hold_up: HoldUp::None,
            leader: None,
            is_over: false,
        }
    }

    /// The next random bits.
    pub fn draw(&mut self) -> u64 {
        self.draws += 1;
        self.entropy.bits()
    }

    /// Goes on under another schedule with the same rules, before anything has been chosen.
    pub fn follow(&mut self, token: Token) {
        self.scheduler.run = Run::new(&token);
        self.entropy = Random::new(token.entropy.into());
        (0..self.draws).for_each(|_| _ = self.entropy.bits());
        self.token = token;
    }

    pub fn add(&mut self, seat: &Arc<Seat>) -> ThreadIndex {
        let thread = self.scheduler.add();
        for object in [seat.address(), seat.handle as usize] {
            self.scheduler.forget(object..object + 1);
        }
        if let Some(closure) = self.closure() {
            closure.deaths.reuse(seat.handle);
        }
        self.places.insert(thread, Place::new(Arc::clone(seat)));
        thread
    }

    pub fn place(&mut self, thread: ThreadIndex) -> &mut Place {
        (self.places.get_mut(&thread)).expect("a member has a place")
    }

    pub fn number(&self, thread: ThreadIndex) -> ThreadNumber {
        self.places[&thread].seat.number
    }

    /// Memory begins a new life.
    pub fn forget(&mut self, range: Range<usize>) {
        self.memory.forget(range.clone());
        self.scheduler.forget(range);
    }

    /// Limits the thread's later loads as a `SeqCst` fence does.
    pub fn barrier(&mut self, thread: &mut Thread) {
        self.memory.barrier(thread, &mut self.scheduler.run);
    }

    pub fn closure(&mut self) -> Option<&mut Closure> {
        match &mut self.scope {
            Scope::Closure(closure) => Some(closure),
            Scope::Process(_) => None,
        }
    }

    /// Chooses whether a wait ends as it begins. The thread may then run at any later time.
    pub fn wakes_spuriously(&mut self, thread: ThreadIndex) -> bool {
        let is_spurious = self.scheduler.pick(Choice::Spurious, 2) == 1;
        if is_spurious {
            self.tell(thread, |_| Deed::WakesSpuriously);
        }
        is_spurious
    }

    /// Ends the thread's wait, if it waits, for the handler of `signal`.
    pub fn interrupt(&mut self, thread: ThreadIndex, signal: c_int) {
        if self.scheduler.rouse(thread) {
            self.place(thread).interruption = match kernel::restarts(signal) {
                true => Interruption::OfPolls,
                false => Interruption::OfAll,
            };
        }
    }

    /// The thread that one in this wait waits for, if that is known.
    pub fn awaited(&self, wait: Wait) -> Option<ThreadNumber> {
        let (object, mut seats) = (wait.object?, self.places.values().map(|place| &place.seat));
        let seat = match wait.cause {
            Cause::Join => seats.find(|seat| seat.address() == object),
            Cause::Mutex => {
                let owner = glibc::mutex_owner(Given::in_register(object));
                seats.find(|seat| seat.id.load(SeqCst) == owner)
            }
            _ => None,
        };
        let taker = || self.story.as_ref()?.takers.get(&object).copied();
        seat.map(|seat| seat.number).or_else(taker)
    }

    /// Adds what the calling member does at its last step to the story, if there is one.
    #[inline]
    pub fn tell(&mut self, thread: ThreadIndex, deed: impl FnOnce(&Self) -> Deed) {
        if self.story.is_some() && self.scheduler.has_started() {
            let (place, deed) = (&self.places[&thread], deed(self));
            if !place.layers.is_between_polls() || deed.matters_between_polls() {
                let fresh = (place.seat.number, deed, At::Step(place.pc));
                self.story.get_or_insert_default().fresh.push(fresh);
            }
        }
    }

    /// The number that the thread's next atomic operation gets in the story, if it is told.
    pub fn next_event(&self, thread: ThreadIndex) -> u64 {
        let is_told = |_: &&Story| !self.places[&thread].layers.is_between_polls();
        (self.story.as_ref().filter(is_told)).map_or(u64::MAX, |story| story.count)
    }

    /// The same for a deed at `pc`.
    pub fn tell_own(&mut self, thread: ThreadIndex, pc: usize, deed: Deed) {
        self.place(thread).pc = pc;
        self.tell(thread, |_| deed);
    }

    /// Others that wait for `object` wait for this thread.
    pub fn note_taker(&mut self, thread: ThreadIndex, object: usize) {
        if let Some(story) = &mut self.story {
            (story.takers).insert(object, self.places[&thread].seat.number);
        }
    }

    /// Tells what has been held back, as the story ends.
    pub fn end_story(&mut self, inside: Inside<'_>) {
        if let Some(story) = &mut self.story {
            story.tell_recent(inside);
        }
        self.save();
    }

    pub fn note(&mut self, note: &Note) {
        if let Scope::Process(Some(journal)) = &mut self.scope {
            journal.note(note);
        }
    }

    /// Writes down what has been told and chosen, before the program can crash of it.
    pub fn save(&mut self) {
        if let Scope::Process(Some(journal)) = &mut self.scope {
            let told = self.story.iter_mut().flat_map(|it| it.events.drain(..));
            told.for_each(|event| journal.note(&Note::Told(event.to_line())));
            let run = &mut self.scheduler.run;
            (run.take_entries()).for_each(|entry| journal.note(&Note::Chose(entry)));
            journal.count(self.scheduler.pulse());
            let stage = self.scheduler.hold_up();
            if std::mem::replace(&mut self.hold_up, stage) != stage {
                journal.note(&Note::HoldUp(stage, kernel::output_so_far()));
            }
        }
    }
}
