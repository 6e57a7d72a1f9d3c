//! Proves the cause of a failure: replays its schedule with stronger orderings, and sees it go.

use std::time::{Duration, Instant};

use racewatch_abi::atomic::Order;
use racewatch_abi::reorder::Change;

use super::{Remedy, Strengthening};
use crate::ordering::Site;

/// How many different remedies are looked for under one limit.
const REMEDIES: usize = 3;
/// Of remedies that are equally small, those are dropped with which one of so many schedules fails.
pub const SCHEDULES: u64 = 50;

/// An ordering, and another order for it.
type Step<'s> = (&'s Site, Order);

/// What has failed in one schedule, and can run with other orderings.
pub trait Replays {
    /// Why nothing could be run.
    type Error;

    /// When the time for all replays ends.
    fn deadline(&self) -> Instant;
    /// Whether that schedule passes with the `changes`.
    fn passes(&self, changes: &[Change]) -> Result<bool, Self::Error>;
    /// Whether [`SCHEDULES`] others do, or as many as fit in `time`.
    fn lasts(&self, changes: &[Change], time: Duration) -> Result<bool, Self::Error>;
}

/// How the schedule has failed.
#[derive(Clone, Copy)]
pub struct Symptoms {
    /// A load has read a store that was not the latest.
    pub has_stale_read: bool,
    /// The detector has reported something.
    pub is_finding: bool,
}

impl Symptoms {
    /// Among latest values only a race can be an ordering's fault.
    pub fn may_have_remedy(self) -> bool {
        self.has_stale_read || self.is_finding
    }
}

/// The smallest remedies among the `sites` that the schedule reaches.
pub fn remedies<R: Replays>(
    replays: &R,
    sites: &[Site],
    symptoms: Symptoms,
) -> Result<Vec<Remedy>, R::Error> {
    let describe = |(site, order): Step| Strengthening {
        site: site.clone(),
        order,
        edit: site.edit(order),
    };
    let remedies = Prover(replays).smallest(sites, symptoms)?.into_iter();
    let mut remedies: Vec<Remedy> = remedies
        .map(|steps| steps.into_iter().map(describe).collect())
        .collect();
    // A replay that the time has ended, or kept out, proves nothing.
    remedies.retain(|_| Instant::now() < replays.deadline());
    Ok(remedies)
}

struct Prover<'a, R>(&'a R);

impl<R: Replays> Prover<'_, R> {
    fn smallest<'s>(
        &self,
        sites: &'s [Site],
        symptoms: Symptoms,
    ) -> Result<Vec<Vec<Step<'s>>>, R::Error> {
        let mut remedies = Vec::<Vec<Step>>::new();
        for most in [Order::AcqRel, Order::SeqCst] {
            // `SeqCst` only keeps stale values out. That can avoid a race, but does not order its accesses.
            let is_ordered = symptoms.is_finding && remedies.iter().any(|it| it.len() == 1);
            if most == Order::SeqCst && (is_ordered || !symptoms.has_stale_read) {
                break;
            }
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
    fn needed<'s>(
        &self,
        given: &[Step<'s>],
        steps: &[Step<'s>],
    ) -> Result<Vec<Step<'s>>, R::Error> {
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
    fn weaken(&self, remedy: &mut [Step]) -> Result<(), R::Error> {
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

    fn lasts(&self, remedy: &[Step]) -> Result<bool, R::Error> {
        let left = self.0.deadline().saturating_duration_since(Instant::now());
        (self.0).lasts(&changes(&[remedy]), left / (2 * REMEDIES as u32 + 1))
    }

    fn passes(&self, steps: &[&[Step]]) -> Result<bool, R::Error> {
        self.0.passes(&changes(steps))
    }
}

fn changes(steps: &[&[Step]]) -> Vec<Change> {
    let change = |(site, order): &Step| site.change(*order);
    steps.iter().copied().flatten().map(change).collect()
}
