//! Where the scopes of Rust's variables end, in code that has no markers of lifetimes.
//!
//! rustc writes none at `O0`. But each `let` opens a scope in full debug information, which lasts as
//! long as its block. A variable is dead once no code of that scope, and no use of its own, can
//! follow. Only what may synchronise tells one moment from another, so its end goes before the next
//! such instruction. Drops are passed over: those of its own block have the scope around it.

use std::collections::{HashMap, HashSet};
use std::iter;

use super::access::{self, Effect};
use super::flow::{Flow, Index};
use crate::llvm::{Context, Location, Module, Scope, Value};

/// The most variables times instructions that are searched in one function.
const WORK: usize = 1 << 24;

/// The instruction that an end comes before, and its place in the source.
pub type End<'c> = (Value<'c>, Option<Location<'c>>);

/// The ends of those `allocas` that are variables, but for those at their function's exits.
pub fn ends<'c>(
    module: &Module<'c>,
    flow: &Flow<'c>,
    allocas: &HashSet<Value<'c>>,
) -> HashMap<Value<'c>, Vec<End<'c>>> {
    let (context, function) = (module.context(), flow.blocks[0].function());
    let is_wanted = !allocas.is_empty() && context.reads_declarations();
    let Some(outermost) = function.own_scope().filter(|_| is_wanted) else {
        return HashMap::new();
    };
    let mut variables = HashMap::<_, Vec<_>>::new();
    for (alloca, location) in function.instructions().flat_map(Value::declarations) {
        if allocas.contains(&alloca) {
            variables.entry(alloca).or_default().push(scope(location));
        }
    }
    let with_scope = |it: Value<'c>| (it, it.location().map(scope));
    let code = (flow.blocks.iter()).map(|block| block.instructions().map(with_scope).collect());
    let code: Vec<Vec<_>> = code.collect();
    if variables.len() * code.iter().map(Vec::len).sum::<usize>() > WORK {
        return HashMap::new();
    }
    let ends_of = |(alloca, scopes): (Value<'c>, Vec<Scope<'c>>)| {
        let users: HashSet<_> = alloca.users().collect();
        let inside = scopes.into_iter().map(|it| (it, true)).collect();
        let mut extent = Extent {
            context,
            outermost,
            inside,
        };
        let mut needs = |(instruction, scope): &(Value<'c>, Option<Scope<'c>>)| {
            scope.is_some_and(|it| extent.contains(it)) || users.contains(instruction)
        };
        let last_needs = code.iter().map(|block| block.iter().rposition(&mut needs));
        (
            alloca,
            first_chances(module, flow, &last_needs.collect::<Vec<_>>()),
        )
    };
    variables.into_iter().map(ends_of).collect()
}

/// That of the function's own code, also for code that was inlined into it.
fn scope(location: Location<'_>) -> Scope<'_> {
    let calls = iter::successors(Some(location), |it| it.inlined_at());
    calls.last().unwrap_or(location).scope()
}

/// Some scopes, and all inside them.
struct Extent<'c> {
    context: &'c Context,
    outermost: Scope<'c>,
    inside: HashMap<Scope<'c>, bool>,
}

impl<'c> Extent<'c> {
    fn contains(&mut self, scope: Scope<'c>) -> bool {
        if let Some(&known) = self.inside.get(&scope) {
            return known;
        }
        let mut around =
            iter::successors(Some(scope), |it| it.parent(self.context, self.outermost));
        let found = around.find_map(|it| self.inside.get(&it)) == Some(&true);
        self.inside.insert(scope, found);
        found
    }
}

/// The first instructions that may synchronise once a variable is dead. `last_needs` has, for each
/// block, the position of the last instruction that needs it alive.
fn first_chances<'c>(
    module: &Module<'c>,
    flow: &Flow<'c>,
    last_needs: &[Option<usize>],
) -> Vec<End<'c>> {
    let blocks = 0..flow.blocks.len();
    let needing: Vec<_> = blocks
        .clone()
        .filter(|&it| last_needs[it].is_some())
        .collect();
    let Some(&(mut birth)) = needing.first() else {
        return Vec::new();
    };
    for &block in &needing {
        while !flow.dominates(birth, block) {
            birth = flow.dominators[birth];
        }
    }
    // The blocks in which it is alive at some point. It enters all but `birth` so.
    let (mut alive, mut pending) = (HashSet::from([birth]), needing);
    while let Some(block) = pending.pop() {
        if alive.insert(block) {
            pending.extend(&flow.predecessors[block]);
        }
    }

    // A block, the position to go on from, and the first line since the death.
    let mut pending: Vec<(Index, usize, Option<Location<'c>>)> = Vec::new();
    for block in blocks.filter(|it| alive.contains(it)) {
        let goes_on = (flow.successors(block)).any(|to| to != birth && alive.contains(&to));
        let last = last_needs[block].filter(|_| !goes_on);
        pending.push((block, last.map_or(usize::MAX, |it| it + 1), None));
    }
    let mut ends = Vec::new();
    while let Some((block, position, mut line)) = pending.pop() {
        let chance = flow.blocks[block]
            .instructions()
            .skip(position)
            .find(|&it| {
                line = line.or(it.location().filter(|it| it.has_line()));
                let effect = access::classify(module, it, |_| {});
                effect != Effect::None && !it.callee_name().contains("drop")
            });
        match chance {
            Some(place) => ends.push((place, line)),
            None => {
                let onward = flow.successors(block).filter(|&to| alive.insert(to));
                pending.extend(onward.map(|to| (to, 0, line)));
            }
        }
    }
    ends
}
