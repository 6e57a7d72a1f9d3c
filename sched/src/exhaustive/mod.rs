//! Every schedule, up to the order of steps that commute.
//!
//! This is dynamic partial-order reduction with source sets and sleep sets (Abdulla, Aronis,
//! Jonsson and Sagonas, 2014). Departures:
//!
//! 1. Weak memory. As in TruSt (Kokologiannakis et al., 2022), one execution should take one
//!    schedule. A load that has missed a store is the same as one that has run before it. So a step
//!    is offered an older store only if it cannot overtake the last, which takes a cycle.
//! 2. Fences. Their order matters only to such a step. They commute until one is met, and the search
//!    then begins again.
//! 3. A bound on preemptions (Coons, Musuvathi and McKinley, 2013). The schedule that stands for an
//!    execution may have more than another. So this tries every thread where one is needed, lets only a
//!    thread sleep that was preempted, and drops a schedule only for one with no more ([`turns`]). It
//!    turns 1 around: a stale read is free, and stands for the preemption of a store ([`Use::Glance`]).
//! 4. The first schedules are those with the fewest deviations, so simple failures are found early.

mod races;
#[cfg(test)]
mod tests;
mod tree;
mod turns;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::choice::{Choice, Deviation};
use crate::random::mix;
use crate::reduction::footprint::{Sleeper, Use};
use crate::reduction::survey::Course;
use crate::trace::{Coverage, Options, Trace};
use races::{Demand, Step, Threads};
use tree::{Branch, Node, Path, Tried};
use turns::Needless;

/// After so many decisions the search goes depth first, which takes no memory to speak of.
const BROAD_DECISIONS: usize = 100_000;
/// How often it begins again for a program that has changed, as one with lazy statics does.
const RESTARTS: u32 = 16;
/// After so many decisions, a schedule that has not repeated gets a second try before that.
const CHEAP_DECISIONS: usize = 2000;

#[derive(Default)]
pub(crate) struct Exhaustive {
    bound: Option<u32>,
    /// The last goes first. `None` is the plain schedule.
    to_do: BTreeMap<(isize, u64), Option<Branch>>,
    added: u64,
    decisions: usize,
    /// The schedule whose trace is awaited, with its sleepers.
    running: Option<(Option<Branch>, Vec<Sleeper>)>,
    is_second_try: bool,
    restarts: u32,
    /// Whether the bound has kept a schedule out.
    is_pruned: bool,
    loss: Option<Coverage>,
    orders_fences: bool,
    endless: Vec<u64>,
    /// The sites of weak compare-exchanges that are only tried again when they fail.
    retried: Vec<u64>,
}

impl Exhaustive {
    pub(crate) fn new(bound: Option<u32>) -> Self {
        let mut search = Self {
            bound,
            ..Self::default()
        };
        search.restart();
        search
    }

    /// Begins anew, since the program has other steps now.
    pub(crate) fn restart(&mut self) {
        (self.running, self.is_pruned, self.loss) = (None, false, None);
        self.to_do.clear();
        self.again(None);
    }

    /// Makes `branch` the next.
    fn again(&mut self, branch: Option<Branch>) {
        self.to_do.insert((isize::MAX, 0), branch);
    }

    fn add(&mut self, branch: Branch) {
        let rank = match self.decisions < BROAD_DECISIONS {
            true => -(branch.node().deviations as isize),
            false => branch.decision as isize + 1,
        };
        self.added += 1;
        self.to_do.insert((rank, self.added), Some(branch));
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.running.is_none() && self.to_do.is_empty()
    }

    pub(crate) fn coverage(&self) -> Coverage {
        self.loss.unwrap_or(match self.bound {
            _ if !self.is_spent() => Coverage::Unfinished,
            Some(bound) if self.is_pruned => Coverage::UpTo(bound),
            _ => Coverage::All,
        })
    }

