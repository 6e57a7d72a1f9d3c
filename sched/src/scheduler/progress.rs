//! Whether a schedule gets anywhere, and what becomes of threads that spin.

use super::slack::Slack;
use super::threads::{Slot, Threads};
use super::work::Work;
use crate::choice::{Candidate, ThreadIndex};

/// The default for [`Rules::step_limit`](crate::Rules::step_limit).
pub const STEP_LIMIT: u64 = 1_000_000;
/// The effort of a step that changes something, and of one that does not.
pub(super) const BUSY: u64 = 1;
pub(super) const IDLE: u64 = 10;
/// The limit is so many times higher for a loop that is at [`Work`].
const FOR_WORK: u64 = 100;
/// How many steps of a schedule threads may spin on for, when they would give way...
const SPINS: u32 = 1500;
/// ... and how many of them it takes to begin.
const SPINS_TO_BEGIN: u32 = 16;
/// After so many rounds in which all threads only spin, time jumps to the end of a sleep...
const ROUNDS_UNTIL_WAKING: u32 = 8;
/// ... or to a timeout, which a program may well not expect.
const ROUNDS_UNTIL_TIMEOUT: u32 = 4096;

pub(super) struct Progress {
    /// That of the steps since the last progress.
    effort: u64,
    step_limit: u64,
    /// How many of those steps have changed nothing.
    idle_steps: u64,
    pub(super) work: Work,
    /// Whether only something outside has kept the schedule from failing since then.
    pub(super) awaits_outside: bool,
    /// How often in a row a thread has given way with all others spinning too.
    rounds: u32,
    /// While a thread spins on: the effort before that, to which it does not add.
    spinning_on: Option<u64>,
    spins_left: u32,
}

impl Progress {
    pub(super) fn new(step_limit: u64) -> Self {
        Self {
            effort: 0,
            idle_steps: 0,
            work: Work::default(),
            awaits_outside: false,
            step_limit: match step_limit {
                0 => STEP_LIMIT,
                limit => limit,
            },
            rounds: 0,
            spinning_on: None,
            spins_left: SPINS,
        }
    }

    pub(super) fn spend(&mut self, effort: u64) {
        self.effort += effort;
        self.idle_steps += u64::from(effort > BUSY);
    }

    pub(super) fn make(&mut self) {
        (self.effort, self.rounds, self.idle_steps) = (0, 0, 0);
        self.awaits_outside = false;
        self.work.forget();
    }

    /// Whether it looks as if the step limit will be reached.
    pub(super) fn idles(&self) -> bool {
        self.idle_steps > self.step_limit / 50 && !self.work.is_seen()
    }

    /// Whether it is time to look for work. That costs, and so is not done from the start.
    pub(super) fn doubts(&self) -> bool {
        self.effort > self.step_limit / 20 && !self.work.is_seen()
    }

    /// Something else has gone on for as long as these steps take.
    pub(super) fn stall_past(&mut self, steps: u64) {
        if steps >= self.step_limit {
            self.effort = steps.saturating_mul(IDLE * FOR_WORK);
        }
    }

    pub(super) fn has_stalled(&self) -> bool {
        self.effort / IDLE / if self.work.is_seen() { FOR_WORK } else { 1 } >= self.step_limit
    }

    /// The thread `last`, if it spins on. Locks and channels spin for a while and then block, and a
    /// thread that always gave way would seldom get that far. So where one `gives_way`, it spins on
    /// if `choose` says so, and no other runs until it leaves the loop.
    pub(super) fn spinner(
        &mut self,
        threads: &Threads,
        last: ThreadIndex,
        gives_way: bool,
        choose: impl FnOnce() -> bool,
    ) -> Option<Candidate> {
        let before = self.spinning_on.take();
        let slot = threads.find(last).filter(|slot| slot.is_ready())?;
        let ready = threads.all().iter().filter(|slot| slot.is_ready());
        let cost = match before {
            Some(_) if slot.habits.loops() => 1,
            None if gives_way && slot.habits.polls() && ready.count() > 1 => SPINS_TO_BEGIN,
            _ => return None,
        };
        if self.spins_left < cost || before.is_none() && !choose() {
            return None;
        }
        self.spins_left -= cost;
        self.effort = before.map_or(self.effort, |before| before.min(self.effort));
        self.spinning_on = Some(self.effort);
        slot.candidate()
    }

    /// A thread gives way. Threads that spin may be waiting for one that sleeps, so this gives the
    /// time to jump to, if they have done so for long enough.
    pub(super) fn end_round(
        &mut self,
        threads: &Threads,
        now: u64,
        slack: &mut Slack,
    ) -> Option<u64> {
        let works = |slot: &Slot| slot.wait().is_none() && !slot.habits.spins();
        self.rounds = match threads.all().iter().any(works) {
            true => 0,
            false => self.rounds.saturating_add(1),
        };
        let ends = (threads.waits()).filter_map(|(_, wait)| Some((wait.deadline?, wait.object)));
        let (deadline, object) = ends.min()?;
        if self.rounds < object.map_or(ROUNDS_UNTIL_WAKING, |_| ROUNDS_UNTIL_TIMEOUT) {
            return None;
        }
        // A loop that changes something, as one around a lock does, may well be at work.
        let polls = |slot: &Slot| slot.wait().is_some() || slot.habits.polls();
        let (all_poll, span) = (
            threads.all().iter().all(polls),
            deadline.saturating_sub(now),
        );
        let is_due = match all_poll {
            true => !slack.is_long(span) || self.rounds >= ROUNDS_UNTIL_TIMEOUT,
            false => slack.covers(span) && (object.is_none() || slack.is_brief(span)),
        };
        if !is_due && self.effort / IDLE < self.step_limit / 2 {
            return None;
        }
        slack.spend(if all_poll { 0 } else { span });
        self.rounds = 0;
        Some(deadline)
    }
}
