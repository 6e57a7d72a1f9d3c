//! What the tests share.

use racewatch_events::{Race, Report};
use racewatch_rt::Thread;

pub trait TakeRaces {
    /// The reports since the last call, which must all be races.
    fn take_races(&mut self) -> Vec<Race>;
}

impl TakeRaces for Thread<'_> {
    fn take_races(&mut self) -> Vec<Race> {
        let race = |report| match report {
            Report::Race(race) => *race,
            other => panic!("not a race: {other:?}"),
        };
        self.take_reports().into_iter().map(race).collect()
    }
}
