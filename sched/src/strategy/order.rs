//! The samplers' choice among ready async tasks: a random walk in some schedules, and priorities as
//! in PCT in others.

use rustc_hash::FxHashMap;

use crate::random::Random;
use crate::tasks::TaskIndex;

/// After `n` times this many choices, only each `n`th may reorder, which costs as much as many polls.
const DENSE_CHOICES: usize = 64;

pub(super) struct Order {
    random: Random,
    /// First priorities fit a `u32`, and later ones lie below it.
    priorities: Option<FxHashMap<TaskIndex, i64>>,
    /// Once in so many choices a walk chooses afresh, or the task with the highest priority drops.
    odds: usize,
    choices: usize,
    /// A task yields at one operation in so many, or at none if that is 0.
    yield_odds: usize,
    operations: usize,
}

impl Order {
    pub(super) fn new(mut random: Random) -> Self {
        let has_priorities = random.one_in(2);
        Self {
            priorities: has_priorities.then(FxHashMap::default),
            odds: match has_priorities {
                true => random.among(&[0, 3, 8, 24]),
                false => random.among(&[1, 1, 3, 10]),
            },
            choices: 0,
            yield_odds: random.among(&[0, 2, 2, 3, 6, 16]),
            operations: 0,
            random,
        }
    }

    pub(super) fn yields(&mut self) -> bool {
        self.operations += 1;
        (self.random).one_in(self.yield_odds * (1 + self.operations / DENSE_CHOICES))
    }

    /// The position of the task that runs next. The executor offers the first.
    pub(super) fn choose(&mut self, tasks: &[TaskIndex]) -> usize {
        self.choices += 1;
        let random = &mut self.random;
        if !random.one_in(1 + self.choices / DENSE_CHOICES) {
            return 0;
        }
        let changes = random.one_in(self.odds);
        let Some(priorities) = &mut self.priorities else {
            return if changes {
                random.below(tasks.len())
            } else {
                0
            };
        };
        let mut highest = |priorities: &mut FxHashMap<_, _>| {
            let priority = |&position: &usize| {
                *(priorities.entry(tasks[position]))
                    .or_insert_with(|| (random.bits() as u32).into())
            };
            (0..tasks.len()).max_by_key(priority).unwrap_or(0)
        };
        if changes {
            let task = tasks[highest(priorities)];
            priorities.insert(task, -(self.choices as i64));
        }
        highest(priorities)
    }
}
