//! Reporting from inside the checked process.
//!
//! The process may have forked, so nothing here takes std's locks or uses a thread-local.

mod blame;
mod orderings;
mod queries;
mod screen;
mod search;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;
use std::path::{Path, PathBuf};

use racewatch_abi::options::{Format, Log, Options};
use racewatch_events as raw;

pub use blame::Blame;
pub use orderings::Orderings;

use crate::collector::Collector;
use crate::event::Event;
use crate::resolve::{DescribeTask, Resolver};
use crate::suppress::{self, Suppressions};
use crate::text::{Renderer, escape};
use crate::{builtin, output};

/// Bounds the memory of a long run whose races come with ever new stacks or threads.
const MAX_VERDICTS: usize = 1 << 16;

/// Gives the libraries that the runtime has a model for, each with whether all of that is in force.
pub type Models = fn() -> Vec<(&'static str, bool)>;

/// Reports the findings of this process.
pub struct Reporter {
    options: Options,
    findings_file: Option<PathBuf>,
    suppressions: Suppressions,
    models: Models,
    resolver: Resolver,
    run: Option<Run>,
}

/// What came of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is a finding, and has been told.
    New,
    /// It is a finding that was told before.
    Repeated,
    /// An option, a suppression, the baseline or the built-in list keeps it out.
    Dropped,
}

/// What one process has reported. The child of a fork starts afresh.
struct Run {
    pid: u32,
    /// What a repeat comes to, by a hash of its addresses. Repeats then need no symbols.
    verdicts: BTreeMap<u64, Verdict>,
    /// Hashes of what has been told.
    told: BTreeSet<u64>,
    /// The first finding of each test that has not been failed for it yet.
    blamed: BTreeMap<String, Blame>,
    /// Takes the events that this process prints.
    printed: Collector,
}

impl Reporter {
    /// Makes a reporter that appends to `findings_file`, or else prints.
    pub fn new(options: &Options, findings_file: Option<PathBuf>) -> Self {
        Self {
            options: options.clone(),
            findings_file,
            suppressions: Suppressions::default(),
            models: Vec::new,
            resolver: Resolver::default(),
            run: None,
        }
    }

    /// Keeps out what these suppressions match.
    pub fn with_suppressions(self, suppressions: Suppressions) -> Self {
        Self {
            suppressions,
            ..self
        }
    }

    /// Does not blame a race on a library whose model is in force.
    pub fn with_models(self, models: Models) -> Self {
        Self { models, ..self }
    }

    /// Takes the frames at these addresses for the marks of async tasks.
    pub fn with_tasks(mut self, marks: Range<usize>, describe: DescribeTask) -> Self {
        self.resolver.marks = Some((marks, describe));
        self
    }

    /// Reports what the detector has found, unless it is kept out or a duplicate.
    pub fn submit(&mut self, report: &raw::Report) -> Verdict {
        if !self.is_wanted(report) {
            return Verdict::Dropped;
        }
        let identity = self.identity(report);
        if let Some(&verdict) = self.run().verdicts.get(&identity) {
            return verdict;
        }
        let verdict = self.judge(report);
        let verdicts = &mut self.run().verdicts;
        if verdicts.len() == MAX_VERDICTS {
            verdicts.clear();
        }
        let again = match verdict {
            Verdict::New => Verdict::Repeated,
            other => other,
        };
        verdicts.insert(identity, again);
        verdict
    }

    /// Says that a limit cost precision: once now, and again in the summary.
    pub fn notice(&mut self, text: &str) {
        if self.is_new(text) {
            self.tell(Event::Notice(text.to_owned()));
        }
    }

    /// Says that a setting is not honoured. The processes of one command say it once between them.
    pub fn warn(&self, text: &str) {
        if !self.send(&Event::Warning(text.to_owned())) {
            // Not in the log: scripts take a log's existence for a finding.
            let line = format!("racewatch: warning: {}\n", escape(text));
            output::print(&Log::Stderr, &line);
        }
    }

    /// Prints the list of options.
    pub fn print_help(&self) {
        output::print(&Log::Stderr, &Options::help_text());
    }

