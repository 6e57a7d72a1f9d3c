//! Runs a program under one schedule.

use super::hang::{Patience, Stop};
use super::snapshot::Source;
use super::tally::Once;
use crate::signals::Signals;
use anyhow::{Context, Result};
use racewatch_abi::EXIT_FINDING;
use racewatch_abi::harness::REPLAY_VARIABLE;
use racewatch_abi::options::{FINDINGS_VARIABLE, Options};
use racewatch_report::Collector;
use racewatch_report::search::Event;
use racewatch_sched::driver::{self, Status};
use racewatch_sched::journal::{self, Job, Note};
use racewatch_sched::{HoldUp, Trace};
use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use tempfile::TempDir;

const INPUT: &str = "/proc/self/fd/0";
/// Most copies of a snapshot end within this time, and so need no thread to watch them.
const UNWATCHED: Duration = Duration::from_millis(20);

/// How a run has ended. Simplification keeps it the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// The detector has reported something.
    Finding,
    Deadlock,
    NoProgress,
    /// It has made no progress for long, while something outside might have helped it on.
    Hang,
    Failed(ExitStatus),
    /// The time limit has ended it.
    Killed,
}

/// Why a search does not go on after a run that it has scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Once(Once),
    /// It has succeeded, where the first run did not.
    Contrary,
    /// A script has started more than the one program that followed the schedule.
    SeveralPrograms,
}

/// What came of one run.
pub struct Ran {
    pub verdict: Verdict,
    pub status: ExitStatus,
    pub trace: Trace,
    pub events: Vec<Event>,
    pub is_story_cut: bool,
    /// The lines of its findings file.
    pub findings: String,
    /// What it has printed to standard output and error, if it has not passed or searches itself.
    pub output: [Vec<u8>; 2],
    /// Whether a process has followed the schedule.
    pub joined: bool,
    /// Whether another has come after it.
    pub has_company: bool,
    pub reads_input: bool,
    pub has_tasks_in_order: bool,
    /// The last stage, and how much of its standard output came before that.
    pub hold_up: (HoldUp, u64),
    pub time: Duration,
    pub end: Option<End>,
    pub unscheduled: bool,
    pub searches_itself: bool,
    /// Whether all of its own searches that have passed have covered their schedules, if any has passed.
    pub covers: Option<bool>,
    /// Whether the runtime has failed.
    pub broken: bool,
}

impl Ran {
    pub fn has_failed(&self) -> bool {
        !matches!(self.verdict, Verdict::Passed | Verdict::Killed)
    }

    /// The exit status for a run that has failed. Its options may say that reports fail nothing.
    pub fn failure_code(&self) -> i32 {
        match self.verdict {
            Verdict::Finding if self.status.success() => 0,
            _ => EXIT_FINDING,
        }
    }

    /// Whether no other run is worth making.
    pub fn is_final(&self) -> bool {
        // The time may run out while the process starts, or begins its own search.
        let is_not_ours = (!self.joined || self.searches_itself) && self.verdict != Verdict::Killed;
        is_not_ours || self.broken || self.end.is_some()
    }

    pub fn show_output(&self) -> io::Result<()> {
        io::stdout().write_all(&self.output[0])?;
        io::stdout().flush()?;
        io::stderr().write_all(&self.output[1])
    }
}

impl driver::Ran for Ran {
    fn trace(&self) -> &Trace {
        &self.trace
    }

    fn status(&self) -> Status {
        match self.verdict {
            _ if self.is_final() => Status::Final,
            Verdict::Passed => Status::Passed,
            Verdict::Killed => Status::Unfinished,
            _ => Status::Failed,
        }
    }

    fn fails_like(&self, first: &Self) -> bool {
        self.verdict == first.verdict
    }
}

/// The files of one run at a time.
pub struct Runner {
    source: Mutex<Source>,
    directory: TempDir,
    journal: File,
    /// For standard output and error. On a disk, emptying them can take longer than a run.
    outputs: [File; 2],
}

impl Runner {
    pub fn new(parent: &Path) -> Result<Self> {
        let directory = TempDir::new_in(parent)?;
        let journal = File::create_new(directory.path().join(journal::FILE))?;
        journal.set_len(journal::SIZE)?;
        Ok(Self {
            source: Mutex::new(Source::new()),
            directory,
            journal,
            outputs: [file_in_memory(c"stdout")?, file_in_memory(c"stderr")?],
        })
    }

