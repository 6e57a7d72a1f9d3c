//! The JSON report of a run. docs/ci.md describes it.
//!
//! Users store these. Within a version, fields and values may be added, and none may change.

use racewatch_events::{AccessKind, ThreadNumber};
use serde::{Deserialize, Serialize};

use crate::finding::{self, Finding};
use crate::frame::{self, Origin};
use crate::text::Renderer;
use crate::{ordering, search};

/// The version of the format.
pub const VERSION: u32 = 1;

/// All that the processes of a run have found.
#[derive(Clone, Debug, Serialize)]
pub struct Document {
    /// [`VERSION`].
    pub version: u32,
    /// The version of racewatch.
    pub racewatch: &'static str,
    /// The exit status of the run.
    pub status: i32,
    /// Each once, in the order of their reports.
    pub findings: Vec<Entry>,
    /// What the baseline kept out.
    pub known: Vec<Known>,
    /// What suppressions and the built-in list kept out.
    pub suppressed: Vec<Suppressed>,
    /// Settings that were not honoured, and limits that cost precision.
    pub warnings: Vec<String>,
}

/// A finding that a baseline holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Known {
    /// Its fingerprint.
    pub fingerprint: String,
    /// Its headline, for people.
    #[serde(default)]
    pub title: String,
    /// See [`Finding::site_hashes`]. An entry may lack them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<String>,
}

/// A rule that has kept findings out.
#[derive(Clone, Debug, Serialize)]
pub struct Suppressed {
    /// A line of a suppression file, or an entry of the built-in list.
    pub rule: String,
    /// How many distinct findings.
    pub count: usize,
}

/// One finding.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// See [`Finding::fingerprint`].
    pub fingerprint: String,
    /// See [`Finding::site_hashes`].
    pub sites: Vec<String>,
    /// Such as `data-race`.
    pub kind: &'static str,
    /// The headline.
    pub title: String,
    /// See [`Finding::suppression`].
    pub suppression: Option<String>,
    /// The programs in which it was found.
    pub programs: Vec<String>,
    /// The tests in which it was found.
    pub tests: Vec<Test>,
    /// The accesses or lock operations that make it up.
    pub operations: Vec<Operation>,
    /// What a race is on.
    pub memory: Option<Memory>,
    /// Sentences that say why a race's accesses are unordered, or with which orderings its schedule passes.
    pub why: Vec<String>,
    /// The changes to the source that mend it together.
    pub edits: Vec<Edit>,
    /// For a race: the code of its process that is neither instrumented nor modelled.
    pub unseen: Vec<String>,
    /// The threads that it names.
    pub threads: Vec<Thread>,
    /// The schedule in which a search has found it.
    pub schedule: Option<Schedule>,
    /// The report as text.
    pub text: String,
}

/// A word of the source to replace.
#[derive(Clone, Debug, Serialize)]
pub struct Edit {
    /// Where it begins.
    pub frame: Frame,
    /// The word.
    pub old: String,
    /// What takes its place.
    pub new: String,
}

/// A schedule that a search has run.
#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    /// What `--replay` takes.
    pub token: String,
    /// The command that replays it.
    pub command: Option<String>,
    /// In their order.
    pub steps: Vec<Step>,
}

/// One thing that a thread of a schedule does.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// From 1. Steps that tell little are left out, with their numbers.
    pub number: usize,
    /// Who takes it.
    pub thread: ThreadNumber,
    /// The async task that it takes it for, such as "task 2".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// What that thread does.
    pub description: String,
    /// Where.
    pub frame: Option<Frame>,
    /// Whether it is a switch, a stale read, a rare choice or the failure.
    pub notable: bool,
}

/// A test with a finding.
#[derive(Clone, Debug, Serialize)]
pub struct Test {
    /// Its program.
    pub program: String,
    /// Its name.
    pub name: String,
    /// False if it is only known to have started a thread pool that other tests may share.
    pub certain: bool,
}

