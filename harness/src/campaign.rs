//! One test from start to end: regressions, new cases, shrinking, and the report.

use std::collections::BTreeMap;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::case::{self, Case, Effort, Source, Token};
use crate::invocation::{self, CASE_VARIABLE, announce};
use crate::random::Random;
use crate::regressions::Regressions;
use crate::run::{Fault, Finding, First, Tally, Trial, Waits};
use crate::runtime::Request;
use crate::spec::Settings;
use crate::subject::Subject;
use crate::{Failure, FailureKind, Mode, Summary, draw, panics};

const TRIES: u64 = 50;
/// For a case with no two branches, which has little to try but the system's own threads.
const SEQUENTIAL_TRIES: u64 = 3;
/// How many glances at a candidate cost as much as a thorough search.
const GLANCES: u64 = 10;
/// Below this, a busy machine would make a candidate seem to hang.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(250);

pub(crate) struct Campaign {
    subject: Arc<Subject>,
    sources: Vec<Source>,
    settings: Arc<Settings>,
    waits: Arc<Waits>,
    /// `--explore`.
    schedules: Option<u64>,
    owner: u32,
    /// Whether a failure fails the test.
    is_check: bool,
    /// For schedules. Cases have their own, so that regressions do not change them.
    random: Random,
    summary: Summary,
}

impl Campaign {
    pub(crate) fn new(subject: Subject, sources: Vec<Source>, mut settings: Settings) -> Self {
        panics::install_hook();
        let request = Request::get();
        let seed = settings.seed.unwrap_or(invocation::process_seed());
        settings.strategy = settings.strategy.or(request.strategy);
        settings.time_limit = settings.time_limit.or(request.time_limit);
        let commands = subject.ops.iter().map(|op| (subject.full_name(op), 0));
        let spares = (subject.may_block(&settings)).then(|| case::spares(&subject, &sources));
        Self {
            waits: Arc::new(Waits::new(&subject, spares.unwrap_or_default())),
            summary: Summary {
                mode: Mode::current(),
                seed,
                cases: 0,
                tries: 0,
                undecided: 0,
                blocked: 0,
                commands: commands.collect(),
            },
            subject: Arc::new(subject),
            sources,
            settings: Arc::new(settings),
            schedules: request.schedules,
            owner: invocation::next_owner(),
            is_check: false,
            random: Random(!seed),
        }
    }

    #[track_caller]
    pub(crate) fn run(mut self) -> Result<Summary, Failure> {
        match self.requested() {
            Some((case, token)) => self.replay(case, &token, "replayed")?,
            None => self.generate()?,
        }
        Ok(self.finish())
    }

    /// As `run`, with the regression file of the test at `caller`.
    #[track_caller]
    pub(crate) fn check(mut self, caller: &Location<'_>) -> Result<Summary, Failure> {
        self.is_check = true;
        if !self.settings.saves || self.requested().is_some() {
            return self.run();
        }
        let file = match &self.settings.regression_file {
            Some(path) => Regressions(path.clone()),
            None => Regressions::beside(Path::new(caller.file())),
        };
        let path = file.0.display();
        let mut tokens = match file.read() {
            Ok(tokens) => tokens,
            Err(error) => panic!("{error}"),
        };
        tokens.retain(|(_, token)| token.owner == self.owner);
        for (line, token) in tokens {
            match token.case(&self.subject, &self.sources) {
                Ok(case) => self.replay(case, &token, &format!("saved at {path}:{line}"))?,
                Err(why) => announce(&format!("{path}:{line} no longer fits its test: {why}")),
            }
        }
        let Err(mut failure) = self.generate() else {
            return Ok(self.finish());
        };
        let test = invocation::test_name().unwrap_or_else(|| "main".to_owned());
        failure.text += &match file.add(&failure.token, &format!("{test}: {}", failure.case)) {
            Ok(()) => format!("\nsaved in {path}"),
            Err(error) => format!("\ncannot save it in {path}: {error}"),
        };
        Err(failure)
    }

    /// The one case that the test or the environment asks for.
    #[track_caller]
    fn requested(&self) -> Option<(Case, Token)> {
        let own = self.settings.replay.clone();
        let text = own
            .clone()
            .or_else(|| invocation::variable(CASE_VARIABLE))?;
        let token = match Token::parse(&text) {
            Ok(token) => token,
            Err(error) => panic!("cannot replay: {error}"),
        };
        if own.is_none() && token.owner != self.owner {
            return None;
        }
        match token.case(&self.subject, &self.sources) {
            Ok(case) => Some((case, token)),
            Err(why) => panic!("the token no longer fits this test: {why}"),
        }
    }

