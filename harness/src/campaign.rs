//! One test from start to end: regressions, new cases, shrinking, and the report.

use std::panic::Location;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::case::{self, Case, Effort, Source, Token};
use crate::invocation::{self, CASE_VARIABLE, announce};
use crate::random::Random;
use crate::regressions::Regressions;
use crate::run::{Fault, Finding, First, Trial};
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
        Self {
            summary: Summary {
                mode: Mode::current(),
                seed,
                cases: 0,
                tries: 0,
                undecided: 0,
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
            case: case.clone(),
            tries: self.settings.tries.or(self.schedules).unwrap_or(usual),
            seed: self.random.next(),
            timeout: self.settings.timeout,
            deadline: None,
            first: First::None,
            is_thorough: false,
            explains: false,
            is_hasty: false,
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

    /// Runs a trial that counts for the summary.
    fn count(&mut self, trial: Trial) -> Option<Finding> {
        self.summary.cases += 1;
        for step in &trial.case.steps {
            self.summary.commands[step.op].1 += 1;
        }
        let tally = trial.run();
        self.summary.tries += tally.tries;
        self.summary.undecided += tally.undecided;
        tally.finding
    }

    fn replay(&mut self, case: Case, token: &Token, origin: &str) -> Result<(), Failure> {
        let trial = self.last_trial(&case, &token.schedule);
        match self.count(trial) {
            Some(finding) => Err(self.failure(&case, &finding, origin)),
            None => Ok(()),
        }
    }

    #[track_caller]
    fn generate(&mut self) -> Result<(), Failure> {
        let mut random = Random(self.summary.seed);
        let deadline = (self.settings.time_limit).and_then(|it| Instant::now().checked_add(it));
        for number in 1..=self.settings.cases {
            let case = case::generate(&self.subject, &self.sources, &self.settings, &mut random);
            let trial = Trial {
                deadline,
                ..self.trial(&case)
            };
            if let Some(finding) = self.count(trial) {
                return Err(self.shrink(case, finding, number));
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
        let is_vacuous = self.summary.commands.iter().all(|&(_, count)| count == 0);
        assert!(
            !is_vacuous || self.settings.cases == 0,
            "no case had a command: the lengths, preconditions or filters allow none"
        );
        Ok(())
    }

    fn shrink(&mut self, found: Case, first: Finding, number: u64) -> Failure {
        let (subject, sources) = (self.subject.clone(), std::mem::take(&mut self.sources));
        let deadline = Instant::now().checked_add(self.settings.shrink_time_limit);
        let mut latest: Option<Finding> = None;
        let mut fails = |case: &Case, effort| {
            let old = latest.as_ref().unwrap_or(&first);
            let mut trial = self.retrial(case, First::Like(old.schedule().to_owned()));
            trial.is_thorough = effort == Effort::Thorough;
            trial.is_hasty = matches!(old.fault, Fault::Deadlock);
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
            // The user gets the bug that was found, or a race, which may well be its cause.
            let is_alike = |new: &Finding| [old.kind(), FailureKind::Race].contains(&new.kind());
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
        let is_timeout = matches!(latest.fault, Fault::Timeout(_));
        if latest.outcome.is_none() && !is_timeout {
            return self.failure(&shrunk.case, latest, &origin);
        }
        // Once more: for the story, or with the whole timeout.
        let trial = self.last_trial(&shrunk.case, latest.schedule());
        match trial.run().finding {
            Some(last) => self.failure(&shrunk.case, &last, &origin),
            None if is_timeout => {
                self.failure(&found, &first, &format!("case {number} of seed {seed}"))
            }
            None => {
                origin += "; its schedule did not fail again, so state outlives a try";
                self.failure(&shrunk.case, latest, &origin)
            }
        }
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
            kind: finding.kind(),
            commands,
            case: case.line(&self.subject),
            token: token.to_string(),
            text: parts.join("\n\n"),
        }
    }
}
