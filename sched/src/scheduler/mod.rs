//! Hears what the threads of one schedule do, and chooses which of them takes the next step.
//!
//! The strategy behind [`Run`] chooses among the candidates. The scheduler keeps that fair: a thread
//! that spins gives way, and none starves.

mod behaviour;
mod habits;
mod hold_up;
mod polling;
mod progress;
mod slack;
mod strict;
mod tasks;
mod threads;
mod work;

use racewatch_events::Cause;

use crate::choice::{Candidate, Choice, Operation, ThreadIndex};
use crate::journal::Pulse;
use crate::reduction::footprint::Use;
use crate::run::Run;
use crate::tasks::Tasks;
use crate::time::{Clock, Reading, Time};
use crate::token::Token;
use crate::wait::{Wait, Woken};
use behaviour::Behaviours;
use habits::Habits;
pub use hold_up::HoldUp;
use hold_up::Recovery;
use polling::Polling;
pub use progress::STEP_LIMIT;
use progress::{BUSY, IDLE, Progress};
use slack::Slack;
use threads::{Slot, State, Threads};

/// What the threads can do by themselves.
pub(crate) enum Chosen {
    /// `preempts` says that the last thread could have gone on, and was not spinning.
    Step { thread: ThreadIndex, preempts: bool },
    /// None can run, unless time passes or something comes from outside.
    Idle,
    /// The step limit is reached.
    NoProgress,
}

/// The threads of one schedule. A [`Dispatcher`](crate::Dispatcher) passes the turn among them.
pub struct Scheduler {
    /// Its choices.
    pub run: Run,
    /// Its virtual time.
    pub time: Time,
    /// Its async tasks.
    pub tasks: Tasks,
    /// Whether it has spawned one, or come to a `select!`.
    has_tasks: bool,
    /// While there is a main task: the waits that have run out since it was polled, or a task began or ended.
    ticks: Option<u64>,
    threads: Threads,
    progress: Progress,
    slack: Slack,
    recovery: Recovery,
    /// Those of its [`Pulse`].
    beats: u64,
    behaviours: Option<Behaviours>,
    /// How many threads a program has that starts none itself.
    given_threads: ThreadIndex,
    /// The thread that took the last step, and whether it gives way before its next.
    last: ThreadIndex,
    gives_way: bool,
    /// Kept for its memory.
    candidates: Vec<Candidate>,
    /// The rest is for an exhaustive search.
    polling: Polling,
    steps_in_vain: u64,
    /// The step at which an executor has last offered a task.
    last_offer: u64,
    held: Vec<(usize, ThreadIndex)>,
    has_relented: bool,
}

impl Scheduler {
    /// Starts the schedule of `token`, with no thread.
    pub fn new(token: &Token, time: Time) -> Self {
        Self {
            run: Run::new(token),
            time,
            tasks: Tasks::default(),
            has_tasks: false,
            ticks: None,
            threads: Threads::default(),
            progress: Progress::new(token.rules.step_limit),
            slack: Slack::new(token.rules),
            recovery: Recovery::default(),
            beats: 0,
            behaviours: None,
            given_threads: 1,
            last: 0,
            gives_way: false,
            candidates: Vec::new(),
            polling: Polling::default(),
            steps_in_vain: 0,
            last_offer: 0,
            held: Vec::new(),
            has_relented: false,
        }
    }

    /// Has the trace say what the schedule does.
    pub fn note_behaviour(&mut self) {
        self.behaviours.get_or_insert_default();
    }

    /// The test harness is about to start the thread of the one test that is searched.
    pub fn expect_test_thread(&mut self) {
        if self.threads.born == 1 {
            self.given_threads = 2;
        }
    }

    /// Whether it has been told that.
    pub fn expects_test_thread(&self) -> bool {
        self.given_threads > 1
    }

    /// Adds a thread that is ready to start.
    pub fn add(&mut self) -> ThreadIndex {
        self.progress();
        self.threads.add()
    }

