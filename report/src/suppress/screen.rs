//! Tells from one return address what the suppressions and the baseline may keep out.
//!
//! The detector asks before it records an access, so that one whose race is kept out stands for no
//! other. The answers follow [`Suppressions::rule_for`] and [`Suppressions::knows`].

use racewatch_events::Bearing;

use super::{Scope, Suppressions};
use crate::frame::Stack;

impl Suppressions {
    /// Whether a rule or the baseline may keep out a race.
    pub fn may_hide_races(&self) -> bool {
        self.has_rule(&[Scope::Race, Scope::RaceTop, Scope::CalledFromLib])
            || self.known.has_races()
    }

    /// Whether a rule may keep out a lock-order inversion.
    pub fn may_hide_inversions(&self) -> bool {
        self.has_rule(&[Scope::Deadlock])
    }

    /// Whether the baseline may hold a lock-order inversion.
    pub fn may_know_inversions(&self) -> bool {
        self.known.has_inversions()
    }

    fn has_rule(&self, scopes: &[Scope]) -> bool {
        self.rules.iter().any(|rule| scopes.contains(&rule.scope))
    }

    /// `call` has the frames of one return address.
    pub(crate) fn bearing(&self, call: &Stack) -> Bearing {
        let frames = call.frames.iter().filter(|_| !self.is_empty());
        let names: Vec<_> = frames.map(|frame| self.names_of(frame)).collect();
        let (all, top) = (names.concat(), names.first().map_or(&[][..], Vec::as_slice));
        let module = Vec::from_iter(call.frames.last().and_then(|it| it.module.clone()));
        let matches = |scope, names: &[String]| {
            let mut rules = self.rules.iter().filter(|rule| rule.scope == scope);
            rules.any(|rule| names.iter().any(|name| rule.pattern.matches(name)))
        };
        // The runtime's frames are shown only at the top of a stack.
        let is_libc = call.frames.iter().all(|frame| frame.interceptor);
        let is_hidden = matches(Scope::Race, &all);
        let site = call.lasting_site_index().map(|index| &call.frames[index]);
        Bearing {
            hides_races: is_hidden && !is_libc,
            hides_own_races: is_hidden || matches(Scope::RaceTop, top),
            hides_races_of_libc: matches(Scope::CalledFromLib, &module),
            hides_inversions: !is_libc && matches(Scope::Deadlock, &all),
            is_libc,
            is_std: call.site_index().is_none(),
            known_line: site.and_then(|site| self.known.line_number(site)),
        }
    }
}
