//! Picks the cause of a race from the detector's clues.
//!
//! Each clue is true: stronger orders there would have ordered the accesses. But threads also meet at
//! counters and inside schedulers, which nobody meant to order anything. Such clues are dropped, and
//! if several remain that are equally good, none is given.

use racewatch_events::{self as raw, AtomicKind, AtomicStep, Clues, Handover};

use crate::finding::{Access, Cause, Guard, Half};
use crate::frame::{Frame, Origin, Stack, file_name};
use crate::name;

/// std's functions whose relaxed read programs take for a sign that another thread is done.
const QUERIES: &[&str] = &["is_finished", "strong_count", "use_count", "weak_count"];

/// `accesses` are the current one and the earlier one.
pub(crate) fn cause(
    clues: &Clues,
    accesses: [&Access; 2],
    mut resolve: impl FnMut(&raw::Stack) -> Stack,
) -> Cause {
    let mut rated: Vec<_> = (clues.handovers.iter())
        .filter_map(|handover| rate(handover, accesses, &mut resolve))
        .collect();
    rated.sort_by_key(|(rating, _)| *rating);
    let best = rated.pop();
    let best = best.filter(|best| rated.last().is_none_or(|next| next.0 < best.0));
    let mut guards = |stacks: &Vec<raw::Stack>| {
        let guards = stacks.iter().filter_map(|stack| guard(&resolve(stack)));
        guards.collect()
    };
    Cause {
        handover: best.map(|(_, halves)| halves),
        guards: clues.taken.each_ref().map(&mut guards),
        free_is_unordered: clues.free_is_unordered,
        trail_ended: clues.trail_ended,
    }
}

/// How likely it is that the handover was meant to order the accesses, unless it is unlikely.
fn rate(
    handover: &Handover,
    accesses: [&Access; 2],
    mut resolve: impl FnMut(&raw::Stack) -> Stack,
) -> Option<((bool, usize), [Half; 2])> {
    let mut half = |step: &AtomicStep, is_enough: bool| {
        let stack = resolve(&step.stack);
        let outside = stack.site_index()?;
        let called = outside.checked_sub(1).map(|inner| &stack.frames[inner]);
        Some(Half {
            kind: step.kind,
            order: step.order,
            too_weak: !is_enough,
            site: stack.frames[outside].clone(),
            within: (called.filter(|frame| !is_atomic(frame))).map(|it| name::shorten(it.name())),
        })
    };
    let read = half(&handover.read, handover.acquires)?;
    let write = half(&handover.write, handover.releases)?;

    let is_query = |function: &String| QUERIES.contains(&method(function).as_str());
    // The result of an addition is seldom looked at, unless it is the last of a reference count.
    let is_counter = read.kind == AtomicKind::Count && read.too_weak && !handover.read.ends_count;
    if is_counter || !read.within.as_ref().is_none_or(is_query) {
        return None;
    }
    let halves = [read, write];
    let is_close = |side: usize| {
        let origin = accesses[side].stack.site().map(|frame| &frame.origin);
        handover.adjacent[side] || origin.is_some_and(|it| is_same(it, &halves[side].site.origin))
    };
    let adjacent = handover.adjacent.iter().filter(|&&it| it).count();
    let rating = (handover.releases || handover.acquires, adjacent);
    (is_close(0) && is_close(1)).then_some((rating, halves))
}

fn method(function: &str) -> String {
    name::segments(function).pop().unwrap_or_default()
}

fn is_same(one: &Origin, other: &Origin) -> bool {
    match (one, other) {
        (Origin::Dependency { package, .. }, Origin::Dependency { package: other, .. }) => {
            package == other
        }
        _ => one == other,
    }
}

/// Whether the frame is of Rust's or C++'s atomic types.
fn is_atomic(frame: &Frame) -> bool {
    let file = frame.file();
    file.ends_with("/sync/atomic.rs")
        || (!file.ends_with(".rs") && file.contains("atomic"))
        || frame.name().starts_with("core::sync::atomic::")
}

/// The lock that an operation took, if std's or `lock_api`'s made it for code outside them.
fn guard(stack: &Stack) -> Option<Guard> {
    let is_lock_api = |frame: &Frame| matches!(&frame.origin, Origin::Dependency { package, .. } if package.starts_with("lock_api"));
    let called = match stack.frames.iter().rposition(is_lock_api) {
        Some(at) => at,
        None => stack.site_index()?.checked_sub(1)?,
    };
    let kind = match file_name(stack.frames[called].file()) {
        "mutex.rs" | "condvar.rs" => "Mutex",
        "rwlock.rs" => "RwLock",
        _ => return None,
    };
    let method = method(stack.frames[called].name());
    Some(Guard {
        kind: kind.to_owned(),
        exclusive: kind == "Mutex" || method.contains("write") || method.contains("upgrade"),
        site: stack.frames.get(called + 1)?.clone(),
    })
}