    pub(crate) fn next(&mut self) -> Option<Course> {
        if self.running.is_some() {
            self.loss.get_or_insert(Coverage::Unfinished);
        }
        let (_, branch) = self.to_do.pop_last()?;
        let course = Course {
            deviations: branch.as_ref().map(Branch::deviations).unwrap_or_default(),
            fork: branch.as_ref().and_then(|branch| branch.node().step),
            sleepers: branch.as_ref().map(Branch::sleepers).unwrap_or_default(),
            is_bounded: self.bound.is_some(),
            orders_fences: self.orders_fences,
            endless: self.endless.clone(),
        };
        self.running = Some((branch, course.sleepers.clone()));
        Some(course)
    }

    /// `has_stable_sites` says that the program's code lies at the same addresses in each run.
    pub(crate) fn learn(&mut self, trace: &Trace, has_stable_sites: bool) {
        let Some((branch, sleepers)) = self.running.take() else {
            return;
        };
        let unknown = races::unknown_footprint();
        let steps = races::steps(trace, &unknown);
        let checks = checks(trace, &steps, has_stable_sites);
        if !self.accepts(trace, branch.as_ref(), &checks) {
            return;
        }
        let start = branch.as_ref().map_or(0, |branch| branch.decision + 1);
        // The step that has the branch's decision, which is new too.
        let first = (steps.partition_point(|step| step.decision < start)).saturating_sub(1);
        if let Some(node) = branch.as_ref().map(Branch::node) {
            if let Some(site) = node.weak_site.filter(|_| races::retries(&steps[first..])) {
                self.retried.push(site);
                let is_alike = |it: &Branch| it.node().weak_site == Some(site);
                return (self.to_do).retain(|_, it| !it.as_ref().is_some_and(is_alike));
            }
            if node.place.choice == Choice::Thread {
                node.tried().sleepers.extend(self.sleeper(&steps[first]));
            }
        }
        let (demands, causality) = races::demands(&steps, first, self.bound.is_some());
        let needless = match self.bound {
            Some(_) => turns::needless(&steps, &causality),
            None => vec![Needless::None; steps.len()],
        };
        // From there on, the schedule repeats another.
        let repeat =
            (steps.iter().zip(&needless)).find(|(step, it)| it.has(step, step.stepper.thread));
        let end = repeat.map_or(trace.decisions.len(), |(step, _)| step.decision);
        let parent = branch.map(|branch| branch.path);
        let (nodes, deviations) = self.nodes(trace, &steps, &checks, start);
        self.decisions += nodes.len();
        let path = Arc::new(Path {
            parent,
            start,
            nodes,
            deviations,
            sleepers,
        });
        for (decision, node) in (start..end).zip(&path.nodes) {
            let is_known = (node.weak_site).is_some_and(|site| self.retried.contains(&site));
            let (&Options::Count(count), false) = (&trace.decisions[decision].options, is_known)
            else {
                continue;
            };
            let step = steps[..steps.partition_point(|it| it.decision < decision)].last();
            let cost = step.map_or(0, |step| step.cost(step.stepper.thread));
            if node.place.choice != Choice::Spurious || self.affords(cost + 1) {
                ((1..count).rev()).for_each(|it| self.add(Branch::new(&path, decision, it)));
            }
        }
        for Demand(at, threads) in demands {
            let step = &steps[at];
            if step.decision <= end && !threads.iter().all(|&it| needless[at].has(step, it)) {
                self.meet(&path, step, &threads);
            }
        }
    }

    /// Whether a schedule with so many preemptions is within the bound.
    fn affords(&mut self, preemptions: u32) -> bool {
        let affords = self.bound.is_none_or(|bound| preemptions <= bound);
        self.is_pruned |= !affords;
        affords
    }

