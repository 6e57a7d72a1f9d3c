//! One thing that a thread of a schedule does, and the words for it.

use std::fmt;

use racewatch_events::{Cause, TaskName, ThreadNumber};
use serde::{Deserialize, Serialize};

use super::Stop;
use super::task::{TaskDeed, is_of_executor, is_routine};
use crate::frame::{Frame, Location, Stack};
use crate::name;

/// How the paths of std's and libstdc++'s atomics and atomic types begin.
const ATOMICS: [&str; 3] = ["core::sync::atomic::", "std::atomic", "std::__atomic"];
/// These only lead to the `drop` that has something to say.
const DROP_GLUE: [&str; 2] = ["ptr::drop_in_place", "mem::drop"];
/// What a wait on a futex is for, by a part of the name of a function that leads to it. The first
/// that fits counts.
const FUTEXES: [(&str, &str); 10] = [
    ("::Barrier::", "at a barrier"),
    ("mpmc::", "on a channel"),
    ("crossbeam_channel::", "on a channel"),
    ("Condvar", "on a condition variable"),
    ("Mutex", "for a Mutex"),
    ("RwLock", "for a RwLock"),
    ("Once", "for an initialisation"),
    ("cxa_guard", "for an initialisation"),
    ("scoped::scope", "for the threads of a scope"),
    ("park", "to be unparked"),
];

/// The value of an atomic, as text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value(String);

