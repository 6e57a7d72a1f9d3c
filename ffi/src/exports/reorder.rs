//! Gives atomic operations the orders that the option `reorder` or a proof asks for.

use racewatch_abi::atomic::{Descriptor, Order};
use racewatch_report::ordering::Role;

use super::libraries::atomics;
use crate::findings::orderings;
use crate::runtime::context::Inside;
use crate::turns;

pub fn start(inside: Inside) {
    if orderings::start(inside) {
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
    orderings::are_wanted().then(|| orderings::order(turns::remedy::closure, role, own, pc))?
}