    /// Prints a stack that the program has asked for.
    pub fn print_stack(&mut self, stack: &raw::Stack) {
        self.resolver.refresh();
        let stack = self.resolver.stack(stack);
        let text = Renderer::new(&self.options, Path::new("")).backtrace(&stack);
        output::print(&self.options.log_path, &text);
    }

    /// The frames of the call that returns to `address`, innermost first.
    pub fn frames_at(&mut self, address: usize) -> Vec<crate::Frame> {
        self.resolver.refresh();
        let (frames, cut) = (vec![address], false);
        self.resolver.stack(&raw::Stack { frames, cut }).frames
    }

    /// Sends what follows to another place.
    pub fn set_log(&mut self, log: Log) {
        self.run().printed.set_log(log.clone());
        self.options.log_path = log;
    }

    /// Takes note of the modules that are loaded, so that their frames keep their names after one
    /// is closed.
    pub fn remember_modules(&mut self) {
        self.resolver.remember_modules();
        // Other code may come to lie at the same addresses.
        if let Some(run) = &mut self.run {
            run.verdicts.clear();
        }
    }

    /// Forgets what has been reported.
    pub fn restart(&mut self) {
        self.run = None;
    }

    /// Prints the summary of what this process has printed, if anything.
    pub fn finish(&mut self) {
        let run = self.run.take().filter(|run| run.pid == std::process::id());
        if let Some(summary) = run.and_then(|run| run.printed.summary()) {
            output::print(&self.options.log_path, &summary);
        }
    }

    fn is_wanted(&self, report: &raw::Report) -> bool {
        use raw::AccessKind::{AtomicRead, AtomicWrite, Free};
        let options = &self.options;
        let wanted = match report {
            raw::Report::Race(race) => {
                let kinds = [race.current.kind, race.previous.kind];
                let is_atomic = kinds.contains(&AtomicRead) || kinds.contains(&AtomicWrite);
                // As in TSan, an atomic access still races with the memory's end.
                match race.memory {
                    raw::Memory::Object {
                        object: raw::Object::State(_),
                        ..
                    } => options.report_libc_state_races,
                    raw::Memory::Object { .. } => options.report_fd_races,
                    _ => options.report_atomic_races || !is_atomic || kinds.contains(&Free),
                }
            }
            raw::Report::LockCycle(_) => options.detect_deadlocks,
            raw::Report::LockMisuse(misuse) => match misuse.kind {
                raw::Misuse::DestroyLocked => options.report_destroy_locked,
                _ => options.report_mutex_bugs,
            },
            raw::Report::Lapse(lapse) => match lapse.kind {
                raw::LapseKind::ThreadLeak => options.report_thread_leaks,
                raw::LapseKind::OpenRegion => true,
                _ => options.report_signal_unsafe,
            },
        };
        wanted && options.report_bugs
    }

    /// Equal for reports that come to the same verdict.
    fn identity(&mut self, report: &raw::Report) -> u64 {
        match report {
            raw::Report::Race(race) => {
                let sides = [&race.current, &race.previous].map(|a| (a.kind, a.thread, &a.stack));
                // The same code may race on a global that is suppressed, and on one that is not.
                let is_named = race.memory == raw::Memory::Other && !self.suppressions.is_empty();
                hash((
                    sides,
                    is_named.then(|| self.resolver.variable_at(race.address)),
                ))
            }
            raw::Report::LockCycle(cycle) => {
                let steps = cycle.steps.iter();
                let steps =
                    steps.map(|step| (step.thread, step.held, &step.held_at, &step.wanted_at));
                hash(steps.collect::<Vec<_>>())
            }
            raw::Report::Lapse(lapse) => hash((lapse.kind, &lapse.stack)),
            raw::Report::LockMisuse(misuse) => hash((
                misuse.kind,
                misuse.thread,
                misuse.lock.address,
                &misuse.stack,
            )),
        }
    }

