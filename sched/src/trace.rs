//! What a run chose.

use serde::{Deserialize, Serialize};

use crate::choice::{Candidate, Deviation, Place, ThreadIndex};
use crate::reduction::footprint::Footprint;

/// What an exhaustive search has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Coverage {
    /// Every schedule is covered.
    All,
    /// Every one with at most so many preemptions is.
    UpTo(u32),
    /// Some are still to be tried.
    Unfinished,
    /// A schedule was too long, or its threads did nothing but poll.
    TooLong,
    /// The same choices did not give the same steps, or something outside has taken part.
    Unrepeatable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Options {
    Threads {
        candidates: Vec<Candidate>,
        asleep: Vec<ThreadIndex>,
    },
    Count(u32),
}

/// A choice with all its options.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Decision {
    pub(crate) place: Place,
    pub(crate) options: Options,
    /// What the plain schedule takes.
    pub(crate) plain: u32,
    pub(crate) taken: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    /// With a hash of the steps up to it.
    Deviated(Deviation, u16),
    Decided(Decision),
    /// The token's last deviation is a stale read that is not allowed. With the hash, as above.
    Barred(u16),
    /// There is more than a trace holds.
    Cut,
    /// The access at this site has raced.
    Raced(u32),
    /// A hash of two steps on one object, by two threads in a row.
    Met(u32),
    /// The step of the last decision among threads is over.
    Stepped(Footprint),
    /// So many of the last steps have only repeated those before them, and their thread waits now.
    InVain(usize),
    /// The loop of this name polls for ever.
    Endless(u64),
    /// The order of fences may decide which stores a step can read.
    OrdersFences,
    /// All threads sleep: the rest of the schedule is that of an earlier one.
    Repeats,
    /// The schedule cannot be covered.
    Lost(Coverage),
}

/// A piece of a trace. A run gives them out as it goes, since its process may crash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry(pub(crate) Event);

/// What a run chose.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// Where it left the plain schedule.
    pub deviations: Vec<Deviation>,
    /// How many steps it took.
    pub steps: u64,
    /// A hash of the steps up to the last deviation.
    pub(crate) check: u16,
    /// The same hash, where the memory model has barred the token's last deviation.
    pub(crate) barred: Option<u16>,
    /// These six are only for an exhaustive search.
    pub(crate) decisions: Vec<Decision>,
    pub(crate) footprints: Vec<Footprint>,
    pub(crate) endless: Vec<u64>,
    pub(crate) orders_fences: bool,
    pub(crate) repeats: bool,
    pub(crate) loss: Option<Coverage>,
    pub(crate) cut: bool,
    /// The sites of the accesses that have raced.
    pub(crate) sites: Vec<u32>,
    /// What it has done, if that was asked for. Schedules that do the same have the same.
    pub(crate) behaviours: Vec<u32>,
}

impl Trace {
    /// Adds the next piece.
    pub fn add(&mut self, entry: Entry) {
        match entry.0 {
            Event::Deviated(deviation, check) => {
                self.deviations.push(deviation);
                self.check = check;
            }
            Event::Decided(decision) => self.decisions.push(decision),
            Event::Barred(check) => self.barred = Some(check),
            Event::Cut => (self.cut, self.loss) = (true, Some(Coverage::TooLong)),
            Event::Raced(site) => self.sites.push(site),
            Event::Met(behaviour) => self.behaviours.push(behaviour),
            Event::Stepped(footprint) => self.footprints.push(footprint),
            Event::InVain(steps) => self.drop_steps(steps),
            Event::Endless(name) => self.endless.push(name),
            Event::OrdersFences => self.orders_fences = true,
            Event::Repeats => self.repeats = true,
            Event::Lost(why) => self.loss = Some(why),
        }
    }

    /// Whether it has the decisions up to the schedule's end.
    pub(crate) fn is_whole(&self) -> bool {
        !self.repeats && self.loss != Some(Coverage::TooLong)
    }

    fn drop_steps(&mut self, steps: usize) {
        for _ in 0..steps {
            let is_step = |it: Decision| matches!(it.options, Options::Threads { .. });
            while self.decisions.pop().is_some_and(|it| !is_step(it)) {}
            self.footprints.pop();
        }
        if let Some(last) = self.footprints.last_mut() {
            last.rests = true;
        }
    }
}
