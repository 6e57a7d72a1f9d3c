//! Undoes the one speculation that no option stops: LLVM 19 turns `*(c ? p : q)` into loads of both
//! `*p` and `*q` and a choice between the values, even under `sanitize_thread`.

use std::collections::HashSet;
use std::iter;

use crate::llvm::{Builder, Module, Opcode, Value};

/// The last LLVM that does so.
pub const LAST_VERSION: u32 = 19;

/// Points each load that only feeds one arm of a choice at a constant, while the other is chosen.
pub fn load_only_the_chosen(module: &Module<'_>) {
    let (context, mut idle) = (module.context(), None);
    let functions = module.functions().filter(|&f| super::wants_checks(f));
    for block in functions.flat_map(Value::blocks) {
        let mut ahead: HashSet<_> = block.instructions().collect();
        for load in block.instructions().collect::<Vec<_>>() {
            ahead.remove(&load);
            let Some((choice, arm)) = sole_choice(module, load) else {
                continue;
            };
            // The condition must be known where the load stands.
            if !ahead.contains(&choice) || ahead.contains(&choice.operand(0)) {
                continue;
            }
            let zero = || module.define("racewatch.idle", context.words(iter::once(0)), true);
            let mut addresses = [*idle.get_or_insert_with(zero); 2];
            addresses[arm] = load.operand(0);
            let builder = Builder::before(context, load, load.location());
            load.set_operand(0, builder.select(choice.operand(0), addresses));
        }
    }
}

/// The `select` and its arm, if `load` is a plain load of up to a word that has no other use.
fn sole_choice<'c>(module: &Module<'c>, load: Value<'c>) -> Option<(Value<'c>, usize)> {
    if load.opcode() != Opcode::Load || load.is_volatile() || load.is_atomic() {
        return None;
    }
    let mut users = load.users();
    let choice = users
        .next()
        .filter(|user| user.opcode() == Opcode::Select)?;
    let arm = choice.operands().skip(1).position(|arm| arm == load)?;
    let fits = users.next().is_none()
        && choice.operand(0).ty().bits() == Some(1)
        && load.operand(0).ty().is_plain_pointer()
        && module.store_size(load.ty()) <= 8;
    fits.then_some((choice, arm))
}
