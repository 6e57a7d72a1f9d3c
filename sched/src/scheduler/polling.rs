//! Ends loops that poll, for an exhaustive search.
//!
//! A thread that has gone round a loop a few times in a row, with the same results, may do so for
//! ever. That is tried out once for each loop. If it does, its first rounds stand for all, and it
//! waits until another thread changes an object that the loop uses.

use crate::choice::{Operation, ThreadIndex};
use crate::random::mix;
use crate::reduction::survey::Rest;

/// How many equal rounds make a loop, and the most steps of one.
const ROUNDS: usize = 4;
const ROUND: usize = 48;
/// A loop that is still going after so many more steps is endless.
const PROBE: usize = 5000;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Step {
    operation: Operation,
    site: u64,
    /// Hashes of what it has read and stored: with addresses, and without.
    values: u64,
    shape: u64,
    is_idle: bool,
    is_stale: bool,
    /// Whether it has several parts, of which one has changed something.
    is_busy: bool,
}

#[derive(Clone, Copy)]
struct Probe {
    name: u64,
    period: usize,
    /// How many steps the thread had taken when it began.
    since: usize,
}

/// What a thread that comes to a step is doing.
pub(super) enum Verdict {
    /// It gets on, or may.
    Goes,
    /// It has been in the loop of this name for a few rounds.
    Loops(u64),
    /// That loop has been tried out, and does not end.
    Endless(u64),
}

#[derive(Default)]
pub(super) struct Polling {
    /// Those that one thread has taken in a row, with no spurious failure.
    steps: Vec<Step>,
    /// The objects of their parts, each with the position of its step.
    parts: Vec<(usize, usize)>,
    /// The loop that it is in, and whether that is being tried out.
    found: Option<Probe>,
    /// The last step, unless it has changed nothing.
    change: Option<Operation>,
    /// Whether it has changed nothing, and no yield has followed.
    pub(super) has_polled: bool,
    /// The threads that wait, each with the objects of its loop.
    waiting: Vec<(ThreadIndex, Vec<usize>)>,
}

impl Polling {
    pub(super) fn begin(&mut self, is_switch: bool, operation: Operation, site: u64) {
        if is_switch {
            self.forget();
        }
        (self.change, self.has_polled) = (Some(operation), false);
        self.steps.push(Step {
            operation,
            site,
            values: 0,
            shape: 0,
            is_idle: matches!(operation, Operation::Read(_)),
            is_stale: false,
            is_busy: false,
        });
    }

    /// The current step need not come again as it was.
    pub(super) fn forget(&mut self) {
        self.steps.clear();
        self.parts.clear();
        self.found = None;
    }

    pub(super) fn observe(&mut self, value: u128, is_stale: bool) {
        let Some(step) = self.steps.last_mut() else {
            return;
        };
        let [low, high] = [value as u64, (value >> 64) as u64];
        let is_address = |half: u64| (1 << 32..1 << 47).contains(&half);
        let shape = |half: u64| if is_address(half) { half % 8 + 1 } else { half };
        step.is_stale |= is_stale;
        step.values = mix(mix(step.values, low), high);
        step.shape = mix(mix(step.shape, shape(low)), shape(high));
    }

    pub(super) fn observe_part(&mut self, object: usize, has_changed: bool) {
        if has_changed {
            self.wake(object);
        }
        if let Some(step) = self.steps.last_mut() {
            step.is_busy |= has_changed;
            step.is_idle &= !has_changed;
            self.has_polled &= !has_changed;
            self.parts.push((self.steps.len() - 1, object));
        }
    }

    pub(super) fn idled(&mut self) {
        if self.steps.last().is_some_and(|step| step.is_busy) {
            return;
        }
        (self.change, self.has_polled) = (None, true);
        self.steps
            .last_mut()
            .into_iter()
            .for_each(|it| it.is_idle = true);
    }

    /// The last step is over. Wakes those whom it concerns.
    pub(super) fn end(&mut self) {
        match self.change.take() {
            Some(Operation::Any) => self.waiting.clear(),
            Some(Operation::Read(_)) | None => {}
            Some(operation) => operation.object().into_iter().for_each(|it| self.wake(it)),
        }
    }

    pub(super) fn wake(&mut self, object: usize) {
        self.waiting.retain(|(_, loop_)| !loop_.contains(&object));
    }