    /// Removes a thread.
    pub fn end(&mut self, thread: ThreadIndex) {
        self.progress();
        self.abandon_locks(thread);
        self.threads.remove(thread);
        self.recovery.go_on(thread);
    }

    /// Whether the program has started a thread or a task. Until then nothing is chosen or counted,
    /// so a token does not depend on how a program starts up.
    pub fn has_started(&self) -> bool {
        self.threads.born > self.given_threads || self.has_tasks
    }

    /// Chooses as [`Run::pick`] does.
    pub fn pick(&mut self, choice: Choice, options: usize) -> usize {
        match self.has_started() {
            true => self.run.pick(choice, options),
            false => 0,
        }
    }

    /// The thread has come to its next step. `site` stands for its call stack.
    pub fn arrive(&mut self, thread: ThreadIndex, next: Operation, site: u64) {
        self.run.arrive(thread, site);
        let drifts = !self.run.rules().is_of_format_1;
        let slot = self.threads.stop(thread, State::Ready(next));
        self.gives_way = slot.habits.meets(next, site, drifts);
        self.progress.spend(BUSY);
        if self.is_exhaustive() {
            self.detain(thread, next, site);
        }
    }

    /// The thread's next step is on `object`, though its order with any other step may matter.
    pub fn aim(&mut self, thread: ThreadIndex, object: usize) {
        self.threads.slot(thread).habits.aim = Some(object);
    }

    /// That of the step at which the thread has arrived.
    pub fn object(&self, thread: ThreadIndex) -> Option<usize> {
        self.threads.find(thread)?.habits.object
    }

    /// The thread's step has changed nothing.
    pub fn idled(&mut self, thread: ThreadIndex) {
        self.threads.slot(thread).habits.idled();
        self.polling.idled();
        self.progress.spend(IDLE - BUSY);
    }

    /// The thread offers the others its turn.
    pub fn yielded(&mut self, thread: ThreadIndex) {
        self.threads.slot(thread).habits.yielded();
        self.progress.spend(IDLE - BUSY);
    }

    /// The thread reads a clock. It does not spin on in a loop that does, as it would time out.
    pub fn read_clock(&mut self, thread: ThreadIndex, clock: Clock) -> Reading {
        self.threads.slot(thread).habits.forget_sites();
        self.polling.forget();
        self.time.read(clock)
    }

    /// Something has happened that a loop without end would not keep doing.
    pub fn progress(&mut self) {
        self.progress.make();
    }

    /// Says whether the schedule gets no further unless something comes from outside.
    pub(crate) fn await_outside(&mut self, awaits: bool) {
        self.progress.awaits_outside = awaits;
    }

    /// What tells a schedule that gets on from one that hangs.
    pub fn pulse(&self) -> Pulse {
        Pulse {
            steps: self.run.steps(),
            beats: self.beats,
            idles: self.progress.idles(),
        }
    }

    /// Whether it should hear what plain writes [`overwrite`](Self::overwrite).
    pub fn wants_writes(&self) -> bool {
        self.progress.doubts()
    }

    /// A plain write is about to replace `old`.
    pub fn overwrite(&mut self, address: usize, old: u64) {
        self.progress.work.overwrite(address, old);
    }

    /// A thread panics or throws.
    pub fn unwind(&mut self) {
        self.recovery.unwind();
    }

    /// Whether a failure now may be a watchdog's.
    pub fn hold_up(&self) -> HoldUp {
        self.recovery.stage
    }