/// An access, or an operation on a lock.
#[derive(Clone, Debug, Serialize)]
pub struct Operation {
    /// Such as "earlier write of 8 bytes by thread 2".
    pub description: String,
    /// Who made it.
    pub thread: ThreadNumber,
    /// The async task that it was made for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
    /// What an access did.
    pub access: Option<&'static str>,
    /// How many bytes it touched.
    pub size: Option<usize>,
    /// Where.
    pub stack: Stack,
}

/// An async task.
#[derive(Clone, Debug, Serialize)]
pub struct Task {
    /// Such as "task 2".
    pub name: String,
    /// Where it was spawned.
    pub stack: Stack,
}

/// What lies at the address of a race.
#[derive(Clone, Debug, Serialize)]
pub struct Memory {
    /// `global`, `heap`, `stack`, `thread-local` or `unknown`.
    pub kind: &'static str,
    /// A sentence that says it.
    pub description: String,
    /// The name of a global.
    pub name: Option<String>,
    /// Where a heap block was allocated.
    pub stack: Option<Stack>,
}

/// A thread.
#[derive(Clone, Debug, Serialize)]
pub struct Thread {
    /// The main thread's is 0.
    pub number: ThreadNumber,
    /// The name that the program gave it.
    pub name: Option<String>,
    /// Whether it had ended.
    pub finished: bool,
    /// Who spawned it.
    pub parent: Option<ThreadNumber>,
    /// Where.
    pub stack: Option<Stack>,
}

/// A call stack.
#[derive(Clone, Debug, Serialize)]
pub struct Stack {
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// The index of the frame to show: the user's innermost, or else the innermost outside std.
    pub focus: Option<usize>,
    /// Outer frames are missing.
    pub cut: bool,
}

/// One function of a stack.
#[derive(Clone, Debug, Serialize)]
pub struct Frame {
    /// The demangled name.
    pub function: Option<String>,
    /// The place as a report spells it.
    pub place: String,
    /// The path in the debug data.
    pub file: Option<String>,
    /// From 1.
    pub line: Option<u32>,
    /// In bytes, from 1.
    pub column: Option<u32>,
    /// The line's text, for the frames that a report dwells on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// `user`, `dependency` or `std`.
    pub origin: &'static str,
    /// Whether it was inlined into the next frame.
    pub inlined: bool,
}

impl Stack {
    /// The frame to show.
    pub fn focused(&self) -> Option<&Frame> {
        self.frames.get(self.focus?)
    }

    fn new(stack: &frame::Stack, renderer: &Renderer) -> Self {
        let frames = stack.frames.iter();
        Self {
            frames: frames.map(|frame| Frame::new(frame, renderer)).collect(),
            focus: stack.own_index().or(stack.site_index()),
            cut: stack.cut,
        }
    }
}

impl Frame {
    fn new(frame: &frame::Frame, renderer: &Renderer) -> Self {
        // The program that rustdoc has made of a doctest is gone by the time that this is read.
        let location = frame.location.as_ref().filter(|_| !frame.generated);
        Self {
            function: frame.function.clone(),
            place: renderer.place_of(frame),
            file: location.map(|location| location.file.clone()),
            line: location.and_then(|location| location.line),
            column: location.and_then(|location| location.column),
            source: frame.source(),
            origin: match frame.origin {
                Origin::User => "user",
                Origin::Dependency { .. } => "dependency",
                Origin::Std => "std",
            },
            inlined: frame.inlined,
        }
    }
}

impl Schedule {
    fn new(schedule: &search::Schedule, renderer: &Renderer) -> Self {
        let step = |step: &search::Step| Step {
            number: step.number,
            thread: step.thread,
            task: step.task.map(|task| task.to_string()),
            description: step.text.clone(),
            frame: step.frame.as_ref().map(|frame| Frame::new(frame, renderer)),
            notable: step.notable,
        };
        Self {
            token: schedule.token.clone(),
            command: schedule.command.clone(),
            steps: schedule.steps.iter().map(step).collect(),
        }
    }
}

