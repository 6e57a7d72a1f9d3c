//! Ways to make a schedule's choices.

mod fresh;
mod order;
mod pct;
mod pos;
mod sample;
mod script;
mod walk;

use serde::{Deserialize, Serialize};

use crate::choice::{Candidate, Place, ThreadIndex};
use crate::random::Random;
use crate::reduction::survey::Course;
use crate::tasks::TaskIndex;
use crate::token::Recipe;

/// The question who takes the next step.
pub(crate) struct Turn<'a> {
    pub(crate) place: Place,
    /// How many steps all threads have taken.
    pub(crate) steps: u64,
    /// Stands for the call stack of the next step of the thread that ran last.
    pub(crate) site: u64,
    pub(crate) candidates: &'a [Candidate],
    /// The position of the candidate that the plain schedule takes.
    pub(crate) plain: usize,
}

impl Turn<'_> {
    /// The thread that ran last, if it can go on.
    fn running(&self) -> Option<Candidate> {
        Some(self.candidates[self.plain]).filter(|plain| plain.thread == self.place.thread)
    }

    /// The position of the candidate with the highest priority.
    fn highest<P: Ord>(&self, mut priority: impl FnMut(Candidate) -> P) -> usize {
        let positions = 0..self.candidates.len();
        let highest = positions.max_by_key(|&position| priority(self.candidates[position]));
        highest.unwrap_or(self.plain)
    }
}

/// Makes the choices of one schedule. It may compare addresses, but their values must not matter.
pub(crate) trait Strategy: Send {
    /// The position of the candidate that runs next.
    fn thread(&mut self, turn: &Turn) -> usize;

    /// One of two or more options.
    fn pick(&mut self, _place: Place, _options: usize) -> usize {
        0
    }

    /// The position of the async task that runs next, of two or more.
    fn task(&mut self, place: Place, tasks: &[TaskIndex]) -> usize {
        self.pick(place, tasks.len())
    }

    /// Whether a long schedule must keep it from switching at each step.
    fn needs_thinning(&self) -> bool {
        true
    }

    /// The thread waits for the others.
    fn demote(&mut self, _thread: ThreadIndex) {}

    /// The thread has been passed over for too long.
    fn promote(&mut self, _thread: ThreadIndex) {}
}

/// A strategy that follows a seed. Tokens hold these by position, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Sampler {
    Walk,
    Pct,
    Pos,
    Stall,
    Fresh,
}

pub(crate) fn of(recipe: &Recipe) -> Box<dyn Strategy> {
    match *recipe {
        Recipe::Exact { ref deviations, .. } | Recipe::Surveyed(Course { ref deviations, .. }) => {
            Box::new(script::Script::new(deviations))
        }
        Recipe::Sampled {
            sampler,
            seed,
            length,
        } => {
            let mut random = Random::new(seed.into());
            let own = Random::new(random.bits());
            let threads: Box<dyn Strategy> = match sampler {
                Sampler::Walk => Box::new(walk::Walk::new(own)),
                Sampler::Pct => Box::new(pct::Pct::new(own, length)),
                Sampler::Pos => Box::new(pos::Pos::new(own, false)),
                Sampler::Stall => Box::new(pos::Pos::new(own, true)),
                Sampler::Fresh => Box::new(fresh::Fresh::new(own)),
            };
            Box::new(sample::Sample::new(random, threads))
        }
    }
}
