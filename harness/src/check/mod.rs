//! Decides whether the results of a try are right, and whether its commands may stay blocked.
//!
//! They may if the results of the others have an order after which they would block too. That is
//! the rule of Line-Up (Burckhardt, Dern, Musuvathi and Tan). Departure: if the results have no
//! order without the blocked commands, these may begin earlier, since waiting can have effects.

mod model;
pub(crate) mod order;
mod replay;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use crate::case::Step;
use crate::run::{Log, Trial, Watch};
use order::{DeadEnd, Span, Verdict};

/// The most steps that are taken, of the model or in the tree of replays, in one search.
const BUDGET: usize = 200_000;

/// Which sequential orders may explain the results of a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Consistency {
    /// A command that returned before another began comes before it.
    Linearizable,
    /// Each branch keeps its own order, after the prefix and before the suffix, and that is all.
    Sequential,
}

/// Why results are wrong: a longest order that fits, and what is amiss with each command that could
/// come next.
pub(crate) struct Objection {
    pub(crate) order: Vec<usize>,
    pub(crate) reasons: Vec<(usize, String)>,
}

pub(crate) enum Judgement {
    Right,
    WrongResults(Objection),
    WronglyBlocked(Objection),
    Undecided,
}

impl Judgement {
    pub(crate) fn is_wrong(&self) -> bool {
        matches!(self, Self::WrongResults(_) | Self::WronglyBlocked(_))
    }
}

/// Where in an order the commands go that stay blocked.
#[derive(Clone, Copy, PartialEq)]
enum Blocked {
    Last,
    Nowhere,
    Anywhere,
}

/// The commands that an order is sought for.
struct History<'a> {
    log: &'a Log,
    lanes: Vec<Vec<usize>>,
    spans: Vec<Span>,
}

impl<'a> History<'a> {
    fn new(trial: &Trial, log: &'a Log, blocked: Blocked) -> Self {
        let span = |(index, step): (usize, &Step)| {
            let span = match trial.settings.consistency {
                Consistency::Linearizable => log.span(index)?,
                Consistency::Sequential => log.span(index).and(Some(Span::of(step.phase)))?,
            };
            match blocked {
                _ if log.get(index).is_some() => Some(span),
                Blocked::Last => Some(Span::endless(u64::MAX)),
                Blocked::Nowhere => None,
                Blocked::Anywhere => Some(Span::endless(span.begin)),
            }
        };
        let spans: Vec<_> = trial.case.steps.iter().enumerate().map(span).collect();
        let mut lanes = trial.lanes();
        for lane in &mut lanes {
            lane.retain(|&index| spans[index].is_some());
        }
        let spans = spans.into_iter().map(Option::unwrap_or_default).collect();
        Self { log, lanes, spans }
    }

    fn count(&self) -> usize {
        self.lanes.iter().map(Vec::len).sum()
    }

    fn is_cancelled(&self, command: usize) -> bool {
        self.log.get(command).is_some_and(|it| it.is_cancelled())
    }

    /// How many things the command may have done.
    fn ways(&self, trial: &Trial, command: usize) -> usize {
        let rules = &trial.subject.ops[trial.case.steps[command].op].rules;
        match self.is_cancelled(command) {
            true => rules.cancelled.len(),
            false => 1,
        }
    }
}

/// Judges the tries of one case.
pub(crate) struct Checker<'a> {
    trial: &'a Arc<Trial>,
    watch: &'a Arc<Watch>,
    replays: replay::Replays,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(trial: &'a Arc<Trial>, watch: &'a Arc<Watch>) -> Self {
        let replays = replay::Replays::new(Duration::ZERO);
        Self {
            trial,
            watch,
            replays,
        }
    }

    /// Takes more care from now on. Returns false if that could change no judgement.
    pub(crate) fn slow_down(&mut self) -> bool {
        self.replays.slow_down()
    }

    /// The commands that `log` shows as running stay blocked.
    pub(crate) fn judge(&mut self, log: &Log) -> Judgement {
        let whole = match self.search(log, Blocked::Last) {
            Judgement::WrongResults(objection) if !log.running().is_empty() => objection,
            judgement => return judgement,
        };
        match self.search(log, Blocked::Nowhere) {
            Judgement::Right => Judgement::WronglyBlocked(whole),
            // A model has no way to say what waiting does.
            wrong @ Judgement::WrongResults(_) if self.trial.subject.model.is_none() => {
                let early = self.search(log, Blocked::Anywhere);
                if early.is_wrong() { wrong } else { early }
            }
            judgement => judgement,
        }
    }

    fn search(&mut self, log: &Log, blocked: Blocked) -> Judgement {
        let (trial, watch) = (self.trial, self.watch);
        let history = &History::new(trial, log, blocked);
        let History { lanes, spans, .. } = history;
        if trial.subject.model.is_some() {
            let mut model = model::Model {
                trial,
                history,
                watch,
            };
            let start = trial.subject.first_state();
            let verdict = order::search(lanes, spans, start, &mut model, BUDGET);
            conclude(verdict, |end, command| model.reason(end, command))
        } else {
            let mut replay = self.replays.oracle(trial, watch, history);
            match order::search(lanes, spans, Default::default(), &mut replay, BUDGET) {
                Verdict::Unexplained(_) if replay.is_incomplete => Judgement::Undecided,
                verdict => conclude(verdict, |end, command| replay.reason(end, command)),
            }
        }
    }
}

fn conclude(verdict: Verdict, mut reason: impl FnMut(&DeadEnd, usize) -> String) -> Judgement {
    match verdict {
        Verdict::Explained => Judgement::Right,
        Verdict::Undecided => Judgement::Undecided,
        Verdict::Unexplained(end) => Judgement::WrongResults(Objection {
            reasons: (end.refused.iter().map(|&it| (it, reason(&end, it)))).collect(),
            order: end.order,
        }),
    }
}
