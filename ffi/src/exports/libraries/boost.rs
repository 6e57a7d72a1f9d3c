//! Boost.Context, and the compiled halves of Boost.Fiber and Boost.Thread.
//!
//! Fibers that take turns on one thread are that thread. One that moves to another is ordered by
//! whatever hands it over.

use super::hook::{ALL, acquire, ignoring, release};
use super::locked::{Role, is_store, usual_role};
use super::model::{Model, Place};
use crate::exports::intercept::ucontext::switching;

pub const CONTEXT: Model = Model {
    names: &["libboost_context"],
    is_linked: with_any_of!("jump_fcontext"),
    prefixes: &[],
    prepare: |library| library.hook(SWITCHES),
};

pub const FIBER: Model = Model {
    names: &["libboost_fiber"],
    is_linked: with_any_of!("_ZN5boost6fibers7context6activeEv"),
    prefixes: &[
        "_ZN5boost6fibers",
        "_ZNK5boost6fibers",
        "_ZN5boost7context6detail",
    ],
    prepare: |library| library.watch(0..0, &[""], role_in_fiber),
};

/// It waits through pthreads, and counts the references to a thread's state itself.
pub const THREAD: Model = Model {
    names: &["libboost_thread"],
    is_linked: with_any_of!("_ZN5boost6thread21start_thread_noexceptEv"),
    prefixes: &[
        "_ZN5boost6thread",
        "_ZNK5boost6thread",
        "_ZN5boost6detail",
        "thread_proxy",
        "tls_destructor",
    ],
    prepare: |library| {
        library.hook(ONCE);
        library.watch(0..0, &[], |place| usual_role(place.instruction));
    },
};

/// All of its queues, mutexes and conditions rest on spin locks, which an exchange takes and a store
/// of `spinlock_status::unlocked` gives back. Another store of that number releases to nobody.
fn role_in_fiber(&Place { instruction, .. }: &Place) -> Option<Role> {
    const UNLOCKED: u64 = 1;
    let stores_int = is_store(instruction) && instruction.memory_size().size() == 4;
    match usual_role(instruction) {
        Some(Role::Both) if instruction.memory_size().size() == 4 => Some(Role::Acquire),
        None if stores_int && instruction.try_immediate(1).is_ok_and(|it| it == UNLOCKED) => {
            Some(Role::Release)
        }
        role => role,
    }
}

#[repr(C)]
struct Transfer {
    context: usize,
    data: usize,
}

hooks! { SWITCHES:
    fn jump_fcontext as "jump_fcontext" "_ZN5boost7context6detail13jump_fcontextEPvS2_"
        (to: usize, data: usize) -> Transfer = |real, _| switching(|| real(to, data));
    fn ontop_fcontext as
        "ontop_fcontext" "_ZN5boost7context6detail14ontop_fcontextEPvS2_PFNS1_10transfer_tES3_E"
        (to: usize, data: usize, function: usize) -> Transfer
        = |real, _| switching(|| real(to, data, function));
}

// Their lock is one for all flags. An attempt that throws happens before the next one too.
hooks! { ONCE:
    fn enter_once_region as "_ZN5boost13thread_detail17enter_once_regionERNS_9once_flagE"
        (flag: usize) -> bool = |real, _| {
        let is_first = ignoring(ALL, || real(flag));
        acquire(flag);
        is_first
    };
    fn leave_once_region as
        "_ZN5boost13thread_detail18commit_once_regionERNS_9once_flagE"
        "_ZN5boost13thread_detail20rollback_once_regionERNS_9once_flagE"
        (flag: usize) = |real, _| {
        release(flag);
        ignoring(ALL, || real(flag))
    };
}
