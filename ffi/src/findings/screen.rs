//! Lets the detector ask the reporter what may be kept out.

use racewatch_events::Bearing;
use racewatch_rt::{Screen, Screened};

use super::reporter::{SUPPRESSIONS, with_reporter};
use crate::runtime::context::{Inside, within};

struct Reporters;

impl Screen for Reporters {
    fn bearing(&self, pc: usize) -> Bearing {
        within(|inside| with_reporter(inside, |reporter| reporter.bearing(pc))).unwrap_or_default()
    }

    fn variable_at(&self, address: usize) -> Option<usize> {
        within(|inside| with_reporter(inside, |reporter| reporter.variable_at(address)))?
    }
}

/// Comes before the first thread.
pub fn install(inside: Inside) {
    let mut screened = SUPPRESSIONS
        .get()
        .map_or_else(Screened::default, |it| Screened {
            races: it.may_hide_races(),
            inversions: it.may_hide_inversions(),
            known_inversions: it.may_know_inversions(),
        });
    screened.races |= inside.options.ignore_noninstrumented_modules;
    inside.detector.set_screen(Box::new(Reporters), screened);
}