    /// The thread waits.
    pub fn wait(&mut self, thread: ThreadIndex, wait: Wait) {
        let span = wait.deadline.map_or(0, |end| self.time.until(end));
        let is_ahead = span > 0;
        let may_end = is_ahead && self.slack.may_end(wait, span);
        let mut sequel = wait.object.map_or(Operation::Local, Operation::Write);
        let expiry = if self.is_strict() {
            self.run.touch(wait.object.unwrap_or(0), Use::Await);
            wait.deadline.inspect(|_| self.run.touch_clock());
            // A loop that has slept away all the slack would go on for longer than a watchdog waits.
            if let Some(name) = self.polling.probed().filter(|_| !self.slack.covers(span)) {
                self.run.note_endless(name);
            }
            if matches!(wait.cause, Cause::Futex | Cause::Join) {
                sequel = Operation::Local;
            }
            let expires = may_end && self.run.allows(Choice::Timeout);
            expires.then_some(Operation::Expiry(wait.object))
        } else {
            (may_end && self.pick(Choice::Timeout, 2) == 1).then_some(Operation::Any)
        };
        if wait.is_join() {
            self.recovery.go_on(thread);
        }
        let state = State::Waiting {
            wait,
            expiry,
            sequel,
        };
        let slot = self.threads.stop(thread, state);
        slot.habits = Habits::default();
        slot.long_wait = self.slack.is_trusted(span).then_some(wait);
        self.progress.spend(if is_ahead { IDLE } else { BUSY });
    }

    /// The thread has the turn again after a wait. Says why.
    pub fn resume(&mut self, thread: ThreadIndex) -> Woken {
        self.time.rest();
        if self.threads.slot(thread).woken == Woken::Late {
            self.tick();
        }
        let slot = self.threads.slot(thread);
        if let Some(wait) = slot.long_wait.filter(|_| slot.woken != Woken::Normally) {
            match wait.object {
                Some(_) => self.recovery.count_timeout(),
                None => self.recovery.count_sleep(),
            }
        }
        slot.woken
    }

    /// Chooses whether a thread whose time has run out sees all stores so far. On real machines a
    /// store reaches all threads within any time worth waiting for.
    pub fn catches_up(&mut self, thread: ThreadIndex) -> bool {
        self.threads.slot(thread).long_wait.is_some()
            || !self.run.allows(Choice::Timeout)
            || !self.is_strict() && self.pick(Choice::Store, 2) == 0
    }

    /// Wakes up to `count` threads that wait for `object`, and says how many. To wake all also
    /// [releases](Self::release) it.
    pub fn wake(&mut self, object: usize, mask: u32, count: usize) -> usize {
        if count == usize::MAX {
            self.release(object);
        }
        let is_meant = |wait: Wait| wait.object == Some(object) && wait.mask & mask != 0;
        let mut waiters = self.threads.waiters(is_meant);
        if count < waiters.len() {
            let first = self.pick(Choice::Waiter, waiters.len());
            waiters.rotate_left(first);
            waiters.truncate(count);
        }
        waiters.iter().filter(|&&one| self.rouse(one)).count()
    }

    /// Wakes the thread, and returns whether it was waiting.
    pub fn rouse(&mut self, thread: ThreadIndex) -> bool {
        self.threads.wake(thread)
    }

    /// The threads that wait, with what for.
    pub fn waits(&self) -> impl Iterator<Item = (ThreadIndex, Wait)> {
        self.threads.waits()
    }

    /// Whether a wait until `deadline` is a watchdog's.
    pub(crate) fn is_far(&self, deadline: u64) -> bool {
        self.slack.is_long(self.time.until(deadline))
    }

    /// How many threads have not ended.
    pub fn count(&self) -> usize {
        self.threads.all().len()
    }

    /// Whether a thread has been chosen, and has not come to its next step.
    pub(crate) fn is_any_gone(&self) -> bool {
        (self.threads.all().iter()).any(|slot| matches!(slot.state, State::Gone))
    }

