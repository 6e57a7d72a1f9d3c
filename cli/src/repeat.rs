//! The target runner behind `--repeat`.
//!
//! Cargo, rustdoc and nextest start each program through it, with the right directory and
//! variables, so a further run costs no more than the program itself.

use crate::explore::{self, Kind, Program};
use crate::link::{DOCTESTS, program_name};
use crate::session::{Event, Member, RepeatSettings};
use crate::signals;
use crate::tail::Tail;
use crate::toolchain::locate;
use anyhow::{Context, Result, bail};
use racewatch_abi::EXIT_FINDING;
use racewatch_abi::options::Options;
use racewatch_report::Collector;
use racewatch_sched::journal::SEARCHER_VARIABLE;
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

pub fn main(words: &[OsString]) -> Result<i32> {
    let (member, settings) = Member::join()?;
    let settings = settings.repeat.context("there is nothing to repeat")?;
    let program = Path::new(words.first().context("no program to repeat")?);
    let job = Job {
        member,
        settings,
        words,
        name: program_name(program),
    };
    let status = if job.only_lists() {
        job.run(None)?
    } else if job.settings.search.is_wanted() {
        return job.explore();
    } else {
        job.repeat()?
    };
    Ok(signals::end_as(status))
}

/// Searches the program that a test runner has started, and that has become us.
pub fn search_started(words: &[OsString]) -> Result<i32> {
    let (member, settings) = Member::join()?;
    let ([path, called, arguments @ ..], Some(settings)) = (words, settings.repeat) else {
        bail!("there is nothing to search");
    };
    let command = || {
        let mut command = Command::new(path);
        command.arg0(called).env_remove(SEARCHER_VARIABLE);
        command
    };
    let program = Program {
        name: &program_name(path.as_ref()),
        path: path.as_ref(),
        command: &command,
        arguments,
        kind: Kind::Started,
    };
    explore::main(&member, &settings.search, &program)
}

/// A program to repeat.
struct Job<'a> {
    member: Member,
    settings: RepeatSettings,
    /// The program and its arguments.
    words: &'a [OsString],
    name: String,
}

impl Job<'_> {
    /// Whether a test program is only asked for its tests' names.
    fn only_lists(&self) -> bool {
        self.settings.kind == Kind::Tests && self.words.iter().any(|word| word == "--list")
    }

    /// Under nextest, a program runs one test, which is named after `--exact`.
    fn nextest_test(&self) -> Option<&OsString> {
        env::var_os("NEXTEST_RUN_ID").filter(|_| self.settings.kind == Kind::Tests)?;
        self.words
            .iter()
            .skip_while(|word| *word != "--exact")
            .nth(1)
    }

    fn repeat(&self) -> Result<ExitStatus> {
        let doctest = self.name == DOCTESTS;
        // Where programs run side by side, a new line of the findings file may be another's.
        let alone = !doctest && self.nextest_test().is_none();
        let mut findings = Tail::open(&self.member.findings())?;
        let mut collector = Collector::new(&Options::default());
        // Each run reads an input file from the same place. A pipe or a terminal just goes on.
        let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let start = input.stream_position().ok();

        let mut run = 1;
        loop {
            let held = (run > 1 && self.settings.terse)
                .then(Held::new)
                .transpose()?;
            let status = self.run(held.as_ref())?;
            for line in findings.lines()?.iter().filter(|_| alone) {
                // The command reads the same line, and complains of a damaged one.
                let _ = collector.add_line(line);
            }
            let fault = if status.code() == Some(EXIT_FINDING) || collector.findings() > 0 {
                Some("had a finding".to_owned())
            } else if status.success() {
                None
            } else if doctest && run == 1 {
                // Only rustdoc knows whether it should panic.
                return Ok(status);
            } else {
                Some(format!("failed ({status})"))
            };
            if let Some(held) = held.filter(|_| fault.is_some()) {
                held.release(run)?;
            }
            if fault.is_some() || run == self.settings.runs {
                let name = match self.nextest_test() {
                    Some(test) => format!("{} {}", self.name, test.to_string_lossy()),
                    None => self.name.clone(),
                };
                self.member.send(&Event::Repeated { name, run, fault })?;
                return Ok(status);
            }
            if let Some(start) = start {
                input.seek(SeekFrom::Start(start))?;
            }
            run += 1;
        }
    }

    fn explore(&self) -> Result<i32> {
        let kind = match self.nextest_test() {
            _ if self.name == DOCTESTS => Kind::Doctests,
            Some(test) => Kind::OneTest(test.to_string_lossy().into_owned()),
            None => self.settings.kind.clone(),
        };
        let program = Program {
            name: &self.name,
            path: &locate(&self.words[0]).unwrap_or_default(),
            command: &|| self.command(),
            arguments: &self.words[1..],
            kind,
        };
        explore::main(&self.member, &self.settings.search, &program)
    }

    /// The program's command, without its arguments.
    fn command(&self) -> Command {
        let line: Vec<_> = (self.settings.runner.iter().chain(&self.words[..1])).collect();
        let mut command = Command::new(line[0]);
        command.args(&line[1..]);
        for (name, value) in &self.settings.restore {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if self.name == DOCTESTS && self.settings.runner.is_empty() {
            // Rustdoc sets this only without a runner. It gives each merged doctest its process.
            command.env("RUSTDOC_DOCTEST_BIN_PATH", &self.words[0]);
        }
        command
    }

    fn run(&self, held: Option<&Held>) -> Result<ExitStatus> {
        let mut command = self.command();
        command.args(&self.words[1..]);
        if let Some(held) = held {
            command.stdout(held.stdout.try_clone()?);
            command.stderr(held.stderr.try_clone()?);
        }
        command.status().with_context(|| {
            format!(
                "cannot run `{}`",
                Path::new(command.get_program()).display()
            )
        })
    }
}

/// The output of a run, held back until it is known to matter.
struct Held {
    stdout: File,
    stderr: File,
}

impl Held {
    fn new() -> io::Result<Self> {
        Ok(Self {
            stdout: tempfile::tempfile()?,
            stderr: tempfile::tempfile()?,
        })
    }

    fn release(mut self, run: u64) -> io::Result<()> {
        writeln!(io::stderr(), "---- run {run} ----")?;
        self.stdout.rewind()?;
        io::copy(&mut self.stdout, &mut io::stdout())?;
        io::stdout().flush()?;
        self.stderr.rewind()?;
        io::copy(&mut self.stderr, &mut io::stderr())?;
        Ok(())
    }
}
