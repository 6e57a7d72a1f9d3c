//! Tries the mutants: all of them briefly, since most that are caught are so at once, and then the rest in full.

use super::targets::{Extent, Target, Verdict};
use crate::console::Console;
use crate::explore::roster::{Again, Fate};
use crate::progress::bar;
use anyhow::Result;
use racewatch_abi::atomic::Order;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// Into how many parts each round divides a test's schedules and time. It runs the first.
const ROUNDS: [u32; 2] = [10, 1];
const FOR_EVER: Duration = Duration::from_secs(1 << 30);

pub struct Campaign<'a> {
    pub again: Again<'a>,
    pub console: Console,
    pub jobs: u64,
    pub deadline: Option<Instant>,
}

struct Round<'a> {
    campaign: &'a Campaign<'a>,
    parts: u32,
    is_stopped: &'a AtomicBool,
}

impl Campaign<'_> {
    /// Gives each mutant its verdict. Returns the signal that has ended that early, if one has.
    pub fn run(&self, targets: &mut [Target]) -> Result<Option<i32>> {
        let (is_stopped, mut interrupt) = (&AtomicBool::new(false), None);
        for (number, parts) in (1..).zip(ROUNDS) {
            let round = Round {
                campaign: self,
                parts,
                is_stopped,
            };
            let (all, queue) = (targets.len(), Mutex::new(targets.iter_mut().enumerate()));
            let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            let work = || {
                while let Some((done, target)) = next() {
                    let text = format!("round {number} of {}: {}", ROUNDS.len(), target.place());
                    self.console.bar("Mutating", &bar(&text, 100 * done / all));
                    round
                        .try_all(target)
                        .inspect_err(|_| is_stopped.store(true, Relaxed))?;
                }
                anyhow::Ok(())
            };
            thread::scope(|scope| {
                let workers = Vec::from_iter((0..self.jobs).map(|_| scope.spawn(work)));
                while !workers.iter().all(|worker| worker.is_finished()) {
                    if let Some(it) = self.again.signals.wait(Duration::from_millis(50)) {
                        is_stopped.store(true, Relaxed);
                        interrupt = Some(it.signal);
                    }
                }
                let mut ends = workers.into_iter().map(|worker| worker.join());
                ends.try_for_each(|end| end.unwrap_or_else(|it| std::panic::resume_unwind(it)))
            })?;
        }
        self.console.erase_bar();
        Ok(interrupt)
    }
}

impl Round<'_> {
    fn try_all(&self, target: &mut Target) -> Result<()> {
        for at in 0..target.mutants.len() {
            let (order, weakest) = (target.mutants[at].order, &target.mutants[0].verdict);
            let verdict = match target.mutants[at].verdict {
                Verdict::Caught { .. } => continue,
                _ if target.tests.is_empty() => continue,
                // It has no schedule that the weakest has not.
                _ if at > 0 && !matches!(weakest, Verdict::Caught { .. }) => weakest.clone(),
                _ => match self.try_one(target, order)? {
                    Some(verdict) => verdict,
                    None => continue,
                },
            };
            if at == 0 {
                // The others have had its earlier verdict.
                (target.mutants.iter_mut()).for_each(|it| it.verdict = Verdict::NotTried);
            }
            target.mutants[at].verdict = verdict;
        }
        Ok(())
    }

    /// Gives nothing if the time has run out first.
    fn try_one(&self, target: &Target, order: Order) -> Result<Option<Verdict>> {
        let Campaign {
            again,
            console,
            deadline,
            ..
        } = self.campaign;
        let left = || deadline.map_or(FOR_EVER, |it| it.saturating_duration_since(Instant::now()));
        let is_over = || left().is_zero() || self.is_stopped.load(Relaxed);
        let [old, new] = [target.site.order, order].map(|it| target.spell(it));
        let (name, mut extents) = (format!("{}: {old} as {new}", target.place()), Vec::new());
        for test in target.tests.iter().filter(|test| test.is_searched()) {
            if is_over() {
                return Ok(None);
            }
            extents.push(
                match test.search(again, &target.change(order), self.parts, left())? {
                    // The signal that has stopped us may have ended the test too.
                    _ if self.is_stopped.load(Relaxed) => return Ok(None),
                    Fate::Fails(failure, token) => {
                        let test = test.name();
                        console.status("Caught", &format!("{name}, by {test}"));
                        return Ok(Some(Verdict::Caught {
                            test,
                            failure,
                            token,
                        }));
                    }
                    Fate::Covered => Extent::Covered,
                    Fate::Passes if self.parts == 1 => Extent::Sampled,
                    Fate::Passes | Fate::Cut => Extent::CutShort,
                    Fate::FailsAnyway => {
                        console.warning(&format!(
                            "{} also fails with no ordering weakened, or only now and then",
                            test.name()
                        ));
                        Extent::CutShort
                    }
                },
            );
        }
        if self.parts == 1 {
            console.bad_status("Survived", &name);
        }
        let mut search = extents.into_iter().min().unwrap_or(Extent::None);
        if (target.tests.iter()).any(|test| !test.is_searched() && !test.is_sequential()) {
            search = search.min(Extent::Sampled);
        }
        Ok(Some(Verdict::Survived { search }))
    }
}