    /// Runs `command` with its output held back.
    pub fn run(&self, command: Command, job: &Job, patience: Patience) -> Result<Ran> {
        let ran = self.start(&mut self.hold(command)?, job, patience, wait)?;
        self.with_output(ran)
    }

    /// The same from a snapshot, if the program allows one. The command must be the same each time.
    pub fn run_copy(
        &self,
        command: impl Fn() -> Command,
        job: &Job,
        patience: Patience,
    ) -> Result<Ran> {
        let mut source = self.source.lock().expect("a panic ends the command");
        source.provide(job, self.directory.path(), || {
            let mut command = self.hold(command())?;
            self.reset(job)?;
            self.name_files(&mut command);
            Ok(command)
        })?;
        self.reset(job)?;
        self.outputs.iter().try_for_each(|file| file.set_len(0))?;
        let started = Instant::now();
        let Some(copy) = source.begin() else {
            return self.run(command(), job, patience);
        };
        let end = match copy.ends_within(UNWATCHED)? {
            Some(status) => (status, None),
            None => self.guard(copy.id(), patience, || copy.wait())?,
        };
        self.with_output(self.conclude(end, started)?)
    }

    fn hold(&self, mut command: Command) -> Result<Command> {
        command.stdout(File::create(path_of(&self.outputs[0]))?);
        command.stderr(File::create(path_of(&self.outputs[1]))?);
        // Each run reads an input file from its start. A pipe or a terminal cannot be read again.
        let is_file = fs::metadata(INPUT).is_ok_and(|input| input.is_file());
        let input = is_file.then(|| File::open(INPUT)).transpose()?;
        command.stdin(input.map_or_else(Stdio::null, Stdio::from));
        command.env_remove(REPLAY_VARIABLE);
        Ok(command)
    }

    fn with_output(&self, mut ran: Ran) -> Result<Ran> {
        if ran.has_failed() || ran.is_final() {
            let [output, errors] = self.outputs.each_ref().map(|it| fs::read(path_of(it)));
            ran.output = [output?, errors?];
        }
        Ok(ran)
    }

    /// Runs `command` with our own input and output.
    pub fn follow(&self, command: &mut Command, job: &Job, patience: Patience) -> Result<Ran> {
        self.start(command, job, patience, wait)
    }

    /// The same in the place of a program that another has started: it also gets the signals that
    /// would end us. We must have one thread.
    pub fn attend(&self, command: &mut Command, job: &Job, patience: Patience) -> Result<Ran> {
        let (signals, mut is_signalled) = (Signals::block(), false);
        signals.prepare(command);
        let ran = self.start(command, job, patience, |mut child| {
            loop {
                if let Some(status) = child.try_wait()? {
                    return Ok(status);
                } else if let Some(interrupt) = signals.wait(Duration::from_millis(500)) {
                    is_signalled = true;
                    interrupt.pass_on(&child);
                }
            }
        });
        signals.unblock();
        let end = is_signalled.then_some(End::Once(Once::Signalled));
        Ok(Ran { end, ..ran? })
    }

    fn start(
        &self,
        command: &mut Command,
        job: &Job,
        patience: Patience,
        wait: impl FnOnce(Child) -> io::Result<ExitStatus>,
    ) -> Result<Ran> {
        self.reset(job)?;
        let child = self.name_files(command).spawn();
        let program = Path::new(command.get_program()).display();
        let child = child.with_context(|| format!("cannot run `{program}`"))?;
        let started = Instant::now();
        self.conclude(self.guard(child.id(), patience, || wait(child))?, started)
    }

    fn findings(&self) -> PathBuf {
        self.directory.path().join("findings")
    }

    /// Makes the files ready for a run.
    fn reset(&self, job: &Job) -> io::Result<()> {
        File::create(self.findings())?;
        self.journal.write_all_at(&journal::begin(job), 0)
    }