    fn judge(&mut self, report: &raw::Report) -> Verdict {
        let mut finding = self.resolver.resolve(report);
        if matches!(&finding.problem, crate::Problem::Lapse(lapse) if lapse.is_owned_in_rust()) {
            return Verdict::Dropped;
        }
        let key = finding.key();
        let entry = builtin::entry_for(&finding).filter(|_| self.options.builtin_suppressions);
        if let Some(entry) = entry {
            if self.is_new((entry, &key)) {
                let entry = entry.to_owned();
                self.tell(Event::KeptOut { entry, key });
            }
            return Verdict::Dropped;
        }
        if let Some(rule) = self.suppressions.rule_for(&finding).map(str::to_owned) {
            if self.is_new((&rule, &key)) {
                let pid = finding.pid;
                self.tell(Event::Suppressed { rule, key, pid });
            }
            return Verdict::Dropped;
        }
        if suppress::is_for_allocator(&finding) {
            return Verdict::Dropped;
        }
        if self.options.ignore_noninstrumented_modules
            && suppress::is_for_uninstrumented_module(&finding)
        {
            return Verdict::Dropped;
        }
        if self.suppressions.knows(&mut finding) {
            if self.is_new(("known", finding.fingerprint(), finding.site_hashes())) {
                self.tell(Event::Known(Box::new(finding)));
            }
            return Verdict::Dropped;
        }
        let verdict = match self.is_new(&key) {
            true => Verdict::New,
            false => Verdict::Repeated,
        };
        self.resolver.name_tests(&mut finding);
        let tests: Vec<_> = finding.tests.iter().map(|t| (&t.name, t.certain)).collect();
        if self.is_new((key, tests)) {
            crate::source::add_excerpts(&mut finding);
            // No stack shows a library that has ordered the accesses, so all that may have are named.
            if let crate::Problem::Race(race) = &mut finding.problem {
                race.unseen = self.resolver.unseen(&(self.models)());
            }
            self.blame(&finding);
            self.tell(Event::Finding(Box::new(finding)));
        }
        verdict
    }

    fn is_new(&mut self, identity: impl Hash) -> bool {
        self.run().told.insert(hash(identity))
    }

    /// With a `log_path` the process writes its own log, and the command only counts.
    fn tell(&mut self, mut event: Event) {
        let settings = output_settings(&self.options);
        if !settings.is_empty() && self.is_new(&settings) {
            self.send(&Event::Options(settings));
        }
        let log = output::name(&self.options.log_path);
        if log.is_none() && self.send(&event) {
            return;
        }
        if let Some(text) = self.run().printed.add(event.clone()) {
            output::print(&self.options.log_path, &text);
        }
        if log.is_some() {
            if let Event::Finding(finding) = &mut event {
                finding.log = log;
            }
            self.send(&event);
        }
    }

    /// Returns whether a findings file took the event.
    fn send(&self, event: &Event) -> bool {
        let file = self.findings_file.as_deref();
        file.is_some_and(|file| output::append(file, event).is_ok())
    }

    fn run(&mut self) -> &mut Run {
        let pid = std::process::id();
        self.run.take_if(|run| run.pid != pid);
        self.run.get_or_insert_with(|| Run {
            pid,
            verdicts: BTreeMap::new(),
            told: BTreeSet::new(),
            blamed: BTreeMap::new(),
            printed: Collector::new(&self.options),
        })
    }
}

/// The options that the command needs, where they are not the defaults.
fn output_settings(options: &Options) -> Vec<(String, String)> {
    let describe = |options: &Options| {
        let format = match options.format {
            Format::Racewatch => "racewatch",
            Format::Tsan => "tsan",
        };
        [
            ("exitcode", options.exitcode.to_string()),
            ("format", format.to_owned()),
            ("full_stacks", options.full_stacks.to_string()),
            ("print_summary", options.print_summary.to_string()),
            ("print_suppressions", options.print_suppressions.to_string()),
            (
                "second_deadlock_stack",
                options.second_deadlock_stack.to_string(),
            ),
            ("strip_path_prefix", options.strip_path_prefix.clone()),
        ]
    };
    let defaults = describe(&Options::default());
    let changed = describe(options)
        .into_iter()
        .filter(|s| !defaults.contains(s));
    changed
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
