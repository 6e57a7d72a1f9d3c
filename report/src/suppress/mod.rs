//! Suppressions, in ThreadSanitizer's format: the findings that a user does not want to see.

mod baseline;
mod file;
mod known;
mod names;
mod pattern;
mod screen;
mod suggest;

use racewatch_events::LapseKind;

use crate::finding::{Finding, Memory, Problem};
use crate::frame::{Frame, Stack};
pub use baseline::Baseline;
pub use file::SuppressionError;
use known::KnownFindings;
use pattern::Pattern;

/// The suppressions of a process.
#[derive(Clone, Debug, Default)]
pub struct Suppressions {
    rules: Vec<Rule>,
    known: KnownFindings,
}

#[derive(Clone, Debug)]
struct Rule {
    /// `type:pattern`.
    text: String,
    scope: Scope,
    pattern: Pattern,
}

/// What a rule applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scope {
    Race,
    RaceTop,
    Mutex,
    Deadlock,
    CalledFromLib,
    Thread,
    Signal,
}

impl Scope {
    fn of(lapse: LapseKind) -> Self {
        match lapse {
            LapseKind::ThreadLeak | LapseKind::OpenRegion => Self::Thread,
            LapseKind::SignalUnsafe | LapseKind::SpoiltErrno => Self::Signal,
        }
    }
}

impl Suppressions {
    pub(crate) fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    fn names_of(&self, frame: &Frame) -> Vec<String> {
        let mut names = names::of(frame);
        // These take a look at the source.
        if self.rules.iter().any(|rule| rule.text.contains('@')) {
            names.extend(names::of_lambda(frame));
        }
        names
    }

    /// The first rule that keeps the finding out, as `type:pattern`.
    pub(crate) fn rule_for(&self, finding: &Finding) -> Option<&str> {
        if self.is_empty() {
            return None;
        }
        let stacks: Vec<_> = finding
            .operations()
            .into_iter()
            .map(|side| side.1)
            .collect();
        let frames = stacks.iter().flat_map(|stack| &stack.frames);
        let mut all: Vec<_> = frames.flat_map(|frame| self.names_of(frame)).collect();
        all.extend(globals(finding));
        let tops = stacks.iter().flat_map(|stack| top(stack));
        let tops: Vec<_> = tops.flat_map(|frame| self.names_of(frame)).collect();
        let callers = stacks.iter().filter_map(|stack| caller_of_libc(stack));
        let libraries: Vec<_> = callers.filter_map(|frame| frame.module.clone()).collect();

        let matches = |rule: &&Rule| {
            let names = match (rule.scope, &finding.problem) {
                (Scope::Race, Problem::Race(_))
                | (Scope::Mutex, Problem::LockMisuse(_))
                | (Scope::Deadlock, Problem::LockCycle(_)) => &all,
                (scope, Problem::Lapse(lapse)) if scope == Scope::of(lapse.kind) => &all,
                (Scope::RaceTop, Problem::Race(_)) => &tops,
                (Scope::CalledFromLib, _) => &libraries,
                _ => return false,
            };
            names.iter().any(|name| rule.pattern.matches(name))
        };
        self.rules.iter().find(matches).map(|rule| &*rule.text)
    }
}

/// The innermost frame, and with an annotation's the frame of the function that it describes.
fn top(stack: &Stack) -> impl Iterator<Item = &Frame> {
    let is_annotation = |frame: &Frame| {
        frame.interceptor
            && ["__tsan_", "Annotate"]
                .iter()
                .any(|it| frame.name().starts_with(it))
    };
    let annotations = stack.frames.first().is_some_and(is_annotation);
    stack.frames.iter().take(1 + usize::from(annotations))
}

/// Whether libc made one of the finding's operations for a module that is not instrumented.
pub(crate) fn is_for_uninstrumented_module(finding: &Finding) -> bool {
    let mut stacks = finding.operations().into_iter().map(|side| side.1);
    stacks.any(|stack| caller_of_libc(stack).is_some_and(|frame| frame.uninstrumented))
}

/// The packages that stand in for `malloc`. Like it they are not instrumented: their atomics would
/// order all threads that allocate, and they read their own records without locks.
pub const ALLOCATORS: [&str; 3] = ["jemalloc-sys", "libmimalloc-sys", "tikv-jemalloc-sys"];

/// These libraries use libc on their own records alone, which they guard unseen. The blocks that they
/// hand to the program are accounted to their callers.
const SELF_CONTAINED: &[&str] = &[
    "libgomp",
    "libiomp5.so",
    "libjemalloc.so",
    "libomp.so",
    "libtbb.so",
    "libtbbmalloc.so",
];

/// Whether libc made one of the finding's operations for one of [`ALLOCATORS`] or [`SELF_CONTAINED`], or
/// for what may be an allocator.
pub(crate) fn is_for_allocator(finding: &Finding) -> bool {
    // The folder has the package's version after its name, or for a copy that is built, a hash.
    let is_package = |folder: &str| {
        let rest = |name| folder.strip_prefix(name);
        let mut rests = ALLOCATORS.into_iter().filter_map(rest);
        rests.any(|rest| rest.is_empty() || rest.starts_with('-'))
    };
    let stacks = finding.operations().into_iter().map(|side| side.1);
    let mut callers = stacks.filter_map(caller_of_libc);
    is_mapped_unseen(finding)
        || callers.any(|frame| {
            !frame.file().ends_with(".rs") && frame.file().split('/').any(is_package)
                || frame.uninstrumented
                    && SELF_CONTAINED
                        .iter()
                        .any(|it| frame.module_name().starts_with(it))
        })
}

/// Whether the earlier access is the mapping of memory by a module that is not instrumented. That may
/// be an allocator, which hands the pages from thread to thread unseen.
fn is_mapped_unseen(finding: &Finding) -> bool {
    let earlier = finding.race().map(|race| &race.previous);
    let mapping = earlier.filter(|it| it.kind == racewatch_events::AccessKind::Allocate);
    let is_unplaced = finding
        .race()
        .is_some_and(|race| race.memory == Memory::Unknown);
    is_unplaced
        && mapping
            .and_then(|it| caller_of_libc(&it.stack))
            .is_some_and(|it| it.uninstrumented)
}

/// The frame that called the interceptor, if the stack may be an interceptor's.
fn caller_of_libc(stack: &Stack) -> Option<&Frame> {
    let mut calls = stack.frames.iter().filter(|frame| !frame.inlined);
    match (calls.next()?, calls.next()) {
        (first, caller) if first.interceptor => caller,
        // Once the history is gone, an interceptor's access is known by its caller alone.
        (only, None) if stack.cut => Some(only),
        _ => None,
    }
}

/// The names of the variables that the finding is about.
fn globals(finding: &Finding) -> Vec<String> {
    match finding.race().map(|race| &race.memory) {
        Some(Memory::Global { name, module, .. }) => vec![name.clone(), module.clone()],
        Some(_) => Vec::new(),
        None => {
            let globals = finding.locks.iter().filter_map(|lock| lock.global.clone());
            globals.map(|(name, _)| name).collect()
        }
    }
}
