//! Finds the tests that a race belongs to.
//!
//! An access belongs to the test that its thread runs, or else to that of the nearest ancestor.
//! A pool's workers are the exception: whichever test came first started them, and they serve all.

use racewatch_events::ThreadNumber;

use crate::finding::{Finding, Memory, Test};
use crate::frame::{Frame, Stack};
use crate::name;

/// Tells whether the program holds a string constant. It does for the name of each of its tests.
pub(crate) type HasString<'a> = &'a dyn Fn(&str) -> bool;

/// The tests that the operations were made for.
pub(crate) fn tests_of(finding: &Finding, has_string: HasString<'_>) -> Vec<Test> {
    let sides = finding.operations().into_iter();
    let mut tests: Vec<_> = sides
        .filter_map(|(thread, stack)| test_of(finding, thread, stack, has_string))
        .collect();
    if tests.iter().any(|test| test.certain) {
        tests.retain(|test| test.certain);
    }
    tests.dedup();
    tests
}

fn test_of(
    finding: &Finding,
    thread: ThreadNumber,
    stack: &Stack,
    has_string: HasString<'_>,
) -> Option<Test> {
    let certain = |name| Test {
        name,
        certain: true,
    };
    let inherited = inherited(finding, thread, stack)?;
    if inherited.certain {
        return Some(inherited);
    }
    let owner = || match &finding.race()?.memory {
        Memory::Heap { thread, stack, .. } => running(finding, *thread, stack),
        Memory::Stack(thread) => running(finding, *thread, &Stack::default()),
        _ => None,
    };
    let better = written_in(stack, has_string).or_else(owner);
    Some(better.map_or(inherited, certain))
}

/// The test of the thread itself or of its nearest ancestor.
fn inherited<'a>(finding: &'a Finding, mut thread: u32, mut stack: &'a Stack) -> Option<Test> {
    let mut certain = true;
    for _ in 0..=finding.threads.len() {
        if let Some(name) = running(finding, thread, stack) {
            return Some(Test { name, certain });
        }
        let (parent, spawn) = finding.thread(thread)?.spawned.as_ref()?;
        certain &= !spawn.site().is_some_and(Frame::is_dependency);
        (thread, stack) = (*parent, spawn);
    }
    None
}

/// The test that `thread` was running when it had `stack`.
fn running(finding: &Finding, thread: ThreadNumber, stack: &Stack) -> Option<String> {
    if let Some(doctest) = stack.frames.iter().find_map(|frame| frame.doctest.clone()) {
        return Some(doctest);
    }
    let thread = finding.thread(thread).filter(|thread| {
        let spawn = thread.spawned.as_ref();
        spawn.is_some_and(|(_, stack)| is_harness_spawn(stack))
    });
    let by_thread = thread.and_then(|thread| thread.name.clone());
    let by_stack = entry(&stack.frames).and_then(|at| test_name(stack.frames[at].name()));
    match (by_stack, by_thread) {
        // The optimiser merges equal functions, so the stack may show another test's name.
        (Some(by_stack), Some(by_thread)) if !by_stack.starts_with(&by_thread) => Some(by_thread),
        (by_stack, by_thread) => by_stack.or(by_thread),
    }
}

/// The test in whose body one of the stack's closures or functions is written.
fn written_in(stack: &Stack, has_string: HasString<'_>) -> Option<String> {
    // Innermost first: a worker that waits takes up other tests' jobs on the same stack.
    let own = stack.frames.iter().filter(|frame| frame.is_user());
    let mut names = own.filter_map(|frame| test_name(frame.name()));
    names.find(|name| has_string(name))
}

/// Whether this is where libtest starts the thread of a test, which it names after the test.
pub(crate) fn is_harness_spawn(stack: &Stack) -> bool {
    let mut in_std = stack.frames.iter().take_while(|frame| frame.is_std());
    in_std.any(|frame| frame.name().starts_with("test::run_test"))
}

/// The index of the innermost frame that belongs to libtest's call of a test.
pub(crate) fn harness_start(frames: &[Frame]) -> Option<usize> {
    let Some(entry) = entry(frames) else {
        return frames.iter().position(is_harness);
    };
    // The `test` attribute wraps the function in a closure.
    let is_wrapper = entry.checked_sub(1).is_some_and(|inner| {
        let wrapper = frames[entry].name().strip_prefix(frames[inner].name());
        wrapper.is_some_and(|rest| matches!(rest, "::{{closure}}" | "::{closure#0}"))
    });
    Some(if is_wrapper { entry } else { entry + 1 })
}

/// The index of the user's frame that libtest called.
fn entry(frames: &[Frame]) -> Option<usize> {
    let is_call = |frame: &Frame| {
        frame
            .name()
            .starts_with("test::__rust_begin_short_backtrace")
    };
    let call = frames.iter().position(is_call)?;
    // A benchmark's own frames lie beyond those of `Bencher::iter`, which is inside it.
    frames[..call].iter().rposition(Frame::is_user)
}

fn is_harness(frame: &Frame) -> bool {
    frame.is_std() && frame.name().starts_with("test::test_main")
}

/// The path of the item that `function` is, or is a closure of, without the crate.
fn test_name(function: &str) -> Option<String> {
    let segments = name::segments(function).into_iter().skip(1);
    let item: Vec<_> = segments.take_while(|s| !name::is_anonymous(s)).collect();
    (!item.is_empty()).then(|| item.join("::"))
}
