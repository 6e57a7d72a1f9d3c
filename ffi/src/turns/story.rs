//! Tells what the threads of a schedule do, as they do it: the process may crash at any step.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::Ordering::SeqCst;

use racewatch_events::{Cause, Stack, ThreadNumber};
use racewatch_report::search::{Deed, Event, Value};
use racewatch_sched::journal::Note;
use racewatch_sched::{Access, Action, Performed, ThreadIndex, Wait, Woken};

use super::member;
use super::world::State;
use crate::findings;

/// So many events are told at once. Of later ones, only the last few before a notable one or the end.
const FIRST_EVENTS: u64 = 1000;
const LAST_EVENTS: usize = 64;
/// Past so many told events, switches and stale reads are no longer notable.
const MOST_EVENTS: u64 = 8000;
/// Where glibc keeps the kernel's name for the thread that holds a mutex.
const MUTEX_OWNER: usize = 8;

#[derive(Default)]
pub struct Story {
    /// Of a closure. A process has them in its journal.
    pub events: Vec<Event>,
    count: u64,
    told: u64,
    /// Events that may yet be told, with their numbers.
    recent: VecDeque<(u64, ThreadNumber, Deed, Stack)>,
    /// Who last took each lock, or changed each word from 0.
    takers: BTreeMap<usize, ThreadNumber>,
}

impl State {
    /// The number that the next event gets.
    pub fn next_in_story(&self) -> u64 {
        self.story.as_ref().map_or(0, |story| story.count)
    }

    fn number(&self, thread: ThreadIndex) -> ThreadNumber {
        self.places[&thread].seat.number
    }

    /// The thread that one who waits for `object` waits for, if that is known.
    pub fn awaited(&self, cause: Cause, object: usize) -> Option<ThreadNumber> {
        let mut seats = self.places.values().map(|place| &place.seat);
        let seat = match cause {
            Cause::Join => seats.find(|seat| seat.address() == object),
            Cause::Mutex => {
                let owner = std::ptr::with_exposed_provenance::<i32>(object + MUTEX_OWNER);
                // SAFETY: a thread waits for the mutex, and so vouches for it.
                seats.find(|seat| seat.id.load(SeqCst) == unsafe { owner.read_volatile() })
            }
            _ => None,
        };
        let taker = || self.story.as_ref()?.takers.get(&object).copied();
        seat.map(|seat| seat.number).or_else(taker)
    }

    /// The thread is at its last step's place, and the caller is inside.
    #[inline]
    fn tell(&mut self, thread: ThreadIndex, deed: impl FnOnce(&Self) -> Deed) {
        if self.story.is_some() && self.scheduler.has_started() {
            self.tell_deed(thread, deed(self));
        }
    }

    #[cold]
    fn tell_deed(&mut self, thread: ThreadIndex, deed: Deed) {
        let (Some(story), place) = (&mut self.story, &self.places[&thread]) else {
            return;
        };
        let is_urgent = story.count < FIRST_EVENTS
            || deed.is_notable() && story.told < MOST_EVENTS
            || matches!(deed, Deed::Crashes(_));
        if story.recent.len() == LAST_EVENTS {
            story.recent.pop_front();
        }
        let stack = place.stack().unwrap_or_default();
        (story.recent).push_back((story.count, place.seat.number, deed, stack));
        story.count += 1;
        if is_urgent {
            self.tell_recent();
        }
    }

    /// Tells the events that have been held back.
    pub fn tell_recent(&mut self) {
        let is_closure = self.closure().is_some();
        let Some(story) = self.story.as_mut().filter(|story| !story.recent.is_empty()) else {
            return;
        };
        story.told += story.recent.len() as u64;
        findings::with_own_reporter(|reporter| {
            for (number, thread, deed, stack) in story.recent.drain(..) {
                (story.events).push(reporter.event(number, thread, deed, &stack));
            }
        });
        if !is_closure {
            for event in std::mem::take(&mut story.events) {
                self.note(&Note::Told(event.to_line()));
            }
        }
    }

    fn note_taker(&mut self, thread: ThreadIndex, object: usize) {
        if let Some(story) = &mut self.story {
            (story.takers).insert(object, self.places[&thread].seat.number);
        }
    }

    pub fn tell_switch(&mut self, from: ThreadIndex, to: ThreadIndex) {
        self.tell(from, |state| Deed::SwitchedOut(state.number(to)));
    }

    pub fn tell_spawn(&mut self, parent: ThreadIndex, child: ThreadNumber) {
        self.tell(parent, |_| Deed::Spawns(child));
    }

    pub fn tell_end(&mut self, thread: ThreadIndex) {
        self.tell(thread, |_| Deed::Ends);
    }

    pub fn tell_wait(&mut self, thread: ThreadIndex, cause: Cause, wait: Wait) {
        let other = |state: &Self| state.awaited(cause, wait.object?);
        self.tell(thread, |state| Deed::Waits(cause, other(state)));
    }

    pub fn tell_timeout(&mut self, thread: ThreadIndex, cause: Cause, woken: Woken) {
        let early = woken == Woken::Early;
        self.tell(thread, |_| Deed::TimesOut { cause, early });
    }

    pub fn tell_spurious(&mut self, thread: ThreadIndex) {
        self.tell(thread, |_| Deed::WakesSpuriously);
    }

    pub fn tell_take(&mut self, thread: ThreadIndex, cause: Cause, object: usize) {
        self.note_taker(thread, object);
        self.tell(thread, |_| Deed::Takes(cause));
    }

    pub fn tell_own(&mut self, thread: ThreadIndex, pc: usize, deed: Deed) {
        self.place(thread).pc = pc;
        self.tell(thread, |_| deed);
    }

    pub fn tell_atomic(&mut self, thread: ThreadIndex, access: &Access, performed: &Performed) {
        if performed.old == 0 && performed.new.is_some() && access.size == 4 {
            self.note_taker(thread, access.address);
        }
        let value = |bits| Value::new(bits, access.size);
        self.tell(thread, |_| Deed::Atomic {
            read: (!matches!(access.action, Action::Store(_))).then(|| value(performed.old)),
            written: performed.new.map(value),
            source: performed.source,
            missed: performed.missed.map(|(bits, tag)| (value(bits), tag)),
            spurious: performed.spurious,
        });
    }
}

/// The calling thread is about to die of `signal`, which has interrupted `machine`.
pub fn crashed(signal: c_int, machine: *const c_void) {
    if let Some(member) = member() {
        // SAFETY: it is a signal handler's context.
        let machine = unsafe { &*machine.cast::<libc::ucontext_t>() };
        let next = machine.uc_mcontext.gregs[libc::REG_RIP as usize] as usize + 1;
        let pc = if signal == libc::SIGABRT { 0 } else { next };
        member.with(|state, _| state.tell_own(member.index(), pc, Deed::Crashes(signal)));
    }
}

intercept! {
    // Its frame gives the crash that follows the assertion's line.
    fn __assert_fail(text: usize, file: usize, line: c_uint, function: usize)
        = |real, _| real(text, file, line, function);
}
