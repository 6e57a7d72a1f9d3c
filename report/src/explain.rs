//! Picks the cause of a race from the detector's clues.
//!
//! Each clue is true: stronger orders there would have ordered the accesses. But threads also meet at
//! counters and inside schedulers, which nobody meant to order anything. Such clues are dropped, and
//! if several remain that are equally good, none is given.

use racewatch_abi::atomic::Order;
use racewatch_events::{self as raw, AtomicKind, AtomicStep, Handover, Memory};

use crate::finding::{Access, Cause, Guard, Half};
use crate::frame::{Frame, Origin, Stack, file_name};
use crate::name;
use crate::ordering::{Role, Sources};

/// std's functions whose relaxed read programs take for a sign that another thread is done.
const QUERIES: &[&str] = &["is_finished", "strong_count", "use_count", "weak_count"];

/// The fields count in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rating {
    /// One half is strong enough.
    is_meant: bool,
    /// The read gave a pointer into the heap block that the race is on.
    leads_there: bool,
    /// See [`Handover::adjacent`].
    adjacent: [bool; 2],
}

impl Rating {
    /// Of several that were meant to order something, only the one that gave the pointer or the last
    /// read before the access is safe to name.
    fn beats(self, next: Self) -> bool {
        let stands_out = (self.is_meant, self.leads_there) != (next.is_meant, next.leads_there);
        self > next && (stands_out || self.adjacent[0] || !self.is_meant)
    }
}

/// `accesses` are the current one and the earlier one.
pub(crate) fn cause(
    race: &raw::Race,
    accesses: [&Access; 2],
    sources: &mut Sources,
    mut resolve: impl FnMut(&raw::Stack) -> Stack,
) -> Cause {
    let clues = &race.clues;
    let mut rated: Vec<_> = (clues.handovers.iter())
        .filter_map(|handover| rate(handover, &race.memory, accesses, sources, &mut resolve))
        .collect();
    rated.sort_by_key(|(rating, _)| *rating);
    let best = rated.pop();
    let best = best.filter(|best| rated.last().is_none_or(|next| best.0.beats(next.0)));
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
    memory: &Memory,
    accesses: [&Access; 2],
    sources: &mut Sources,
    mut resolve: impl FnMut(&raw::Stack) -> Stack,
) -> Option<(Rating, [Half; 2])> {
    let mut half = |step: &AtomicStep, is_enough: bool, part: Order| {
        let stack = resolve(&step.stack);
        let outside = stack.site_index()?;
        let called = outside.checked_sub(1).map(|inner| &stack.frames[inner]);
        let mut half = Half {
            kind: step.kind,
            order: step.order,
            too_weak: !is_enough,
            site: stack.frames[outside].clone(),
            within: (called.filter(|frame| !frame.is_of_atomic()))
                .map(|it| name::shorten(it.name())),
            edit: None,
        };
        if half.too_weak {
            let site = sources.locate(&stack, Role::of(step.kind), step.order);
            half.edit = site.and_then(|site| site.edit(half.needed(part)));
        }
        Some(half)
    };
    let read = half(&handover.read, handover.acquires, Order::Acquire)?;
    let write = half(&handover.write, handover.releases, Order::Release)?;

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
    let rating = Rating {
        is_meant: handover.releases || handover.acquires,
        leads_there: matches!(*memory, Memory::Heap { start, size, .. }
            if (start..start + size).contains(&(handover.value as usize))),
        adjacent: handover.adjacent,
    };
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
