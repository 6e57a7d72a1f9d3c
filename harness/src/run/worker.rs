//! Judges the tries of one case, and runs them on real threads.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::execute::{Clock, Try, standstill};
use super::release::release;
use super::scene::Scene;
use super::{Fault, Finding, Log, Tally, Trial, Watch, sleep};
use crate::Mode;
use crate::case::Phase;
use crate::check::{Checker, Judgement};
use crate::random::Random;

/// A case gets no more tries once it has left more threads behind.
const THREADS_LEFT: usize = 8;
/// Until a command has blocked, a try on real threads is left alone for so long.
const FIRST_LOOK: Duration = Duration::from_millis(20);

pub(super) struct Worker<'a> {
    pub(super) trial: &'a Arc<Trial>,
    pub(super) watch: &'a Arc<Watch>,
    checker: Checker<'a>,
    pub(super) tally: Tally,
    /// Whether a command that wrongly stays blocked has been waited for.
    has_confirmed: bool,
    /// Whether it has returned then. A thread outside may have woken it, or only its being set free.
    pub(super) is_in_doubt: bool,
}

impl<'a> Worker<'a> {
    pub(super) fn new(trial: &'a Arc<Trial>, watch: &'a Arc<Watch>) -> Self {
        Self {
            trial,
            watch,
            checker: Checker::new(trial, watch),
            tally: Tally::default(),
            has_confirmed: false,
            is_in_doubt: false,
        }
    }

    /// Whether more tries would be of use.
    pub(super) fn goes_on(&self) -> bool {
        !self.watch.is_abandoned()
            && self.watch.left_behind() <= THREADS_LEFT
            && self.tally.blocked_prefix.is_none()
    }

    /// What is wrong with a try that is over, or whose log is frozen.
    pub(super) fn fault(&mut self, log: &Log) -> Option<Fault> {
        let Trial {
            subject,
            case,
            waits,
            ..
        } = &**self.trial;
        let outside = log.get(log.last()).and_then(|it| it.result.as_ref().err());
        let outside = outside.map(|panic| Fault::Panic(None, panic.clone()));
        if let Some(panic) = self.trial.stray_panic(log).or(outside) {
            return Some(panic);
        }
        for (index, step) in case.steps.iter().enumerate() {
            let habit = &mut waits.habits()[step.op];
            habit.has_returned |= log.get(index).is_some_and(|it| !it.is_cancelled());
            if habit.is_hopeless && log.start(index).is_some() {
                return Some(Fault::NeverReturns(index));
            }
        }
        if self.trial.settings.stress {
            let may_block = |&index: &usize| subject.ops[case.steps[index].op].rules.may_block();
            return (!log.running().iter().all(may_block)).then_some(Fault::Deadlock);
        }
        let mut judgement = self.checker.judge(log);
        if judgement.is_wrong() && self.trial.is_careful && self.checker.slow_down() {
            judgement = self.checker.judge(log);
        }
        match judgement {
            Judgement::Right => None,
            Judgement::WrongResults(objection) => Some(Fault::Results(objection)),
            Judgement::WronglyBlocked(objection) => Some(Fault::Blocked(objection)),
            Judgement::Undecided => {
                self.tally.undecided += 1;
                None
            }
        }
    }

