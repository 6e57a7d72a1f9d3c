//! Puts what the detector finds into the story, and keeps a closure's findings for its outcome.

use racewatch_events::Report;
use racewatch_report::search::Deed;

use crate::findings;
use crate::runtime::context::{Inside, Thread};
use crate::turns::member::Member;
use crate::turns::state::State;
use crate::turns::{is_on, racing};

/// Takes the reports of a closure's thread, and leaves all others.
#[inline(always)]
pub fn take_reports(inside: Inside<'_>, own: &mut Thread, reports: &mut Vec<Report>) {
    if let Some(member) = is_on().then(Member::even_if_busy).flatten() {
        member.visit(inside, own, |state, own| {
            take_own(inside, member, state, own, reports)
        });
    }
}

fn take_own(
    inside: Inside<'_>,
    member: Member,
    state: &mut State,
    own: &Thread,
    reports: &mut Vec<Report>,
) {
    for report in &*reports {
        let race = match report {
            Report::Race(race) => Some(race),
            // It is found once in a process, and so would not replay. The search finds the deadlock.
            Report::LockCycle(_) => continue,
            Report::LockMisuse(_) | Report::Lapse(_) => None,
        };
        race.inspect(|race| racing::note(state, race));
        let is_wanted = match state.closure() {
            Some(closure) => closure.finding.is_none(),
            None => state.story.is_some(),
        };
        let mut finding = None;
        if is_wanted {
            findings::with_reporter(inside, |reporter| finding = reporter.examine(report));
        }
        let Some(finding) = finding else { continue };
        if let Some(race) = race {
            let pc = race.current.stack.frames.first().copied().unwrap_or(0);
            state.tell_own(member.index(), pc, Deed::Races(race.previous.thread));
        }
        if let Some(closure) = state.closure() {
            let other = race.map_or(own.number(), |race| race.previous.thread);
            let earlier = closure.side(other, own.raced_with(other));
            let later = closure.side(own.number(), Some(own.moment()));
            closure.finding = Some((finding, [earlier, later]));
        }
    }
    if state.closure().is_some() {
        reports.clear();
    }
}