impl Value {
    /// Shows a small negative number as one, and a large number as an address.
    pub fn new(bits: u128, size: usize) -> Self {
        let unused = 128 - 8 * size;
        Self(match (bits << unused) as i128 >> unused {
            signed @ -1024..0 if size > 1 => signed.to_string(),
            _ if bits < 1 << 24 => bits.to_string(),
            _ => format!("{bits:#x}"),
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a thread does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Deed {
    Spawns(ThreadNumber),
    Ends,
    /// Before its next step, although it could go on.
    SwitchedOut(ThreadNumber),
    Takes(Cause),
    Gives(Cause),
    /// It signals a condition variable, and wakes so many threads.
    Signals(usize),
    /// With the thread that it joins, or that holds the lock.
    Waits(Cause, Option<ThreadNumber>),
    WakesSpuriously,
    /// `early` if other threads could still run.
    TimesOut {
        cause: Cause,
        early: bool,
    },
    Atomic {
        read: Option<Value>,
        written: Option<Value>,
        /// The event whose store it reads or follows.
        source: Option<u64>,
        /// The latest store, if that is another.
        missed: Option<(Value, Option<u64>)>,
        spurious: bool,
    },
    Races(ThreadNumber),
    /// Of this signal.
    Crashes(i32),
    Task(TaskDeed),
}

impl Deed {
    /// Whether a story must not leave it out.
    pub fn is_notable(&self) -> bool {
        matches!(
            self,
            Self::SwitchedOut(_) | Self::Races(_) | Self::Crashes(_)
        ) || self.is_stale()
            || self.is_rare()
            || matches!(self, Self::Task(deed) if deed.is_chosen())
    }

    /// Whether it is told even if an executor does it for itself.
    pub fn matters_between_polls(&self) -> bool {
        matches!(
            self,
            Self::Task(_) | Self::Races(_) | Self::Crashes(_) | Self::TimesOut { early: true, .. }
        )
    }

    pub(super) fn is_stale(&self) -> bool {
        matches!(self, Self::Atomic { missed, .. } if missed.is_some())
    }

    pub(super) fn is_rare(&self) -> bool {
        matches!(
            self,
            Self::WakesSpuriously
                | Self::TimesOut { early: true, .. }
                | Self::Atomic { spurious: true, .. }
        )
    }
}

/// A deed, with who does it and where.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// From 0.
    pub(super) number: u64,
    pub(super) thread: ThreadNumber,
    pub(super) task: Option<TaskName>,
    /// Whether it is an executor's own business.
    pub(super) is_internal: bool,
    pub(super) deed: Deed,
    /// The user's innermost line, or else the innermost outside std.
    pub(super) frame: Option<Frame>,
    /// The library's function that the line calls, unless that is the operation itself.
    pub(super) callee: Option<String>,
    /// For a wait on a futex, what its stack says that it is for.
    futex: Option<String>,
    /// Only a crash keeps it.
    stack: Option<Stack>,
}

pub(super) fn who(thread: ThreadNumber) -> String {
    match thread {
        0 => "the main thread".to_owned(),
        _ => format!("thread {thread}"),
    }
}

impl Event {
    pub(crate) fn new(
        number: u64,
        (thread, task): (ThreadNumber, Option<TaskName>),
        deed: Deed,
        stack: Stack,
    ) -> Self {
        let task = task.or(stack.task.as_ref().map(|task| task.name));
        let task = task.filter(|task| !matches!(task, TaskName::OfThread(_)));
        let is_executors = stack.own().is_none() && stack.frames.iter().any(is_of_executor);
        let index = (stack.own_index().or(stack.site_index())).filter(|_| !is_executors);
        let inner = &stack.frames[..index.unwrap_or(stack.frames.len())];
        let is_atomic = |frame: &&Frame| ATOMICS.iter().any(|path| frame.name().contains(path));
        let is_glue = |frame: &&Frame| DROP_GLUE.iter().any(|path| frame.name().contains(path));
        let callee = inner
            .iter()
            .rfind(|frame| !is_glue(frame))
            .filter(|frame| !is_atomic(frame));
        let fits = |(part, _): &&(&str, &str)| {
            let mut frames = inner
                .iter()
                .filter(|frame| !frame.name().contains("FnOnce"));
            frames.any(|frame| frame.name().contains(part))
        };
        let calls_executor = match task {
            Some(_) => {
                let is_plain = matches!(deed, Deed::Atomic { .. }) && !deed.is_notable();
                is_plain && callee.is_some_and(is_routine)
            }
            None => inner.last().is_some_and(is_of_executor) || callee.is_some_and(is_of_executor),
        };
        // A task that has not begun is where it was spawned.
        let unborn = stack.task.as_ref().filter(|_| stack.frames.is_empty());
        let frame = index.map(|index| &stack.frames[index]);
        let frame = frame.or_else(|| unborn?.spawned.own()).cloned();
        Self {
            number,
            thread,
            task,
            is_internal: (is_executors || calls_executor) && !deed.matters_between_polls(),
            frame,
            callee: callee.map(|frame| brief_name(frame.name())),
            futex: FUTEXES
                .iter()
                .find(fits)
                .map(|(_, words)| (*words).to_owned()),
            stack: matches!(deed, Deed::Crashes(_)).then_some(stack),
            deed,
        }
    }

    /// Its place in the source, which several instructions may share.
    pub(super) fn location(&self) -> Option<&Location> {
        self.frame.as_ref()?.location.as_ref()
    }

    /// The event as one line, for another process.
    pub fn to_line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The inverse of [`to_line`](Self::to_line).
    pub fn from_line(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }

    pub(crate) fn stop(&self, stack: Stack) -> Stop {
        let text = self.text(&|_| None);
        Stop {
            thread: self.thread,
            joins: matches!(self.deed, Deed::Waits(Cause::Join, _)) || text.ends_with("a scope"),
            text,
            stack,
        }
    }

    pub(super) fn crash(&self) -> Option<Stop> {
        Some(self.stop(self.stack.clone()?))
    }

    /// What the thread does. `step_of` gives the number under which the story shows an event.
    pub(super) fn text(&self, step_of: &dyn Fn(u64) -> Option<usize>) -> String {
        match &self.deed {
            Deed::Spawns(child) => format!("spawns thread {child}"),
            Deed::Ends => "ends".to_owned(),
            Deed::Task(deed) => deed.text(),
            Deed::SwitchedOut(to) => {
                let inside = self.callee.as_ref().map(|callee| format!(" in {callee}"));
                let place = inside.unwrap_or_else(|| " before this".to_owned());
                let place = self.frame.as_ref().map_or("", |_| &place);
                match self.task {
                    Some(_) => format!("is switched out{place}"),
                    None => format!("is switched out{place}, for {}", who(*to)),
                }
            }
            Deed::Takes(Cause::Semaphore) => "takes from a semaphore".to_owned(),
            Deed::Gives(Cause::Semaphore) => "posts a semaphore".to_owned(),
            Deed::Takes(cause) => format!("locks {}", lock_name(*cause)),
            Deed::Gives(cause) => format!("unlocks {}", lock_name(*cause)),
            Deed::Signals(0) => "signals a condition variable on which no thread waits".to_owned(),
            Deed::Signals(_) => "signals a condition variable".to_owned(),
            Deed::Waits(cause, other) => self.wait(*cause, *other),
            Deed::WakesSpuriously => "wakes spuriously from a wait".to_owned(),
            Deed::TimesOut { cause, early } => {
                let what = if *cause == Cause::Sleep {
                    "wakes up"
                } else {
                    "times out"
                };
                let when = if *early {
                    " while other threads can still run"
                } else {
                    ""
                };
                format!("{what}{when}")
            }
            Deed::Atomic { .. } => self.atomic(step_of),
            Deed::Races(other) => format!("races with {}", who(*other)),
            Deed::Crashes(libc::SIGABRT) => "aborts".to_owned(),
            Deed::Crashes(signal) => format!("crashes with signal {signal}"),
        }
    }

    fn wait(&self, cause: Cause, other: Option<ThreadNumber>) -> String {
        let holder = match other {
            Some(other) if other == self.thread && self.task.is_some() => {
                " that is held on its own thread".to_owned()
            }
            Some(other) if other == self.thread => " that it holds itself".to_owned(),
            Some(other) => format!(" that {} holds", who(other)),
            None => String::new(),
        };
        match cause {
            Cause::Mutex | Cause::SpinLock => format!("waits for {}{holder}", lock_name(cause)),
            Cause::RwLock => "waits for a read-write lock".to_owned(),
            Cause::Semaphore => "waits on a semaphore".to_owned(),
            Cause::Condition => "waits on a condition variable".to_owned(),
            Cause::Barrier => "waits at a barrier".to_owned(),
            Cause::Once => "waits for an initialisation".to_owned(),
            Cause::Join => format!(
                "waits for {} to end",
                other.map_or("a thread".to_owned(), who)
            ),
            Cause::Futex => match self.futex.as_deref().unwrap_or("on a futex") {
                words @ "for a Mutex" => format!("waits {words}{holder}"),
                words => format!("waits {words}"),
            },
            Cause::Sleep => "sleeps".to_owned(),
            Cause::Input => "waits for a descriptor".to_owned(),
            Cause::Running => "keeps running".to_owned(),
        }
    }

    fn atomic(&self, step_of: &dyn Fn(u64) -> Option<usize>) -> String {
        let Deed::Atomic {
            read,
            written,
            source,
            missed,
            spurious,
        } = &self.deed
        else {
            return String::new();
        };
        let origin = |event: &Option<u64>| match event.map(step_of) {
            Some(Some(step)) => format!("from step {step}"),
            Some(None) => "from an earlier step".to_owned(),
            None => "the first value".to_owned(),
        };
        let mut text = match (read, written) {
            (Some(old), None) if *spurious => format!("fails spuriously to exchange {old}"),
            (Some(old), None) => format!("loads {old}"),
            (Some(old), Some(new)) => format!("changes {old} to {new}"),
            (None, Some(new)) => format!("stores {new}"),
            (None, None) => String::new(),
        };
        match (missed, &self.callee) {
            (None, Some(callee)) if !spurious => return format!("calls {callee}"),
            (_, Some(callee)) => text += &format!(" in {callee}"),
            _ => {}
        }
        match missed {
            Some((latest, event)) if read.is_some() => format!(
                "{text}, which is stale: that is {}, and the latest is {latest} {}",
                origin(source),
                origin(event)
            ),
            Some((latest, event)) => {
                format!(
                    "{text}, which takes effect before the {latest} {}",
                    origin(event)
                )
            }
            None => text,
        }
    }
}

fn lock_name(cause: Cause) -> &'static str {
    match cause {
        Cause::SpinLock => "a spin lock",
        Cause::RwLock => "a read-write lock",
        _ => "a mutex",
    }
}

/// Such as `Mutex::lock`.
fn brief_name(function: &str) -> String {
    let mut path = name::segments(function);
    path.retain(|part| !name::is_anonymous(part));
    path[path.len().saturating_sub(2)..].join("::")
}
