//! Tells when a thread spins: it keeps coming back to the same few objects, or yields.

use crate::choice::Operation;
use crate::random::Random;

const RECENT: usize = 8;
/// The most steps in one round of a loop that is known as one.
const ROUND: usize = 16;
/// The thread gives way when its score reaches this.
const LIMIT: u32 = 256;
/// What a step on a recent object scores, and what more if it changes nothing.
const REPEAT: u32 = 1;
const IDLE_REPEAT: u32 = 15;
const YIELD: u32 = 64;
/// After giving way so often, it does so up to [`DRIFT`] sooner each time. At a fixed period, a loop
/// around a spin lock could hold that whenever the others get their turn.
const STEADY: u32 = 8;
const DRIFT: usize = 64;

#[derive(Default)]
pub(super) struct Habits {
    recent: [Option<usize>; RECENT],
    oldest: usize,
    /// The object of the step to come, if its operation names none, and that of the current step.
    pub(super) aim: Option<usize>,
    pub(super) object: Option<usize>,
    /// Whether the current step is on a recent object.
    repeats: bool,
    score: u32,
    /// How often it has given way since it last waited.
    rounds: u32,
    /// It has given way, and has met no new object since.
    spins: bool,
    /// Those of its last steps, the latest last.
    sites: [u64; ROUND],
    /// Whether the current step is at one of the sites before it, and has changed nothing.
    loops: bool,
    is_idle: bool,
    /// Whether both held of the step before.
    polls: bool,
}

impl Habits {
    /// Notes the next step, and returns whether the thread should give way before it.
    pub(super) fn meets(&mut self, next: Operation, site: u64, drifts: bool) -> bool {
        self.polls = std::mem::take(&mut self.is_idle) && self.loops;
        self.loops = self.sites.contains(&site);
        self.sites.copy_within(1.., 0);
        self.sites[ROUND - 1] = site;
        let object = self.aim.take().or(next.object());
        self.object = object;
        self.repeats = object.is_some() && self.recent.contains(&object);
        if self.repeats {
            self.score += REPEAT;
        } else if object.is_some() {
            self.recent[self.oldest] = object;
            self.oldest = (self.oldest + 1) % RECENT;
            (self.score, self.spins) = (self.score / 2, false);
        }
        let gives_way = self.score >= LIMIT;
        if gives_way {
            (self.score, self.spins) = (0, true);
            self.rounds = self.rounds.saturating_add(1);
            if drifts && self.rounds > STEADY {
                self.score = Random::new(self.rounds.into()).below(DRIFT) as u32;
            }
        }
        gives_way
    }

    pub(super) fn idled(&mut self) {
        self.is_idle = true;
        self.score += if self.repeats { IDLE_REPEAT } else { 0 };
    }

    pub(super) fn yielded(&mut self) {
        self.is_idle = true;
        self.score += YIELD;
    }

    /// That of its next step, or 0 after a wait.
    pub(super) fn site(&self) -> u64 {
        self.sites[ROUND - 1]
    }

    pub(super) fn loops(&self) -> bool {
        self.loops
    }

    pub(super) fn polls(&self) -> bool {
        self.polls
    }

    pub(super) fn forget_sites(&mut self) {
        (self.sites, self.loops) = ([0; ROUND], false);
    }

    pub(super) fn spins(&self) -> bool {
        self.spins
    }
}