impl Entry {
    /// The entry, as yet without programs and tests.
    pub(crate) fn new(finding: &Finding, renderer: &Renderer) -> Self {
        let stack = |stack: &_| Stack::new(stack, renderer);
        let (text, captions) = renderer.captioned_report(finding);
        let mut captions = captions.into_iter();
        let mut accesses = finding.race().into_iter().flat_map(|race| race.accesses());
        let operation = |(thread, at): (_, &frame::Stack)| {
            let access = accesses.next();
            Operation {
                description: captions
                    .next()
                    .unwrap_or_else(|| format!("thread {thread}")),
                thread,
                task: at.task.as_ref().map(|task| Task {
                    name: task.name.to_string(),
                    stack: stack(&task.spawned),
                }),
                access: access.map(|access| access_name(access.kind)),
                size: access.and_then(|access| access.size),
                stack: stack(at),
            }
        };
        let memory = |race: &finding::Race| {
            let (kind, name, stack) = match &race.memory {
                finding::Memory::Global { name, .. } => ("global", Some(name.clone()), None),
                finding::Memory::Module { .. } => ("global", None, None),
                finding::Memory::Heap { stack, .. } => {
                    ("heap", None, Some(Stack::new(stack, renderer)))
                }
                finding::Memory::Stack(_) => ("stack", None, None),
                finding::Memory::ThreadLocal(_) => ("thread-local", None, None),
                finding::Memory::Object { object, .. } => {
                    let opening = race.memory.origin().map(|it| Stack::new(it, renderer));
                    ("unknown", Some(object.to_string()), opening)
                }
                finding::Memory::Unknown => ("unknown", None, None),
            };
            Memory {
                kind,
                description: renderer.memory_sentence(finding, race),
                name,
                stack,
            }
        };
        let threads = finding.threads.iter();
        let threads = threads.filter(|thread| finding.involves(thread.number));
        let threads = threads.map(|thread| Thread {
            number: thread.number,
            name: thread.name.clone(),
            finished: thread.finished,
            parent: thread.spawned.as_ref().map(|(parent, _)| *parent),
            stack: thread.spawned.as_ref().map(|(_, at)| stack(at)),
        });
        let why = (finding.race().into_iter()).flat_map(|race| renderer.why(finding, race));
        let edit = |edit: &ordering::Edit| {
            Some(Edit {
                frame: Frame::new(&edit.frame, renderer),
                old: edit.frame.excerpt.as_ref()?.marked.clone(),
                new: edit.new.clone(),
            })
        };
        Self {
            fingerprint: finding.fingerprint(),
            sites: finding.site_hashes(),
            kind: finding.kind().name(),
            title: renderer.headline(finding),
            suppression: finding.suppression(),
            programs: Vec::new(),
            tests: Vec::new(),
            operations: finding.operations().into_iter().map(operation).collect(),
            memory: finding.race().map(memory),
            why: why.chain(renderer.proof(finding.remedies())).collect(),
            edits: finding.edits().into_iter().filter_map(edit).collect(),
            unseen: finding.race().map_or(Vec::new(), |it| it.unseen.clone()),
            threads: threads.collect(),
            schedule: finding
                .schedule
                .as_ref()
                .map(|it| Schedule::new(it, renderer)),
            text: text.trim().to_owned(),
        }
    }

    /// The one place to point at: the first in the user's own code, or else the first.
    pub fn focused(&self) -> Option<&Frame> {
        let frames = self.operations.iter().filter_map(|o| o.stack.focused());
        frames.min_by_key(|frame| (frame.file.is_none(), frame.origin != "user"))
    }
}

fn access_name(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Read | AccessKind::VptrRead | AccessKind::ExternalRead => "read",
        AccessKind::Write | AccessKind::VptrWrite | AccessKind::ExternalWrite => "write",
        AccessKind::AtomicRead => "atomic-read",
        AccessKind::AtomicWrite => "atomic-write",
        AccessKind::Allocate => "allocation",
        AccessKind::Free => "free",
    }
}