    /// Whether `trace` belongs in the tree. If not, this sees to what runs in its place.
    fn accepts(&mut self, trace: &Trace, branch: Option<&Branch>, checks: &[u64]) -> bool {
        let is_second_try = std::mem::take(&mut self.is_second_try);
        let repeats = branch.is_none_or(|branch| {
            checks.get(branch.decision) == Some(&branch.node().check)
                && trace.decisions[branch.decision].taken == branch.option
        });
        let is_disturbed = trace.loss == Some(Coverage::Unrepeatable);
        let is_new = |polling: &&u64| !self.endless.contains(polling);
        let endless: Vec<_> = trace.endless.iter().filter(is_new).copied().collect();
        let may_retry = self.loss.is_none() && !is_second_try;
        if trace.orders_fences && !self.orders_fences {
            self.orders_fences = true;
            self.restart();
        } else if repeats && !endless.is_empty() {
            self.endless.extend(endless);
            self.again(branch.cloned());
        } else if may_retry && (is_disturbed || !repeats && self.decisions > CHEAP_DECISIONS) {
            self.is_second_try = true;
            self.again(branch.cloned());
        } else if !repeats && self.loss.is_none() && self.restarts < RESTARTS {
            self.restarts += 1;
            self.restart();
        } else {
            let own = (!repeats).then_some(Coverage::Unrepeatable);
            self.loss = self.loss.or(own).or(trace.loss);
            return repeats;
        }
        false
    }

    /// What the other options of the step's decision need not try again.
    fn sleeper(&self, step: &Step) -> Option<Sleeper> {
        let thread = step.stepper.thread;
        let sleeps = self.bound.is_none() || step.running == Some(thread);
        (sleeps && step.candidates.len() > 1)
            .then(|| Sleeper::new(thread, step.stepper.next, step.footprint))
    }

    /// The decisions of `trace` from `start` on, and all its deviations.
    fn nodes(
        &self,
        trace: &Trace,
        steps: &[Step],
        checks: &[u64],
        start: usize,
    ) -> (Vec<Node>, Vec<Deviation>) {
        let (mut nodes, mut deviations, mut begun) = (Vec::new(), Vec::new(), 0);
        for (at, decision) in trace.decisions.iter().enumerate() {
            let (place, value) = (decision.place, decision.taken);
            let is_step = steps.get(begun).is_some_and(|step| step.decision == at);
            begun += usize::from(is_step);
            let step = steps[..begun].last();
            if at >= start {
                let is_weak =
                    |it: &&Step| place.choice == Choice::Spurious && !it.footprint.has(Use::Await);
                let tried = step.filter(|_| is_step).map(|step| Tried {
                    threads: step.asleep.iter().copied().chain([value]).collect(),
                    sleepers: self.sleeper(step).into_iter().collect(),
                });
                nodes.push(Node {
                    place,
                    plain: decision.plain,
                    step: step.map(|step| trace.decisions[step.decision].place),
                    asleep: step.map_or(Threads::new(), |step| step.asleep.into()),
                    check: checks[at],
                    deviations: deviations.len(),
                    weak_site: (step.filter(is_weak).map(|it| it.footprint.site))
                        .filter(|&it| it != 0),
                    tried: Mutex::new(tried.unwrap_or_default()),
                });
            }
            deviations.extend((value != decision.plain).then_some(Deviation { place, value }));
        }
        (nodes, deviations)
    }

    /// Sees to a schedule in which one of `threads` takes `step`.
    fn meet(&mut self, path: &Arc<Path>, step: &Step, threads: &Threads) {
        let Some(&thread) = threads.last() else {
            return;
        };
        let branch = Branch::new(path, step.decision, thread);
        let mut tried = branch.node().tried();
        if threads.iter().any(|thread| tried.threads.contains(thread)) {
            return;
        }
        tried.threads.push(thread);
        drop(tried);
        if self.affords(step.cost(thread)) {
            self.add(branch);
        }
    }
}

/// For each decision, a hash of all that comes before it and of its options.
fn checks(trace: &Trace, steps: &[Step], has_stable_sites: bool) -> Vec<u64> {
    let (mut hash, mut sites) = (0, steps.iter().map(|step| step.footprint.site));
    let checks = trace.decisions.iter().map(|decision| {
        let (options, site) = match &decision.options {
            Options::Count(count) => (u64::from(*count), 0),
            Options::Threads { candidates, .. } => {
                let kinds =
                    (candidates.iter()).map(|it| u64::from(it.thread) << 8 | it.next.kind());
                (kinds.fold(0, mix), sites.next().unwrap_or(0))
            }
        };
        let check = mix(hash, options);
        let site = if has_stable_sites { site } else { 0 };
        hash = mix(check, site ^ u64::from(decision.taken));
        check
    });
    checks.collect()
}