    fn finish(self) -> Summary {
        let Summary {
            undecided, tries, ..
        } = self.summary;
        if undecided > 0 {
            announce(&format!(
                "the results of {undecided} of {tries} tries had too many orders to be judged; \
                 shorten the branches, or under `lin` give a `state`"
            ));
        }
        for ((name, _), habit) in self.summary.commands.iter().zip(&*self.waits.habits()) {
            if habit.threads_left > 0 {
                announce(&format!(
                    "{} threads stay blocked in {name:?}, and their cases got fewer tries; if \
                     that is no deadlock, add an operation or a `cleanup` that releases them",
                    habit.threads_left
                ));
            }
        }
        self.summary
    }

    fn trial(&mut self, case: &Case) -> Trial {
        let usual = match case.is_parallel() {
            true => TRIES,
            false => SEQUENTIAL_TRIES,
        };
        Trial {
            subject: self.subject.clone(),
            settings: self.settings.clone(),
            waits: self.waits.clone(),
            case: case.clone(),
            tries: self.settings.tries.or(self.schedules).unwrap_or(usual),
            seed: self.random.next(),
            timeout: self.settings.timeout,
            deadline: None,
            first: First::None,
            is_thorough: false,
            explains: false,
            is_hasty: false,
            is_careful: true,
        }
    }

    /// A trial of a case that is likely to fail, and so deserves more tries than a new one.
    fn retrial(&mut self, case: &Case, first: First) -> Trial {
        let trial = self.trial(case);
        let factor = match self.summary.mode {
            Mode::Search => 2,
            Mode::RealThreads => 10,
        };
        let tries = trial.tries.saturating_mul(factor);
        Trial {
            tries,
            first,
            ..trial
        }
    }

    /// A trial whose failure the user will see.
    fn last_trial(&mut self, case: &Case, schedule: &str) -> Trial {
        Trial {
            explains: true,
            ..self.retrial(case, First::Exactly(schedule.to_owned()))
        }
    }

    /// Adds a trial to the summary.
    fn count(&mut self, case: &Case, tally: Tally) -> Option<Finding> {
        self.summary.cases += 1;
        for step in &case.steps {
            self.summary.commands[step.op].1 += 1;
        }
        self.summary.tries += tally.tries;
        self.summary.undecided += tally.undecided;
        self.summary.blocked += tally.blocked;
        tally.finding
    }

    fn replay(&mut self, case: Case, token: &Token, origin: &str) -> Result<(), Failure> {
        let tally = self.last_trial(&case, &token.schedule).run();
        match self.count(&case, tally) {
            Some(finding) => Err(self.failure(&case, &finding, origin)),
            None => Ok(()),
        }
    }