    pub(crate) fn choose(&mut self) -> Chosen {
        let (last, gives_way) = (self.last, self.gives_way);
        let (has_started, is_strict) = (self.has_started(), self.is_strict());
        let spins_on = || has_started && self.run.pick(Choice::Spin, 2) == 1;
        let spinner = || (self.progress).spinner(&self.threads, last, gives_way, spins_on);
        if let Some(spinner) = (!is_strict).then(spinner).flatten() {
            let (thread, preempts) = (self.run.spin_on(spinner), false);
            self.gives_way = false;
            self.begin(thread);
            return Chosen::Step { thread, preempts };
        }
        match is_strict {
            true => self.gather_strictly(),
            false if self.progress.has_stalled() => return Chosen::NoProgress,
            false => self.gather_candidates(),
        }
        let Some(first) = self.candidates.first() else {
            return Chosen::Idle;
        };
        let could_go_on = self.candidates.iter().any(|one| one.thread == last);
        let thread = match has_started {
            true => self.run.next_thread(&self.candidates),
            false if could_go_on => last,
            false => first.thread,
        };
        let preempts = thread != last && could_go_on && self.threads.slot(last).is_ready();
        self.begin(thread);
        self.threads.steps += 1;
        Chosen::Step { thread, preempts }
    }

    fn list_candidates(&mut self) {
        self.threads.time_out(self.time.now());
        self.candidates.clear();
        (self.candidates).extend(self.threads.all().iter().filter_map(Slot::candidate));
    }

    /// Lists the threads that can run, less those that it would be unfair to choose.
    fn gather_candidates(&mut self) {
        let gives_way = std::mem::take(&mut self.gives_way);
        if gives_way {
            self.run.demote(self.last);
            let (now, slack) = (self.time.now(), &mut self.slack);
            if let Some(deadline) = self.progress.end_round(&self.threads, now, slack) {
                self.time.pass_until(deadline);
            }
        }
        self.list_candidates();
        if let Some(starved) = self.threads.starved() {
            self.run.promote(starved);
            self.candidates.retain(|one| one.thread == starved);
        } else if gives_way && self.candidates.len() > 1 {
            self.candidates.retain(|one| one.thread != self.last);
        } else if self.recovery.is_near() {
            // A scope is left a little before its threads have ended, and a failure then would not count.
            let goes_first = |slot: &&Slot| slot.is_ready() && !slot.has_joined;
            let mut first = self.threads.all().iter().filter(goes_first).peekable();
            if first.peek().is_some() {
                self.candidates.clear();
                self.candidates.extend(first.filter_map(Slot::candidate));
            }
        }
    }

    /// Time jumps to the `deadline` of the thread's wait.
    fn run_out(&mut self, thread: ThreadIndex, deadline: u64) {
        let is_sooner = |(_, other): (_, Wait)| other.deadline.is_some_and(|it| it < deadline);
        let overtakes = self.threads.waits().any(is_sooner);
        self.threads.slot(thread).woken = match self.candidates.len() {
            1 if !overtakes => Woken::Late,
            _ => Woken::Early,
        };
        let span = self.time.until(deadline);
        if !self.slack.is_brief(span) {
            self.recovery.time_out(thread, &self.threads);
        }
        self.slack.spend(span);
        self.time.pass_until(deadline);
    }

    /// The thread begins its step. If it was waiting, its time runs out.
    fn begin(&mut self, thread: ThreadIndex) {
        self.recovery.review(&self.threads);
        self.beats += u64::from(!self.progress.awaits_outside);
        let is_strict = self.is_strict();
        let slot = self.threads.slot(thread);
        if let Some(Candidate { next, .. }) = slot.candidate().filter(|_| is_strict) {
            (self.polling).begin(thread != self.last, next, slot.habits.site());
        }
        let deadline = slot.wait().and_then(|wait| wait.deadline);
        if let (Some(behaviours), State::Ready(next)) = (&mut self.behaviours, slot.state) {
            let step = |object| behaviours.step(thread, object, slot.habits.site());
            if let Some(new) = next.object().and_then(step) {
                self.run.note_behaviour(new);
            }
        }
        (slot.state, self.last) = (State::Gone, thread);
        if let Some(deadline) = deadline {
            self.run_out(thread, deadline);
        }
        if !is_strict {
            self.time.step();
        }
    }
}
