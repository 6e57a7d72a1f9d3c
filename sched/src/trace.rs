//! What a run chose.

use serde::{Deserialize, Serialize};

use crate::choice::{Candidate, Deviation, Place};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Options {
    Threads(Vec<Candidate>),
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
    /// Only for an exhaustive search.
    pub(crate) decisions: Vec<Decision>,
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
            Event::Cut => self.cut = true,
            Event::Raced(site) => self.sites.push(site),
            Event::Met(behaviour) => self.behaviours.push(behaviour),
        }
    }
}
