//! Runs a command, and shows the progress and the findings of its processes as they come.

use crate::console::Console;
use crate::explore::tally::{Remarks, Tally};
use crate::explore::{Plan, RANDOMISED, budget};
use crate::export::Exports;
use crate::processes::{Tree, exit_code};
use crate::progress::Meter;
use crate::session::{Event, Session};
use crate::signals::Signals;
use crate::tail::Tail;
use anyhow::{Result, bail};
use racewatch_abi::EXIT_FAILURE;
use racewatch_abi::options::Options;
use racewatch_report::Collector;
use std::process::Command;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(20);
/// How long processes may outlive an interrupted cargo.
const GRACE: Duration = Duration::from_secs(2);
/// How often a command runs at most to complete a baseline.
const MOST_UPDATES: usize = 16;

pub struct Watch {
    console: Console,
    meter: Meter,
    events: Tail,
    findings: Tail,
    collector: Collector,
    exports: Exports,
    /// Lines of the findings file that were damaged. Each may have been a finding.
    unreadable: usize,
    /// The repeated programs that did not last, with the run at which they stopped and why.
    stops: Vec<(String, u64, String)>,
    /// How many repeated programs lasted all their runs.
    lasted: usize,
    /// Whether a search or a replay has run.
    searched: bool,
    tally: Tally,
    remarks: Remarks,
    is_randomised: bool,
    is_interrupted: bool,
}

impl Watch {
    pub fn new(
        session: &Session,
        options: &Options,
        exports: &Exports,
        console: Console,
        meter: Meter,
    ) -> Result<Self> {
        Ok(Self {
            console,
            meter,
            events: Tail::open(&session.events())?,
            findings: Tail::open(&session.findings())?,
            collector: Collector::new(options),
            exports: exports.prepare(options)?,
            unreadable: 0,
            stops: Vec::new(),
            lasted: 0,
            searched: false,
            tally: Tally::default(),
            remarks: Remarks::new(),
            is_randomised: false,
            is_interrupted: false,
        })
    }

    /// Runs `command` to its end, calling `tick` now and then, and returns its exit status.
    ///
    /// Of several races on the same bytes a run may report only one, and the next shows once that is
    /// known. So a command that has added to the baseline runs again.
    pub fn run(
        &mut self,
        command: &mut Command,
        signals: &Signals,
        mut tick: impl FnMut() -> Result<()>,
    ) -> Result<i32> {
        signals.prepare(command);
        if self.exports.owns_stdout() {
            command.stdout(std::io::stderr());
        }
        let status = self.run_once(command, signals, &mut tick)?;
        for _ in 1..MOST_UPDATES {
            let document = || self.collector.document(status);
            if self.is_interrupted || self.exports.update_baseline(document)? == 0 {
                break;
            }
            self.console
                .status("Repeating", "the run, for races behind the new ones");
            (self.stops, self.lasted) = (Vec::new(), 0);
            self.run_once(command, signals, &mut tick)?;
        }
        Ok(status)
    }

    /// Runs `command` again for as long as all passes, and its tests can use what is left of a budget.
    pub fn spend_budget(
        &mut self,
        first: Result<i32>,
        search: &Plan,
        session: &Session,
        command: &mut Command,
        signals: &Signals,
    ) -> Result<i32> {
        let (mut status, mut round) = (first?, 1);
        while let Some(budget) = search.budget {
            let goes_on = status == 0 && self.collector.findings() == 0 && !self.is_interrupted;
            let left = budget::begin_round(session.directory(), budget, round, &self.tally)?;
            let Some(left) = left.filter(|_| goes_on) else {
                break;
            };
            let (left, open, all) = (left.as_secs_f64(), self.tally.open(), self.tally.0.len());
            let text = format!("{left:.1}s of the budget among {open} of {all} tests");
            self.console.status("Sharing", &text);
            status = self.run_once(command, signals, &mut || Ok(()))?;
            round += 1;
        }
        Ok(status)
    }

