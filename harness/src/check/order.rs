//! The search for a sequential order that explains a history.
//!
//! This is Wing and Gong's depth-first search, with Lowe's table of the configurations that have
//! been seen. A configuration is how far each lane has got, and the state there. Departures: states
//! are compared by a 64-bit hash, and the command that returned first is tried first, which for a
//! correct system is nearly always right.

use std::collections::HashSet;

use crate::case::Phase;

/// When a command ran, in ticks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) begin: u64,
    pub(crate) end: u64,
}

impl Span {
    /// A span that says nothing but the order of the phases.
    pub(crate) fn of(phase: Phase) -> Self {
        let tick = phase as u64;
        Self {
            begin: tick,
            end: tick,
        }
    }

    pub(crate) fn endless(begin: u64) -> Self {
        let end = u64::MAX;
        Self { begin, end }
    }

    pub(crate) fn precedes(self, other: Self) -> bool {
        self.end < other.begin
    }
}

/// Knows which results are right in a sequential order.
pub(crate) trait Oracle {
    type State;

    /// How many different things the command may have done.
    fn ways(&self, _command: usize) -> usize {
        1
    }

    /// The state after the command, if it could have had its result in `state` in that way.
    fn step(&mut self, state: &Self::State, command: usize, way: usize) -> Option<Self::State>;

    /// States with the same key have the same futures.
    fn key(&self, state: &Self::State) -> Option<u64>;
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Explained,
    Unexplained(DeadEnd),
    /// The budget ran out.
    Undecided,
}

/// A longest order that fits, and the commands that could come next but do not fit.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct DeadEnd {
    pub(crate) order: Vec<usize>,
    /// That of each command in the order.
    pub(crate) ways: Vec<usize>,
    pub(crate) refused: Vec<usize>,
}

struct Frame<S> {
    state: S,
    /// The lanes that may go next, with their ways, that have not been tried. The likeliest is last.
    untried: Vec<(usize, usize)>,
}

/// `lanes` holds indices into `spans`, each at most once. The oracle takes at most `budget` steps.
pub(crate) fn search<O: Oracle>(
    lanes: &[Vec<usize>],
    spans: &[Span],
    start: O::State,
    oracle: &mut O,
    mut budget: usize,
) -> Verdict {
    let mut done = vec![0; lanes.len()];
    let mut path: Vec<(usize, usize, usize)> = Vec::new();
    let options = |done: &[usize], oracle: &O| {
        let ways = |lane: usize| {
            (0..oracle.ways(lanes[lane][done[lane]]))
                .rev()
                .map(move |way| (lane, way))
        };
        Vec::from_iter(ready(lanes, spans, done).into_iter().flat_map(ways))
    };
    let mut seen = HashSet::new();
    let mut longest = DeadEnd::default();
    let mut stack = vec![Frame {
        state: start,
        untried: options(&done, oracle),
    }];
    while path.len() < lanes.iter().map(Vec::len).sum() {
        let frame = stack.last_mut().expect("it is one longer than the path");
        let Some((lane, way)) = frame.untried.pop() else {
            if path.len() > longest.order.len() || longest.refused.is_empty() {
                let next = ready(lanes, spans, &done).into_iter().rev();
                longest.refused = next.map(|lane| lanes[lane][done[lane]]).collect();
                (longest.order, longest.ways) = path.iter().map(|&(_, it, way)| (it, way)).unzip();
            }
            let Some((lane, ..)) = path.pop() else {
                return Verdict::Unexplained(longest);
            };
            done[lane] -= 1;
            stack.pop();
            continue;
        };
        let Some(rest) = budget.checked_sub(1) else {
            return Verdict::Undecided;
        };
        budget = rest;
        let command = lanes[lane][done[lane]];
        let Some(state) = oracle.step(&frame.state, command, way) else {
            continue;
        };
        done[lane] += 1;
        if (oracle.key(&state)).is_some_and(|key| !seen.insert((done.clone(), key))) {
            done[lane] -= 1;
            continue;
        }
        path.push((lane, command, way));
        let untried = options(&done, oracle);
        stack.push(Frame { state, untried });
    }
    Verdict::Explained
}

/// The lanes whose next command is preceded by none that is still to come.
fn ready(lanes: &[Vec<usize>], spans: &[Span], done: &[usize]) -> Vec<usize> {
    let next = |lane: usize| lanes[lane].get(done[lane]).map(|&command| spans[command]);
    let all = 0..lanes.len();
    let first = all.clone().filter_map(next).min_by_key(|span| span.end);
    let is_ready = |lane: &usize| next(*lane).zip(first).is_some_and(|(s, f)| !f.precedes(s));
    let mut ready: Vec<_> = all.filter(is_ready).collect();
    ready.sort_by_key(|&lane| next(lane).map(|span| span.end));
    ready.reverse();
    ready
}
