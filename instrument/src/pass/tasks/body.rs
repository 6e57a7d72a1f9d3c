//! The function that polls an `async` body.
//!
//! It takes the body's state and a `Context`. Each `.await` has a block of its own that makes the result
//! `Pending`, stores the number of that `.await` in the state, and returns.

use std::collections::HashMap;

use racewatch_abi::tasks::{AWAIT, CAN_WAIT, LEAVE, RESUME};

use super::{Hooks, is_pointer};
use crate::llvm::{Module, Opcode, Value};
use crate::pass::address::split;
use crate::pass::runtime::{call, call_before};

/// The states of a body that has not begun, has returned and has panicked.
const NOT_SUSPENDED: std::ops::RangeInclusive<i64> = 0..=2;

pub(super) fn announce<'c>(hooks: &Hooks<'_, 'c>, flags: u32) -> Option<()> {
    let (module, context) = (hooks.module, hooks.module.context());
    let (result, waker) = match hooks.parameters[..] {
        [_, waker] => (None, waker),
        [result, _, waker] => (Some(result), waker),
        _ => return None,
    };
    let waker = Some(waker).filter(is_pointer)?;
    let suspensions: Vec<_> =
        (hooks.returns().filter(|&it| suspends(module, it, result))).collect();
    let pending = (suspensions.iter()).find_map(|&exit| making_of_pending(hooks, exit, result));
    let flags = flags | pending.as_ref().map_or(0, |_| CAN_WAIT);
    let arguments = [waker, context.int(32).constant(flags.into())];
    let token = match pending {
        None => hooks.at_start(RESUME, &arguments)?,
        Some(pending) => {
            let ask = |start: &_| call(module, start, RESUME, context.int(64), &arguments);
            let ((token, instead), mut copies) = (hooks.divert(ask)?, HashMap::new());
            for original in pending {
                let copy = instead.copy(original);
                for (index, operand) in original.operands().enumerate() {
                    copy.set_operand(index, *copies.get(&operand).unwrap_or(&operand));
                }
                copies.insert(original, copy);
            }
            token
        }
    };
    for &exit in &hooks.exits {
        let entry = if suspensions.contains(&exit) {
            AWAIT
        } else {
            LEAVE
        };
        call_before(module, exit, entry, context.void(), &[token]);
    }
    Some(())
}

fn is_local<'c>(base: Value<'c>, result: Option<Value<'c>>) -> bool {
    base.opcode() == Opcode::Alloca || Some(base) == result
}

fn suspends<'c>(module: &Module<'c>, exit: Value<'c>, result: Option<Value<'c>>) -> bool {
    let stores = (exit.block().instructions()).filter(|it| it.opcode() == Opcode::Store);
    let into_state = stores.filter(|it| !is_local(split(module, it.operand(1)).0, result));
    let state = into_state.last().and_then(|it| it.operand(0).as_integer());
    state.is_some_and(|state| !NOT_SUSPENDED.contains(&state))
}

/// The instructions of a suspension that depend on nothing before it and leave the state alone, if
/// they return `Pending` by themselves.
fn making_of_pending<'c>(
    hooks: &Hooks<'_, 'c>,
    exit: Value<'c>,
    result: Option<Value<'c>>,
) -> Option<Vec<Value<'c>>> {
    let (mut kept, mut written) = (Vec::new(), Vec::new());
    for instruction in exit.block().instructions() {
        let base = |index| split(hooks.module, instruction.operand(index)).0;
        let is_at_hand = |value: Value<'c>| {
            let is_constant = !value.is_instruction() && !hooks.parameters.contains(&value);
            is_constant || is_local(value, result) || kept.contains(&value)
        };
        let is_known = |base: Value<'c>| written.contains(&base) || base.is_constant_variable();
        let is_copy = instruction.callee_name().starts_with("llvm.memcpy.");
        let (is_kept, target) = match instruction.opcode() {
            Opcode::Store => (is_local(base(1), result), Some(base(1))),
            Opcode::Call if is_copy => (
                is_local(base(0), result) && is_known(base(1)),
                Some(base(0)),
            ),
            Opcode::Load => (is_known(base(0)), None),
            Opcode::ElementPointer | Opcode::Compare | Opcode::Other | Opcode::Return => {
                (true, None)
            }
            _ => (false, None),
        };
        if is_kept && instruction.operands().all(is_at_hand) {
            kept.push(instruction);
            written.extend(target);
        }
    }
    let has_result = result.is_none_or(|result| written.contains(&result));
    (has_result && kept.last() == Some(&exit)).then_some(kept)
}