    pub(super) fn is_waiting(&self, thread: ThreadIndex) -> bool {
        self.waiting.iter().any(|(other, _)| *other == thread)
    }

    /// The loop that is being tried out.
    pub(super) fn probed(&self) -> Option<u64> {
        self.found.map(|probe| probe.name)
    }

    /// The thread of the last step has come to its next. `names_sites` says that code does not move.
    pub(super) fn arrive(&mut self, next: Operation, site: u64, names_sites: bool) -> Verdict {
        let (steps, count) = (&self.steps, self.steps.len());
        let comes_again = |period: usize| {
            let before = steps[count - period];
            (before.operation, before.site) == (next, site)
        };
        let goes_on = |probe: &Probe| {
            comes_again(probe.period) && steps[count - 1] == steps[count - 1 - probe.period]
        };
        self.found = self.found.filter(goes_on);
        if let Some(probe) = self.found {
            let length = count - probe.since;
            return match length >= PROBE && length % probe.period == 0 {
                true => Verdict::Endless(probe.name),
                false => Verdict::Goes,
            };
        }
        // A stale read need not come again.
        let repeats = |period: usize| {
            steps[count - ROUNDS * period..count - period] == steps[count - (ROUNDS - 1) * period..]
                && !steps[count - period..].iter().any(|step| step.is_stale)
        };
        let mut periods = 1..=ROUND.min(count / ROUNDS);
        let period = periods.find(|&period| comes_again(period) && repeats(period));
        let Some(period) = period.filter(|&period| can_rest(&steps[count - period..])) else {
            return Verdict::Goes;
        };
        let (name, since) = (name(&steps[count - period..], names_sites), count);
        self.found = Some(Probe {
            name,
            period,
            since,
        });
        Verdict::Loops(name)
    }

    /// The name of the last round, if it has only read what the one before it has, and by a stale read.
    pub(super) fn stale_round(&self, names_sites: bool) -> Option<u64> {
        let (steps, count) = (&self.steps, self.steps.len());
        let only_reads = |step: &&Step| step.is_idle || step.operation == Operation::Local;
        let idle = (steps.iter().rev().take(2 * ROUND).take_while(only_reads)).count();
        let repeats =
            |&period: &usize| steps[count - period..] == steps[count - 2 * period..count - period];
        let round = &steps[count - (1..=idle / 2).find(repeats)?..];
        (round.iter().any(|step| step.is_stale)).then(|| name(round, names_sites))
    }

    /// The thread waits in the loop that was found.
    pub(super) fn rest(&mut self, thread: ThreadIndex) -> Option<Rest> {
        let Probe {
            name,
            period,
            since,
        } = self.found?;
        let round = &self.steps[self.steps.len() - period..];
        let objects = round.iter().filter_map(|step| step.operation.object());
        // Behind a lock, rounds that look the same may each have done some work.
        let may_work = |step: &Step| !step.is_idle && step.operation.object().is_some();
        let kept = if round.iter().any(may_work) {
            ROUNDS
        } else {
            1
        };
        let in_vain = (ROUNDS - kept) * period + self.steps.len() - since;
        let is_of_round = |part: &&(usize, usize)| part.0 >= self.steps.len() - period;
        let parts = self.parts.iter().filter(is_of_round).map(|part| part.1);
        let objects = objects.chain(parts).collect();
        self.end();
        self.waiting.push((thread, objects));
        self.forget();
        Some(Rest {
            name,
            period,
            in_vain,
        })
    }
}

/// That of a loop, wherever in it the round begins.
fn name(round: &[Step], names_sites: bool) -> u64 {
    let of_step = |step: &Step| {
        let site = if names_sites { step.site } else { 0 };
        mix(mix(site, step.operation.kind()), step.shape)
    };
    let next = round.iter().cycle().skip(1);
    let pairs = (round.iter().zip(next)).map(|(step, next)| mix(of_step(step), of_step(next)));
    pairs.fold(0, u64::wrapping_add)
}

/// Whether a thread may wait before this round, and keep no other out: it does so where it yields,
/// or else where it holds no lock.
fn can_rest(round: &[Step]) -> bool {
    let yields = |step: &Step| step.operation == Operation::Local;
    let locks = |step: &Step| matches!(step.operation, Operation::Lock(_));
    match round.iter().any(yields) {
        true => yields(&round[0]),
        false => locks(&round[0]) || !round.iter().any(locks),
    }
}
