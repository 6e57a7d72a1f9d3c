//! What GObject promises beyond its counts: a class is ready when it is handed out, and a weak
//! reference gives what was set. A signal's closure is connected before it is called.

use std::cell::Cell;

use racewatch_rt::Ignore;

use super::super::hook::{acquire, ignoring, release};
use crate::sys::unwinder::finally;

thread_local! {
    /// The type whose class the thread has asked for, or 0. A type is the address of its record, or
    /// a small number.
    static WANTED: Cell<usize> = const { Cell::new(0) };
}

/// Comes at each use of a table's lock. Only a thread that may have to make the class takes one
/// while it asks for it, and under the last it marks the class as ready.
pub fn publish_class() {
    if WANTED.get() != 0 {
        release(WANTED.get());
    }
}

hooks! { HOOKS:
    fn g_type_class_ref as "g_type_class_ref" "g_type_class_get" (kind: usize) -> usize = |real, _| {
        let outer = WANTED.replace(kind);
        let class = finally(|| real(kind), || WANTED.set(outer));
        acquire(kind);
        class
    };
    fn g_type_class_peek as "g_type_class_peek" "g_type_class_peek_static" (kind: usize) -> usize = |real, _| {
        let class = real(kind);
        acquire(kind);
        class
    };

    // All instances of a class share its count, and all classes the pool of their properties.
    fn g_type_class_unref as "g_type_class_unref" "g_param_spec_pool_lookup"
        (first: usize, second: usize, third: usize, fourth: usize) -> usize
        = |real, _| ignoring(&[Ignore::Sync], || real(first, second, third, fourth));

    // It is a part of each connection. The probes of the closure's count acquire this word.
    fn g_closure_sink(closure: usize) = |real, _| {
        release(closure + size_of::<usize>());
        real(closure)
    };

    fn g_weak_ref_set as "g_weak_ref_set" "g_weak_ref_init" (reference: usize, object: usize) = |real, _| {
        release(reference);
        real(reference, object)
    };
    fn g_weak_ref_get(reference: usize) -> usize = |real, _| {
        let object = real(reference);
        acquire(reference);
        object
    };
}
