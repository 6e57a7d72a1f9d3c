//! `racewatch litmus`: runs litmus tests, and prints or checks their results.

mod check;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use racewatch_abi::{EXIT_FAILURE, EXIT_FINDING};
use racewatch_litmus::{Bounds, Model, Outcome, Test, Verdict, reference, runtime};

use crate::console::Console;
use check::Checker;

const DEFAULT_MODEL: &str = "cpp17";

/// Say what the threads of a C11 litmus test can do, in the layout of herd7
#[derive(Args)]
#[command(
    after_help = "Exit status: 0 whatever the verdicts, 66 if --check finds a difference, \
                  70 if a test could not be run"
)]
pub struct Arguments {
    /// What finds the executions
    #[arg(long, value_enum, default_value_t = Engine::Reference)]
    engine: Engine,
    /// cpp11, cpp17, rc11, rc17, or a model in the cat language [default: cpp17, or rc17 for the
    /// runtime engine]
    #[arg(long, value_name = "NAME|FILE.cat")]
    model: Option<PathBuf>,
    /// Compare each result with the one in FILE.expected, and print only differences
    #[arg(long)]
    check: bool,
    /// Print the execution that shows a race or a witness as a Graphviz graph
    #[arg(long, conflicts_with = "check")]
    dot: bool,
    /// How often a loop may go round, where what it reads decides that
    #[arg(long, value_name = "N", default_value_t = Bounds::default().unroll)]
    unroll: usize,
    /// Tests, or folders to search for *.litmus
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Engine {
    /// Every schedule, through the detector that checks programs
    Runtime,
    /// Every candidate execution, judged by the model
    Reference,
}

/// How the tests came out.
#[derive(Default)]
struct Tally {
    ok: usize,
    no: usize,
    undefined: usize,
    refused: usize,
}

struct Runner {
    arguments: Arguments,
    model: Model,
    bounds: Bounds,
    console: Console,
    checker: Checker,
    tally: Tally,
}

pub fn main(arguments: Arguments, console: Console) -> Result<i32> {
    let mut files = Vec::new();
    for path in &arguments.paths {
        files.extend(tests_at(path)?);
    }
    let mut bounds = Bounds::default();
    bounds.unroll = arguments.unroll;
    let runner = Runner {
        model: model(&arguments)?,
        arguments,
        bounds,
        console,
        checker: Checker::default(),
        tally: Tally::default(),
    };
    runner.run(&files)
}

fn model(arguments: &Arguments) -> Result<Model> {
    let only = Path::new(runtime::MODEL);
    let name = match (arguments.engine, arguments.model.as_deref()) {
        (Engine::Runtime, Some(name)) if name != only => bail!(
            "the runtime engine's model is {}; for {name:?}, use --engine reference",
            runtime::MODEL
        ),
        (Engine::Runtime, _) => only,
        (Engine::Reference, name) => name.unwrap_or(Path::new(DEFAULT_MODEL)),
    };
    Ok(Model::find(name)?)
}

/// Each test at `path`, and whether the user named it.
fn tests_at(path: &Path) -> Result<Vec<(PathBuf, bool)>> {
    if !path.is_dir() {
        return Ok(vec![(path.into(), true)]);
    }
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let file = entry?.into_path();
        if file.extension().is_some_and(|end| end == "litmus") && !file.is_dir() {
            files.push((file, false));
        }
    }
    if files.is_empty() {
        bail!("there is no .litmus file in {path:?}");
    }
    Ok(files)
}

impl Runner {
    fn run(mut self, files: &[(PathBuf, bool)]) -> Result<i32> {
        let (started, several) = (Instant::now(), !matches!(files, [(_, true)]));
        for (done, (file, named)) in files.iter().enumerate() {
            if several {
                self.console
                    .bar("Running", &format!("{done}/{} tests", files.len()));
            }
            let text = self.test(file, *named).unwrap_or_else(|error| {
                self.tally.refused += 1;
                self.console.error(&error.to_string());
                String::new()
            });
            if !text.is_empty() {
                self.console.erase_bar();
            }
            match io::stdout().write_all(text.as_bytes()) {
                // A reader that has seen enough, such as `head`, is no failure.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(self.status()),
                written => written.context("cannot write the results")?,
            }
        }
        if several || self.arguments.check {
            self.summarise(files.len(), started);
        }
        Ok(self.status())
    }

    /// Runs one test, and returns what to print.
    fn test(&mut self, file: &Path, named: bool) -> racewatch_litmus::Result<String> {
        let test = Test::load(file)?;
        for warning in test.warnings().iter().filter(|_| !self.arguments.check) {
            self.console.warning(warning);
        }
        let by_model = || reference::run(&test, &self.model, self.bounds);
        let outcome = match self.arguments.engine {
            Engine::Reference => by_model()?,
            Engine::Runtime => runtime::run(&test, self.bounds)?,
        };
        if self.arguments.engine == Engine::Runtime && named && !self.arguments.check {
            // The model alone may refuse a test that the runtime can run.
            if by_model().is_ok_and(|allowed| allowed.verdict() != outcome.verdict()) {
                self.console.warning(&format!(
                    "{file:?}: {} has another verdict, by an execution that the runtime does not \
                     reach; use --engine reference",
                    runtime::MODEL
                ));
            }
        }
        let text = if self.arguments.check {
            let allowed = (self.arguments.engine == Engine::Runtime).then(by_model);
            self.checker
                .check(file, &outcome, allowed.transpose()?.as_ref())?
        } else if self.arguments.dot {
            self.graph(file, &outcome)
        } else {
            let evidence = outcome.evidence().filter(|_| named);
            let evidence = evidence.map_or(String::new(), |execution| format!("{execution}\n"));
            format!("{outcome}\n{evidence}")
        };
        *match outcome.verdict() {
            Verdict::Ok => &mut self.tally.ok,
            Verdict::No => &mut self.tally.no,
            Verdict::Undef => &mut self.tally.undefined,
        } += 1;
        Ok(text)
    }

    /// The result as comments, and its execution.
    fn graph(&self, file: &Path, outcome: &Outcome) -> String {
        let result = outcome.to_string();
        let mut text: String = result
            .lines()
            .flat_map(|line| ["// ", line, "\n"])
            .collect();
        match outcome.evidence() {
            Some(execution) => text += &execution.dot(),
            None => self
                .console
                .warning(&format!("{file:?} has no race or witness to draw")),
        }
        text
    }

    fn summarise(&self, count: usize, started: Instant) {
        let Tally {
            ok,
            no,
            undefined,
            refused,
        } = self.tally;
        let (seconds, plural) = (
            started.elapsed().as_secs_f64(),
            if count == 1 { "" } else { "s" },
        );
        let mut text =
            format!("{count} test{plural} in {seconds:.1} s: {ok} Ok, {no} No, {undefined} Undef");
        if refused > 0 {
            text += &format!(", {refused} not run");
        }
        self.console.status("Finished", &text);
        if self.arguments.check {
            self.checker.summarise(self.console);
        }
    }

    fn status(&self) -> i32 {
        match (self.tally.refused, self.checker.differing()) {
            (0, 0) => 0,
            (0, _) => EXIT_FINDING,
            _ => EXIT_FAILURE,
        }
    }
}