    fn name_files<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env(journal::VARIABLE, self.directory.path().join(journal::FILE));
        command.env(FINDINGS_VARIABLE, self.findings())
    }

    /// Gives the status of the process, and why we have killed it, if we have.
    fn guard(
        &self,
        process: u32,
        patience: Patience,
        wait: impl FnOnce() -> io::Result<ExitStatus>,
    ) -> io::Result<(ExitStatus, Option<Stop>)> {
        let watched = (process, &self.journal);
        let (status, stop) = patience.guard(watched, |stop| self.is_spared(stop), wait);
        let status = status?;
        Ok((
            status,
            stop.filter(|_| status.signal() == Some(libc::SIGKILL)),
        ))
    }

    fn conclude(
        &self,
        (status, stop): (ExitStatus, Option<Stop>),
        started: Instant,
    ) -> Result<Ran> {
        let findings = String::from_utf8_lossy(&fs::read(self.findings())?).into_owned();
        let mut collector = Collector::new(&Options::default());
        // The command reads the same lines, and complains of a damaged one.
        findings
            .lines()
            .for_each(|line| drop(collector.add_line(line)));
        let mut ran = Ran {
            verdict: match collector.findings() {
                1.. => Verdict::Finding,
                0 if stop == Some(Stop::Deadline) => Verdict::Killed,
                0 if stop == Some(Stop::Hang) => Verdict::Hang,
                0 if status.success() => Verdict::Passed,
                0 => Verdict::Failed(status),
            },
            status,
            trace: Trace::default(),
            events: Vec::new(),
            is_story_cut: false,
            findings,
            output: Default::default(),
            joined: false,
            has_company: false,
            reads_input: false,
            has_tasks_in_order: false,
            hold_up: (HoldUp::None, 0),
            time: started.elapsed(),
            end: None,
            unscheduled: false,
            searches_itself: false,
            covers: None,
            broken: collector.has_failure(),
        };
        self.read_journal(&mut ran)?;
        Ok(ran)
    }

    /// The notes, the number of steps, and whether a second process has come.
    fn notes(&self) -> Result<(Vec<Note>, u64, bool)> {
        const DAMAGED: &str = "the program has overwritten the record of its schedule";
        let mut header = [0; journal::HEADER];
        self.journal.read_exact_at(&mut header, 0)?;
        let (length, steps, has_company) = journal::header(&header);
        let mut bytes = vec![0; length.min(journal::SIZE as usize)];
        self.journal.read_exact_at(&mut bytes, 0)?;
        Ok((
            journal::read(&bytes).context(DAMAGED)?.1,
            steps,
            has_company,
        ))
    }

    fn read_journal(&self, ran: &mut Ran) -> Result<()> {
        let notes;
        (notes, ran.trace.steps, ran.has_company) = self.notes()?;
        for note in notes {
            match note {
                Note::Joined => ran.joined = true,
                Note::Chose(entry) => ran.trace.add(entry),
                Note::Told(line) => ran.events.extend(Event::from_line(&line)),
                Note::StoryCut => ran.is_story_cut = true,
                Note::Deadlock => ran.verdict = Verdict::Deadlock,
                Note::NoProgress => ran.verdict = Verdict::NoProgress,
                Note::ReadsInput => ran.reads_input = true,
                Note::TasksInOrder => ran.has_tasks_in_order = true,
                Note::HoldUp(stage, output) => ran.hold_up = (stage, output),
                Note::Unscheduled => ran.unscheduled = true,
                Note::SearchesItself => ran.searches_itself = true,
                Note::Covers => _ = ran.covers.get_or_insert(true),
                Note::FallsShort => ran.covers = Some(false),
            }
        }
        Ok(())
    }

    /// A search of its own heeds the time limit, and may have a failure to tell. A person may take any
    /// time to type. A record that cannot be read is still being written, and so is of neither.
    fn is_spared(&self, stop: Stop) -> bool {
        let (notes, ..) = self.notes().unwrap_or_default();
        notes.iter().any(|note| match note {
            Note::SearchesItself => true,
            Note::ReadsInput => stop == Stop::Hang && io::stdin().is_terminal(),
            _ => false,
        })
    }
}

fn file_in_memory(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: it is new.
        number => Ok(unsafe { File::from_raw_fd(number) }),
    }
}

/// By this a file is opened anew, at its start.
fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn wait(mut child: Child) -> io::Result<ExitStatus> {
    child.wait()
}

/// Whether a later run can have the input that one with our own has had.
pub fn is_input_repeatable() -> bool {
    let is_stream = |kind: fs::FileType| kind.is_fifo() || kind.is_socket();
    !io::stdin().is_terminal() && !fs::metadata(INPUT).is_ok_and(|it| is_stream(it.file_type()))
}
