//! The beginning and the end of each local that another thread may reach.
//!
//! At its beginning the runtime may keep its accesses from hitting on those of a dead local, whose
//! line a report would show. In Rust its end is a write, as a free is. That is left out if the thread
//! has released nothing meanwhile: no other can then use the local without a race with its start.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::access::{self, Kind};
use super::flow::{Flow, Index};
use super::runtime::{Runtime, is_exit};
use super::sharing::Sharing;
use super::{Language, scopes, stack};
use crate::llvm::{Builder, Location, Module, Opcode, Predicate, Value};

#[derive(Default)]
pub struct Locals<'c>(Vec<Local<'c>>);

struct Local<'c> {
    alloca: Value<'c>,
    size: u64,
    /// Its markers of a start. With none it begins with its function.
    starts: Vec<Value<'c>>,
    ends: Vec<End<'c>>,
}

struct End<'c> {
    /// The check comes before this instruction.
    place: Value<'c>,
    location: Option<Location<'c>>,
    /// Whether the local's only start lies on every path there.
    follows_start: bool,
}

/// A call of `llvm.lifetime.start` or `llvm.lifetime.end`.
#[derive(Clone, Copy)]
struct Marker<'c> {
    call: Value<'c>,
    block: Index,
    starts: bool,
}

pub fn find<'c>(
    module: &Module<'c>,
    flow: &Flow<'c>,
    language: Language,
    sharing: &mut Sharing<'c>,
) -> Locals<'c> {
    let (function, is_rust) = (flow.blocks[0].function(), language == Language::Rust);
    let allocas = (flow.blocks[0].instructions()).filter(|it| it.opcode() == Opcode::Alloca);
    let sized = |alloca: Value<'c>| {
        let count = u64::try_from(alloca.operand(0).as_integer()?).ok()?;
        let size = module.stride(alloca.held_type()).checked_mul(count)?;
        (size > 0 && sharing.needs_check(alloca)).then_some((alloca, size))
    };
    let shared: Vec<_> = allocas.filter_map(sized).collect();
    // Nothing may come between a call that must be a tail call and its return.
    let is_apt = || !function.instructions().any(Value::is_must_tail);
    if shared.is_empty() || is_rust && stack::is_std(function) || !is_apt() {
        return Locals::default();
    }

    let mut markers = markers(flow);
    let unmarked = shared.iter().map(|it| it.0);
    let unmarked = unmarked.filter(|it| is_rust && !markers.contains_key(it));
    let mut scope_ends = scopes::ends(module, flow, &unmarked.collect());
    let local = |(alloca, size)| {
        let markers = markers.remove(&alloca).unwrap_or_default();
        let starts = markers.iter().filter(|it| it.starts).map(|it| it.call);
        let starts: Vec<_> = starts.collect();
        let in_std = |start: &Value<'_>| start.location().is_some_and(stack::is_in_std);
        if !starts.is_empty() && starts.iter().all(in_std) {
            return None;
        }
        let mut ends = if is_rust {
            ends(flow, &markers)
        } else {
            Vec::new()
        };
        let by_scope = scope_ends.remove(&alloca).unwrap_or_default();
        ends.extend(by_scope.into_iter().map(|(place, location)| End {
            place,
            location,
            follows_start: false,
        }));
        Some(Local {
            alloca,
            size,
            starts,
            ends,
        })
    };
    Locals(shared.into_iter().filter_map(local).collect())
}

/// By alloca, in the order of the blocks and of their code.
fn markers<'c>(flow: &Flow<'c>) -> HashMap<Value<'c>, Vec<Marker<'c>>> {
    let mut markers = HashMap::<_, Vec<_>>::new();
    for (block, code) in flow.blocks.iter().enumerate() {
        for call in code.instructions() {
            if let Some(rest) = call.callee_name().strip_prefix("llvm.lifetime.") {
                let starts = rest.starts_with("start");
                // Before LLVM 22 a size comes first.
                let alloca = call.operand(call.argument_count() - 1);
                (markers.entry(alloca).or_default()).push(Marker {
                    call,
                    block,
                    starts,
                });
            }
        }
    }
    markers
}

/// The markers of an end and the exits at which a local may be alive. Elsewhere its place on the
/// stack may be another's.
fn ends<'c>(flow: &Flow<'c>, markers: &[Marker<'c>]) -> Vec<End<'c>> {
    let starts = markers.iter().filter(|it| it.starts);
    let mut pending: Vec<_> = starts.map(|it| (it.block, false)).collect();
    let only_start = (pending.len() == 1).then(|| pending[0].0);
    if markers.is_empty() {
        pending.push((0, true));
    }
    let (mut seen, mut ends) = (HashSet::new(), Vec::<End<'c>>::new());
    while let Some(state @ (block, mut is_alive)) = pending.pop() {
        if !seen.insert(state) {
            continue;
        }
        let mut follows_start =
            only_start.is_some_and(|it| it != block && flow.dominates(it, block));
        let mut end = |place, follows_start| {
            if !ends.iter().any(|it| it.place == place) {
                let location = access::location(place);
                ends.push(End {
                    place,
                    location,
                    follows_start,
                });
            }
        };
        for marker in markers.iter().filter(|it| it.block == block) {
            if is_alive && !marker.starts {
                end(marker.call, follows_start);
            }
            is_alive = marker.starts;
            follows_start |= marker.starts && only_start.is_some();
        }
        if is_alive {
            let exit = Some(flow.blocks[block].terminator()).filter(is_exit);
            exit.into_iter().for_each(|exit| end(exit, follows_start));
            pending.extend(flow.successors(block).map(|to| (to, true)));
        }
    }
    ends
}

impl<'c> Locals<'c> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&self, runtime: &Runtime<'_, 'c>, function: Value<'c>) {
        if self.is_empty() {
            return;
        }
        let context = runtime.module.context();
        let before = |place: Value<'c>| Builder::before(context, place, place.location());
        let mut code = function.instructions();
        let first = (code.find(|it| it.opcode() != Opcode::Alloca)).expect("a block has an end");
        let mut hasher = DefaultHasher::new();
        function.name().hash(&mut hasher);
        let mut slots = hasher.finish() as u32 as usize..;
        let mut slot = || slots.next().expect("the range is endless");

        if self.0.iter().any(|local| local.starts.is_empty()) {
            runtime.renew(&before(first), slot(), None);
        }
        let mut at_entry = None;
        for local in &self.0 {
            let mut at_start = None;
            for start in &local.starts {
                let b = &before(start.next().expect("a call ends no block"));
                let end = b.offset(local.alloca, local.size as i64);
                runtime.renew(b, slot(), Some([local.alloca, end]));
                let is_needed = local.ends.iter().any(|end| end.follows_start);
                at_start = is_needed.then(|| runtime.stamp(b));
            }
            for end in &local.ends {
                let then = at_start.filter(|_| end.follows_start).unwrap_or_else(|| {
                    // Ahead of all that has been added.
                    let top = function.instructions().next().expect("a block has an end");
                    *at_entry.get_or_insert_with(|| runtime.stamp(&before(top)))
                });
                let b = &Builder::before(context, end.place, end.location);
                let has_released = b.compare(Predicate::NotEqual, runtime.stamp(b), then);
                let operands = [has_released, local.alloca, context.word(local.size)];
                runtime.check_if(b, Kind::Write, operands);
            }
        }
    }
}