    fn run_once(
        &mut self,
        command: &mut Command,
        signals: &Signals,
        tick: &mut impl FnMut() -> Result<()>,
    ) -> Result<i32> {
        let mut tree = Tree::spawn(command)?;
        loop {
            if let Some(interrupt) = signals.wait(POLL) {
                self.is_interrupted = true;
                if !interrupt.from_terminal {
                    tree.signal(interrupt.signal);
                }
            }
            let status = tree.poll();
            if status.is_some() && self.is_interrupted {
                tree.end(GRACE);
            }
            if let Err(error) = self.read().and_then(|()| tick()) {
                tree.signal(libc::SIGTERM);
                tree.end(GRACE);
                return Err(error);
            }
            match status {
                Some(status) => return Ok(exit_code(status)),
                None => self.meter.show(),
            }
        }
    }

    fn read(&mut self) -> Result<()> {
        for line in self.findings.lines()? {
            match self.collector.add_line(&line) {
                Ok(Some(text)) => self.console.print(&text),
                Ok(None) => {}
                Err(_) => self.unreadable += 1,
            }
        }
        for line in self.events.lines()? {
            match serde_json::from_str(&line)? {
                Event::Progress {
                    link,
                    name,
                    done,
                    total,
                } => self.meter.update(link, name, done, total),
                Event::Failure { message } => bail!(message),
                Event::Searching { text, percent } => self.meter.show_search(&text, percent),
                Event::Searched(line) => {
                    self.searched = true;
                    match line {
                        Some((false, text)) => self.console.status("Explored", &text),
                        Some((true, text)) => self.console.bad_status("Explored", &text),
                        None => {}
                    }
                }
                Event::Concluded { key, name, outcome } => {
                    self.searched = true;
                    self.tally.0.insert(key, (name, outcome));
                }
                Event::Remarked(remark, key) => {
                    _ = self.remarks.entry(remark).or_default().insert(key)
                }
                Event::Randomised if self.is_randomised => {}
                Event::Randomised => {
                    self.is_randomised = true;
                    self.console.warning(RANDOMISED);
                }
                Event::Repeated { name, run, fault } => match fault {
                    Some(fault) => self.stops.push((name, run, fault)),
                    None => self.lasted += 1,
                },
            }
        }
        Ok(())
    }

    pub fn has_searched(&self) -> bool {
        self.searched
    }

    /// Makes it an error if all went well only because a token was for none of the programs.
    pub fn check_replayed(&self, outcome: Result<i32>, search: &Plan) -> Result<i32> {
        if matches!(outcome, Ok(0)) && search.replay.is_some() && !self.searched {
            bail!("the token is for a test or a program that this command does not run");
        }
        outcome
    }

    /// Ends with the summary, and returns our exit status, given what came of [`Watch::run`].
    pub fn finish(mut self, outcome: Result<i32>, runs: Option<u64>) -> i32 {
        let mut code = outcome.unwrap_or_else(|error| {
            self.console.error(&format!("{error:#}"));
            EXIT_FAILURE
        });
        if self.unreadable > 0 || self.findings.is_cut() {
            self.console.error(
                "a report was cut short: its process was killed, or the temporary directory is full",
            );
            code = if code == 0 { EXIT_FAILURE } else { code };
        }
        if self.collector.has_failure() {
            let text = "the detector gave up in a program, whose standard error says why";
            self.console.error(text);
            code = EXIT_FAILURE;
        }
        if let Some(runs) = runs {
            self.summarise_repeats(runs);
        }
        if !self.tally.0.is_empty() {
            self.console.print(&self.tally.summary(&self.remarks));
        }
        if let Some(summary) = self.collector.summary() {
            self.console.print(&summary);
        }
        let status = self.collector.exit_status(code);
        let document = || self.collector.document(status);
        match self.exports.write(document, self.console) {
            Ok(()) => status,
            Err(error) => {
                self.console.error(&format!("{error:#}"));
                EXIT_FAILURE
            }
        }
    }

    fn summarise_repeats(&self, runs: u64) {
        let programs = match self.lasted {
            0 => None,
            1 => Some("1 program".to_owned()),
            count => Some(format!("{count} programs")),
        };
        if let Some(programs) = programs {
            let text = format!("{programs} {runs} times without a finding or a failure");
            self.console.status("Repeated", &text);
        }
        for (name, run, fault) in &self.stops {
            let text = format!("{name} at run {run} of {runs}, which {fault}");
            self.console.bad_status("Stopped", &text);
        }
    }
}