    #[track_caller]
    fn generate(&mut self) -> Result<(), Failure> {
        let mut random = Random(self.summary.seed);
        let deadline = (self.settings.time_limit).and_then(|it| Instant::now().checked_add(it));
        let is_lin = self.subject.model.is_none();
        let mut first_blocked = BTreeMap::new();
        for number in 1..=self.settings.cases {
            let is_short = self.waits.are_known() && *self.settings.branch.end() > 0;
            let short = is_short.then(|| case::shortened(&self.settings, &mut random));
            let settings = short.as_ref().unwrap_or(&self.settings);
            let mut case = case::generate(&self.subject, &self.sources, settings, &mut random);
            let tally = loop {
                let tally = Trial {
                    deadline,
                    ..self.trial(&case)
                }
                .run();
                for &op in tally.blocked_ops.iter().filter(|_| is_lin) {
                    first_blocked
                        .entry(op)
                        .or_insert_with(|| (case.clone(), number));
                }
                // Without a model, only running a prefix shows which of its commands block.
                match tally
                    .blocked_prefix
                    .filter(|_| is_lin && tally.finding.is_none())
                {
                    Some(index) => drop(case.steps.remove(index)),
                    None => break tally,
                }
            };
            if let Some(finding) = self.count(&case, tally) {
                self.shrink(case, finding, number)?;
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
        // An operation that always hangs would agree with itself.
        for (op, (case, number)) in first_blocked {
            if !self.waits.habits()[op].has_returned {
                self.waits.habits()[op].is_hopeless = true;
                if let Some(finding) = self.retrial(&case, First::None).run().finding {
                    self.shrink(case, finding, number)?;
                }
            }
        }
        let is_vacuous = self.summary.commands.iter().all(|&(_, count)| count == 0);
        assert!(
            !is_vacuous || self.settings.cases == 0,
            "no case had a command: the lengths, preconditions or filters allow none"
        );
        Ok(())
    }

    /// Gives the failure, unless commands turn out to have been slow and not blocked.
    fn shrink(&mut self, found: Case, first: Finding, number: u64) -> Result<(), Failure> {
        let (subject, sources) = (self.subject.clone(), std::mem::take(&mut self.sources));
        let deadline = Instant::now().checked_add(self.settings.shrink_time_limit);
        let mut latest: Option<Finding> = None;
        let mut fails = |case: &Case, effort| {
            let old = latest.as_ref().unwrap_or(&first);
            let mut trial = self.retrial(case, First::Like(old.schedule().to_owned()));
            trial.is_thorough = effort == Effort::Thorough;
            trial.is_hasty = old.fault.kind() == FailureKind::Deadlock;
            trial.is_careful = false;
            if effort == Effort::Glance {
                trial.tries = trial.tries.div_ceil(GLANCES);
            }
            if found.is_parallel() && !case.is_parallel() {
                trial.tries = trial.tries.min(SEQUENTIAL_TRIES);
            }
            // Each candidate that hangs costs the whole timeout.
            if matches!(old.fault, Fault::Timeout(_)) {
                trial.timeout = (trial.timeout / 10).max(trial.timeout.min(SHORTEST_TIMEOUT));
            }
            let is_alike = |new: &Finding| new.fault.may_replace(&old.fault);
            let new = trial.run().finding.filter(is_alike);
            new.map(|new| latest = Some(new)).is_some()
        };
        let shrunk = case::shrink(&subject, &sources, found.clone(), deadline, &mut fails);
        self.sources = sources;

        let (seed, commands) = (self.summary.seed, found.steps.len());
        let mut origin = format!("shrunk from {commands} in case {number} of seed {seed}");
        if shrunk.ran_out_of_time {
            origin += ", until the time ran out";
        }
        let latest = latest.as_ref().unwrap_or(&first);
        // Candidates got less time than it takes to be sure of these.
        let rests_on_time = match latest.fault {
            Fault::Timeout(_) => true,
            Fault::Results(_) | Fault::Blocked(_) => self.waits.are_known(),
            _ => false,
        };
        if latest.outcome.is_none() && !rests_on_time {
            return Err(self.failure(&shrunk.case, latest, &origin));
        }
        // Once more: for the story, or with all the time.
        if let Some(last) = self
            .last_trial(&shrunk.case, latest.schedule())
            .run()
            .finding
        {
            return Err(self.failure(&shrunk.case, &last, &origin));
        }
        let is_sure = matches!(latest.fault, Fault::Results(_)) && latest.log.running().is_empty();
        if !rests_on_time || is_sure && self.upholds(&shrunk.case, latest) {
            if latest.outcome.is_some() {
                origin += "; its schedule did not fail again, so state outlives a try";
            }
            return Err(self.failure(&shrunk.case, latest, &origin));
        }
        if self.upholds(&found, &first) {
            return Err(self.failure(&found, &first, &format!("case {number} of seed {seed}")));
        }
        self.summary.undecided += 1;
        Ok(())
    }

    /// Whether a try still has no order, now that we know more of how long commands take.
    fn upholds(&mut self, case: &Case, finding: &Finding) -> bool {
        let log = First::Again(finding.log.clone());
        !matches!(finding.fault, Fault::Results(_) | Fault::Blocked(_))
            || self.retrial(case, log).run().finding.is_some()
    }

    fn failure(&self, case: &Case, finding: &Finding, origin: &str) -> Failure {
        if let Some(search) = finding.search.as_ref().filter(|_| self.is_check) {
            search.publish();
        }
        let token = Token::new(
            &self.subject,
            &self.sources,
            case,
            self.owner,
            finding.schedule(),
        );
        let (commands, mode) = (case.steps.len(), self.summary.mode);
        let (headline, plural) = (
            draw::headline(&finding.fault),
            if commands == 1 { "" } else { "s" },
        );
        let mut parts = vec![format!(
            "racewatch found {headline}\n  {mode}, in {commands} command{plural} ({origin})"
        )];
        parts.extend(draw::draw(&self.subject, case, finding));
        parts.push(format!(
            "replay: {CASE_VARIABLE}={token} {}",
            invocation::command(&[])
        ));
        Failure {
            kind: finding.fault.kind(),
            commands,
            case: case.line(&self.subject),
            token: token.to_string(),
            text: parts.join("\n\n"),
        }
    }
}
