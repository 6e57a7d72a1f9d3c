//! Gives atomic operations the orders that the option `reorder` asks for, and lists their orderings.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use racewatch_abi::atomic::{Descriptor, Order};
use racewatch_abi::reorder::{NAMES_VARIABLE, REACHED_VARIABLE};
use racewatch_report::Orderings;
use racewatch_report::ordering::Role;

use super::libraries::atomics;
use crate::findings::with_reporter;
use crate::runtime::context::{Inside, with_thread_inside};
use crate::runtime::run::variable;
use crate::sys::module;

/// Enough to get through std and a few wrappers, also without inlining.
const CALLERS: usize = 7;

/// The values of the two variables, if there is anything to do.
static FILES: OnceLock<[Option<&Path>; 2]> = OnceLock::new();
static KNOWN: Mutex<Known> = Mutex::new(Known {
    orders: BTreeMap::new(),
    orderings: None,
});

struct Known {
    /// By a hash of the stack, the role and the program's order.
    orders: BTreeMap<(u64, Role, u8), Option<Order>>,
    orderings: Option<Orderings>,
}

pub fn start(inside: Inside) {
    let path = |name| Some(Path::new(OsStr::from_bytes(variable(name)?.to_bytes())));
    let reached = path(REACHED_VARIABLE);
    if reached.is_some() || !inside.options.reorder.is_empty() {
        FILES.get_or_init(|| [path(NAMES_VARIABLE), reached]);
        atomics::watch();
    }
}

/// The descriptor that an operation at `pc` is to have. `may_fail` if it is a compare-exchange.
#[inline(always)]
pub fn descriptor(bits: u32, role: Role, may_fail: bool, pc: usize) -> u32 {
    let mut how = Descriptor::decode(bits);
    let Some(order) = order(role, how.order, pc) else {
        return bits;
    };
    if may_fail {
        // One that is not written follows from the other, as in C++.
        let implied = match order {
            _ if order == how.order => how.failure,
            Order::Release => Order::Relaxed,
            Order::AcqRel => Order::Acquire,
            order => order,
        };
        how.failure = self::order(Role::Failure, how.failure, pc).unwrap_or(implied);
    }
    how.order = order;
    how.encode()
}

/// The order that the ordering of an operation at `pc` is to have, if that is known.
#[inline(always)]
pub fn order(role: Role, own: Order, pc: usize) -> Option<Order> {
    look_up(FILES.get()?, role, own, pc)
}

#[cold]
#[inline(never)]
fn look_up(
    &[names, reached]: &[Option<&Path>; 2],
    role: Role,
    own: Order,
    pc: usize,
) -> Option<Order> {
    with_thread_inside(|thread, inside| {
        let key = (thread.hash_of_stack(pc, CALLERS), role, own as u8);
        let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&order) = known().orders.get(&key) {
            return order;
        }
        let mut stack = thread.capture_stack(pc);
        stack.frames.truncate(1 + CALLERS);
        let offset = |&pc: &usize| module::at(pc, |module| pc - module.base).unwrap_or(pc);
        let offsets = Vec::from_iter(stack.frames.iter().map(offset));
        with_reporter(inside, |reporter| {
            let known = &mut *known();
            let orderings = (known.orderings).get_or_insert_with(|| Orderings::new(names, reached));
            let order = reporter.reorder(orderings, (&stack, &offsets), role, own);
            known.orders.insert(key, order);
            order
        })
    })?
}
