//! What a test is failed with, so that its harness shows it as failed.

use super::Reporter;
use crate::finding::Finding;
use crate::frame::Location;

/// A finding that is certainly one test's.
pub struct Blame {
    /// Its headline.
    pub message: String,
    /// Its innermost line in the user's code, or else outside std.
    pub location: Option<Location>,
}

impl Reporter {
    pub(super) fn blame(&mut self, finding: &Finding) {
        for test in finding.tests.iter().filter(|test| test.certain) {
            let mut stacks = finding.operations().into_iter().map(|(_, stack)| stack);
            let frame = stacks.find_map(|stack| stack.own().or(stack.site()));
            let blame = Blame {
                message: format!("racewatch: {}", self.plain_renderer().headline(finding)),
                location: frame.and_then(|frame| frame.location.clone()),
            };
            (self.run().blamed.entry(test.name.clone())).or_insert(blame);
        }
    }

    /// Gives the first finding of the test of that name, once.
    pub fn take_blame(&mut self, test: &str) -> Option<Blame> {
        self.run().blamed.remove(test)
    }
}