    /// What is wrong with a try in which commands stay blocked. It releases them.
    ///
    /// # Safety
    ///
    /// A command has begun, the log is frozen, and this is the only call for the scene.
    pub(super) unsafe fn fault_of_stuck(&mut self, scene: &Arc<Scene>) -> Option<Fault> {
        let (trial, stuck) = (self.trial, scene.log.running());
        let (waits, ops) = (&trial.waits, scene.ops(&stuck));
        waits.are_known.store(true, Relaxed);
        let mut fault = self.fault(&scene.log);
        if matches!(fault, Some(Fault::Panic(..))) {
            return fault;
        }
        let is_right = fault.is_none();
        let has_moved = || stuck.iter().any(|&index| scene.log.is_released(index));
        let patience = self.patience(&ops, fault.is_some());
        match patience.and_then(|patience| scene.within(patience, has_moved)) {
            Some(_) if !is_right && Mode::current() == Mode::Search => {
                (self.has_confirmed, self.is_in_doubt) = (true, true);
            }
            Some(time) => {
                waits.note_slow(&ops, time);
                fault = None;
                if Mode::current() == Mode::Search {
                    self.start_over_with_grace();
                }
            }
            None if fault.is_some() => {
                self.has_confirmed = true;
                if trial.is_careful {
                    waits.believe(&ops);
                }
            }
            None => {
                self.tally.blocked += 1;
                self.tally.blocked_ops.extend(&ops);
                let is_in_prefix = |&index: &usize| trial.case.steps[index].phase == Phase::Prefix;
                self.tally.blocked_prefix = stuck.iter().copied().find(is_in_prefix);
            }
        }
        // SAFETY: the caller's promise.
        unsafe { release(scene, is_right) };
        fault
    }

    /// How long these operations may yet return by themselves, if that is in doubt.
    fn patience(&self, ops: &[usize], is_wrong: bool) -> Option<Duration> {
        let Trial {
            waits,
            timeout,
            is_careful,
            ..
        } = &**self.trial;
        let is_believed = waits.are_believed(ops);
        let milliseconds = match Mode::current() {
            Mode::Search if waits.need_grace.load(Relaxed) || self.has_confirmed => return None,
            Mode::Search if !is_careful || waits.is_confirmed.load(Relaxed) => return None,
            Mode::Search if !is_wrong => return (!is_believed).then(|| waits.patience(ops)),
            Mode::Search if is_believed => 250,
            Mode::Search => 2000,
            Mode::RealThreads if !is_wrong => return None,
            Mode::RealThreads if !is_careful => 20,
            Mode::RealThreads if is_believed => 1000,
            Mode::RealThreads => return Some(*timeout),
        };
        Some(Duration::from_millis(milliseconds))
    }

    /// From now on, threads outside get time to end a schedule's deadlock.
    pub(super) fn start_over_with_grace(&self) {
        self.trial.waits.need_grace.store(true, Relaxed);
        self.watch.start_over();
    }

    pub(super) fn repeat(&mut self) -> Option<Finding> {
        let mut random = Random(self.trial.seed);
        while self.trial.goes_on(self.tally.tries, self.trial.tries) && self.goes_on() {
            self.tally.tries += 1;
            self.watch.beat();
            let scene = Scene::new(self.trial, self.watch, None);
            let previous = self.watch.log.lock().unwrap().replace(scene.log.clone());
            drop(previous);
            let is_stuck = self.play(&scene, Clock::real(random.next()))?;
            let fault = match is_stuck {
                // SAFETY: that is what `play` says.
                true => unsafe { self.fault_of_stuck(&scene) },
                false => self.fault(&scene.log),
            };
            if let Some(fault) = fault {
                return Some(Finding::unsearched(fault, scene.log.clone()));
            }
        }
        None
    }

    /// Runs a try in a new scene. Says whether commands stay blocked, and the log is frozen.
    fn play(&self, scene: &Arc<Scene>, clock: Clock) -> Option<bool> {
        // SAFETY: the scene is new, and is frozen before it is released.
        let play = move |scene: &Scene| unsafe { Try { scene, clock }.run() };
        if !self.trial.may_block() {
            play(scene);
            return (!self.watch.is_abandoned()).then_some(false);
        }
        scene.spawn(play);
        if !self.trial.waits.are_known() {
            sleep::doze(FIRST_LOOK, || scene.log.get(scene.log.last()).is_some());
        }
        loop {
            let stuck = scene.rest(Duration::ZERO, || standstill(self.trial, &scene.log))?;
            if stuck.is_empty() || scene.log.freeze() {
                return Some(!stuck.is_empty());
            }
        }
    }
}
