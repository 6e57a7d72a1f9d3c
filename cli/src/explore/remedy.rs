//! Proves the cause of a failure: replays its schedule with stronger orderings, and sees it go.

use super::brief;
use super::orderings::Orderings;
use super::runs::{Ran, Verdict};
use super::task::Task;
use anyhow::Result;
use racewatch_abi::atomic::Order;
use racewatch_abi::reorder::Change;
use racewatch_report::ordering::Site;
use racewatch_report::search::{Remedy, Schedule, Strengthening};
use racewatch_sched::Token;
use racewatch_sched::driver::Conclusion;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// The most time for all replays.
const PATIENCE: Duration = Duration::from_secs(15);
/// How many different remedies are looked for under one limit.
const REMEDIES: usize = 3;
/// Of remedies that are equally small, those are dropped with which one of so many schedules fails.
const SCHEDULES: u64 = 50;

/// An ordering, and another order for it.
type Step<'s> = (&'s Site, Order);

/// The smallest remedies for the schedule of `token`, which has failed in `ran`.
pub fn find(task: &Task, token: &Token, ran: &Ran) -> Result<Vec<Remedy>> {
    // Among latest values only a race can be an ordering's fault, and none needs `SeqCst`.
    let limits = match Schedule::new(&ran.events, String::new()).stale_reads {
        0 if ran.verdict != Verdict::Finding => return Ok(Vec::new()),
        0 => &[Order::AcqRel][..],
        _ => &[Order::AcqRel, Order::SeqCst],
    };
    let reached = NamedTempFile::new_in(task.member.directory())?;
    let mut orderings = task.plan.orderings.clone();
    orderings
        .names
        .get_or_insert_with(|| task.member.directory().to_owned());
    let prover = Prover {
        task,
        token: token.pinned(&ran.trace),
        orderings,
        deadline: Instant::now() + PATIENCE,
    };
    let mut listing = prover.orderings.with(&[])?;
    listing.reached = Some(reached.path().to_owned());
    // Naming the stacks for the first time can take so long that a thread loses its turn.
    let fails = || anyhow::Ok(prover.replay(listing.clone())? == ran.verdict);
    if !fails()? && !fails()? {
        return Ok(Vec::new());
    }
    let sites = Site::reached(reached.path());
    let remedies = prover.smallest(&sites, limits)?;
    let describe = |(site, order): Step| Strengthening {
        site: site.clone(),
        order,
        edit: site.edit(order),
    };
    let remedy = |steps: Vec<Step>| steps.into_iter().map(describe).collect();
    // A replay that the time has ended proves nothing.
    let is_whole = Instant::now() < prover.deadline;
    Ok(remedies
        .into_iter()
        .filter(|_| is_whole)
        .map(remedy)
        .collect())
}

struct Prover<'a> {
    task: &'a Task<'a>,
    token: Token,
    orderings: Orderings,
    deadline: Instant,
}

impl Prover<'_> {
    /// It looks for those that ask for no more than each of the `limits` in turn.
    fn smallest<'s>(&self, sites: &'s [Site], limits: &[Order]) -> Result<Vec<Vec<Step<'s>>>> {
        let mut remedies = Vec::<Vec<Step>>::new();
        for most in limits {
            let is_done = |site: &Site| {
                remedies
                    .iter()
                    .any(|it| matches!(it[..], [(only, _)] if only == site))
            };
            let strongest =
                |site: &'s Site| Some((site, site.stronger().rfind(|&it| most.includes(it))?));
            let mut left =
                Vec::from_iter(sites.iter().filter(|it| !is_done(it)).filter_map(strongest));
            for _ in 0..REMEDIES {
                if left.is_empty() || !self.passes(&[&left])? {
                    break;
                }
                let needed = self.needed(&[], &left)?;
                left.retain(|step| !needed.contains(step));
                remedies.push(needed);
            }
        }
        let fewest = remedies.iter().map(Vec::len).min();
        remedies.retain(|remedy| Some(remedy.len()) == fewest);
        for mut remedy in std::mem::take(&mut remedies) {
            self.weaken(&mut remedy)?;
            if !remedies.contains(&remedy) {
                remedies.push(remedy);
            }
        }
        if remedies.len() > 1 {
            let mut lasting = Vec::new();
            for remedy in &remedies {
                lasting.extend(self.lasts(remedy)?.then(|| remedy.clone()));
            }
            remedies = if lasting.is_empty() {
                remedies
            } else {
                lasting
            };
        }
        // The one that leaves the cheapest orders comes first.
        let cost = |&(_, order): &Step| (order.includes(Order::AcqRel), order == Order::SeqCst);
        remedies.sort_by_key(|remedy| remedy.iter().map(cost).max());
        Ok(remedies)
    }

    /// Those of `steps` that the schedule needs beside the `given`. It passes with all of both.
    fn needed<'s>(&self, given: &[Step<'s>], steps: &[Step<'s>]) -> Result<Vec<Step<'s>>> {
        let (front, back) = steps.split_at(steps.len() / 2);
        if front.is_empty() {
            return Ok(back.to_vec());
        }
        for half in [front, back] {
            if self.passes(&[given, half])? {
                return self.needed(given, half);
            }
        }
        let front = self.needed(&[given, back].concat(), front)?;
        let back = self.needed(&[given, &front].concat(), back)?;
        Ok([front, back].concat())
    }

    /// Gives each step the weakest order that does.
    fn weaken(&self, remedy: &mut [Step]) -> Result<()> {
        for at in 0..remedy.len() {
            let (site, enough) = remedy[at];
            for order in site.stronger().filter(|&it| enough.includes(it)) {
                remedy[at].1 = order;
                if order == enough || self.passes(&[remedy])? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn changed(&self, steps: &[&[Step]]) -> Result<Orderings> {
        let change = |(site, order): &Step| site.change(*order);
        let changes: Vec<Change> = steps.iter().copied().flatten().map(change).collect();
        self.orderings.with(&changes)
    }

    fn passes(&self, steps: &[&[Step]]) -> Result<bool> {
        Ok(self.replay(self.changed(steps)?)? == Verdict::Passed)
    }

    fn replay(&self, orderings: Orderings) -> Result<Verdict> {
        if Instant::now() >= self.deadline {
            return Ok(Verdict::Killed);
        }
        Ok(brief::run(&self.task.with(orderings), &self.token, self.deadline)?.verdict)
    }

    /// Whether other schedules pass with a remedy too.
    fn lasts(&self, remedy: &[Step]) -> Result<bool> {
        let time = self.deadline.saturating_duration_since(Instant::now()) / (REMEDIES as u32);
        let task = self.task.with(self.changed(&[remedy])?);
        let conclusion = brief::search(&task, self.token.rules, SCHEDULES, time)?;
        Ok(!matches!(
            conclusion,
            Conclusion::Failed(..) | Conclusion::FailedOnce(..)
        ))
    }
}
