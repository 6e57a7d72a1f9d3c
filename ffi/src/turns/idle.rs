//! What lies outside a world: descriptors, other threads and processes, and the kernel.

use racewatch_events::Cause;
use racewatch_sched::journal::Note;

use super::world::State;
use crate::runtime::signal::is_handled;
use crate::sys::kernel::{self, MILLISECOND, SECOND};

/// How long a world waits for something that might come from outside, before it is deadlocked.
const GRACE: u64 = 2 * SECOND;
/// The same, for a schedule that is expected to deadlock.
const BRIEF_GRACE: u64 = 10 * MILLISECOND;
/// A thread that has slept in the kernel for this long loses its turn...
const BLOCKED: u64 = 40 * MILLISECOND;
/// ... and so does one that has computed for this many hundredths of a second without a step.
const COMPUTED: u64 = 100;

/// What comes of it when no thread can run.
pub enum Idle {
    /// One may be able to now.
    Over,
    Poll(Vec<libc::pollfd>, u64),
    ForEver,
}

/// A time in which no thread can run.
#[derive(Default)]
pub struct Lull {
    /// The real time at its start, and when it was last looked at.
    times: Option<(u64, u64)>,
    /// The program has connected a socket, or woken a thread outside.
    pub talks_to_outside: bool,
}

impl Lull {
    pub fn end(&mut self) {
        self.times = None;
    }
}

/// What was seen of the thread that has the turn.
#[derive(Default)]
pub struct Watch {
    /// The virtual time, which each step changes.
    step: Option<u64>,
    /// The real time since which it has been found asleep.
    asleep_since: Option<u64>,
    computed_before: Option<u64>,
}

impl State {
    /// Wakes the threads whose descriptors are ready, and returns whether there are any.
    pub fn poll_descriptors(&mut self) -> bool {
        let mut any = false;
        for (&thread, place) in &mut self.places {
            if !place.descriptors.is_empty() && kernel::poll(&mut place.descriptors, 0) {
                place.descriptors.clear();
                self.scheduler.rouse(thread);
                any = true;
            }
        }
        any
    }

    /// Lets time pass: virtual time if only the members matter, and else real time.
    pub fn idle(&mut self) -> Idle {
        if self.poll_descriptors() {
            return Idle::Over;
        }
        let polled = self.places.values().flat_map(|place| &place.descriptors);
        let descriptors: Vec<_> = polled.copied().collect();
        let listens =
            !descriptors.is_empty() && (self.lull.talks_to_outside || kernel::has_running_child());
        let is_hopeful = listens || self.awaits_outside();
        let deadline = self.scheduler.deadline();
        if let Some(deadline) = deadline.filter(|_| !is_hopeful && !self.awaits_outsider()) {
            self.scheduler.pass_until(deadline);
            return Idle::Over;
        }

        let now = kernel::now(libc::CLOCK_MONOTONIC);
        let (start, last) = self.lull.times.unwrap_or((now, now));
        self.lull.times = Some((start, now));
        if deadline.is_some() || is_hopeful || !descriptors.is_empty() {
            (self.scheduler).pass_until(self.scheduler.now() + (now - last));
        }
        if deadline.is_some_and(|deadline| deadline <= self.scheduler.now()) {
            return Idle::Over;
        }
        if now > start
            && self.closure().is_none()
            && kernel::has_running_child()
            && self.retry_waits()
        {
            return Idle::Over;
        }
        if !is_hopeful && now - start >= self.grace(!descriptors.is_empty()) {
            let Some(deadline) = deadline else {
                return Idle::ForEver;
            };
            self.scheduler.pass_until(deadline);
            return Idle::Over;
        }
        // A thread that comes back, or is woken from outside, waits for the next look.
        Idle::Poll(
            descriptors,
            ((now - start) / 8).clamp(MILLISECOND / 20, MILLISECOND),
        )
    }

    /// Whether something is under way that takes real time: a thread that has lost its turn, and for
    /// a process also a child or an alarm.
    pub fn awaits_outside(&mut self) -> bool {
        self.scheduler.is_any_gone()
            || self.closure().is_none() && (kernel::has_running_child() || kernel::has_alarm())
    }

    /// Wakes those who wait for what a child may share, as its wake-ups do not reach us.
    fn retry_waits(&mut self) -> bool {
        let is_shareable = |cause| !matches!(cause, Cause::Input | Cause::Join | Cause::Sleep);
        let waiters = self.scheduler.waits().map(|(thread, _)| thread);
        let waiters: Vec<_> = waiters
            .filter(|one| is_shareable(self.places[one].cause))
            .collect();
        waiters.iter().for_each(|&one| self.scheduler.rouse(one));
        !waiters.is_empty()
    }

    /// Whether the threads of a closure have handed work to others, such as a global pool's.
    fn awaits_outsider(&mut self) -> bool {
        self.lull.talks_to_outside && self.closure().is_some_and(|one| one.status.is_none())
    }

    /// How long to wait for what is not known to come.
    fn grace(&mut self, awaits_input: bool) -> u64 {
        let (members, talks) = (self.places.len(), self.lull.talks_to_outside);
        let may_come = match self.closure() {
            Some(closure) if closure.status.is_some() => return 0,
            Some(closure) if closure.is_expected_to_fail && !talks => return BRIEF_GRACE,
            // A pool's thread that is awake takes work without a wake-up, and so unseen.
            Some(_) => true,
            // A thread that has ended lingers for a moment, so this is asked again and again.
            None => (1..libc::SIGRTMAX()).any(is_handled) || kernel::count_threads() > members,
        };
        if may_come || awaits_input { GRACE } else { 0 }
    }

    /// Whether the thread that has the turn is blocked where we cannot see, or takes no steps.
    pub fn is_turn_wasted(&mut self) -> bool {
        let step = Some(self.scheduler.now());
        if self.watch.step != step {
            self.watch = Watch {
                step,
                ..Watch::default()
            };
            return false;
        }
        let seat = self.current.map(|thread| &self.places[&thread].seat);
        let id = seat
            .filter(|seat| seat.is_in_program())
            .map(|seat| &seat.id);
        let id = id.map(|id| id.load(std::sync::atomic::Ordering::SeqCst));
        let Some((sleeps, computed)) = id.and_then(kernel::inspect) else {
            return false;
        };
        let computed_before = *self.watch.computed_before.get_or_insert(computed);
        let now = kernel::now(libc::CLOCK_MONOTONIC);
        let since = self.watch.asleep_since.or(Some(now)).filter(|_| sleeps);
        self.watch.asleep_since = since;
        let is_wasted = since.is_some_and(|since| now - since >= BLOCKED)
            || computed.saturating_sub(computed_before) >= COMPUTED;
        if is_wasted {
            self.note(&Note::Unscheduled);
        }
        is_wasted
    }
}
