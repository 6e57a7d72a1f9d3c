//! GLib, GObject and GIO.
//!
//! Queues, pools, main contexts and tasks each rest on a mutex of their own, and order their users
//! through it. Counts of references and bit locks are told from their instructions.
//!
//! The locks and atomics in the static data of the three guard tables of the whole process,
//! such as those of quarks, types and signals. They promise the program nothing, and order nothing.

mod blocks;
mod cancellables;
mod locks;
mod objects;
mod once;
mod own;

use racewatch_rt::Ignore;

use super::hook::{acquire, ignoring, release};
use super::locked::{Role, is_load, is_locked, is_store, usual_role};
use super::model::{Library, Model, Place};
use own::Part;

pub const GLIB: Model = shared_only(&["libglib-2.0"], |library| {
    for hooks in [locks::HOOKS, once::HOOKS, blocks::HOOKS, TABLES] {
        library.hook(hooks);
    }
    watch(library, Part::Glib);
});

pub const GOBJECT: Model = shared_only(&["libgobject-2.0"], |library| {
    library.hook(objects::HOOKS);
    watch(library, Part::Gobject);
});

pub const GIO: Model = shared_only(&["libgio-2.0"], |library| {
    library.hook(cancellables::HOOKS);
    watch(library, Part::Gio);
});

/// In a static link its data cannot be told from the program's.
const fn shared_only(names: &'static [&'static str], prepare: fn(&mut Library)) -> Model {
    Model {
        names,
        is_linked: with_any_of!(),
        prefixes: &[],
        prepare,
    }
}

fn watch(library: &mut Library, part: Part) {
    let addresses = library.shared.clone().unwrap_or_default();
    part.set(addresses.clone());
    library.watch(
        addresses,
        &[ATOMICS, GETTERS, EXCHANGERS, UNREF].concat(),
        role,
    );
}

/// Each is a full barrier.
const ATOMICS: &[&str] = &["g_atomic_int_", "g_atomic_pointer_"];
/// Each loads a flag or a count that an atomic has changed.
const GETTERS: &[&str] = &[
    "g_atomic_int_get",
    "g_atomic_pointer_get",
    "g_atomic_ref_count_compare",
    "g_main_loop_is_running",
];
const SETTERS: &[&str] = &["g_atomic_int_set", "g_atomic_pointer_set"];
/// These set by an exchange what a getter loads.
const EXCHANGERS: &[&str] = &["g_main_loop_quit", "g_main_loop_run"];
/// The last owner of an object disposes of it before it drops its reference.
const UNREF: &[&str] = &["g_object_unref"];
/// All objects of a class share the closures of its signals.
const CLOSURES: &[&str] = &["g_closure_", "_g_closure_", "g_cclosure_", "closure_"];

fn role(
    &Place {
        image,
        function,
        instruction,
        ..
    }: &Place,
) -> Option<Role> {
    if is_locked(instruction) && function.is_named(ATOMICS) {
        Some(Role::Both)
    } else if is_store(instruction) && function.is_named(SETTERS) {
        Some(Role::Release)
    } else if is_load(instruction) && function.is_named(GETTERS) {
        Some(Role::Acquire)
    } else if is_load(instruction)
        && instruction.memory_size().size() == 4
        && function.is_named(UNREF)
    {
        Some(Role::Check { sole: 1 })
    } else {
        let is_of_closure = || {
            image
                .named_near(function)
                .is_some_and(|it| it.is_named(CLOSURES))
        };
        match usual_role(instruction) {
            Some(Role::CompareExchange) if is_of_closure() => Some(Role::FlaggedCount),
            role => role,
        }
    }
}

/// Stands for the handlers of messages.
static HANDLERS: u8 = 0;

fn handlers() -> usize {
    (&raw const HANDLERS).addr()
}

// The tables of the process through which the program passes data of its own.
hooks! { TABLES:
    fn g_log_set_handler as "g_log_set_handler_full" "g_log_set_default_handler" "g_log_set_writer_func"
        (a: usize, b: usize, c: usize, d: usize, e: usize) -> usize = |real, _| {
        release(handlers());
        real(a, b, c, d, e)
    };
    fn g_logv as "g_logv" "g_log_structured_array" (a: usize, b: usize, c: usize, d: usize) = |real, _| {
        acquire(handlers());
        real(a, b, c, d)
    };

    // Older versions take the time of a message from `localtime`, whose result is one for all threads.
    fn g_log_writer_format_fields(level: usize, fields: usize, count: usize, has_colour: usize) -> usize
        = |real, _| ignoring(&[Ignore::Accesses], || real(level, fields, count, has_colour));

    fn g_dataset_id_set_data_full(location: usize, key: u32, data: usize, destroy: usize) = |real, _| {
        acquire(location);
        release(location);
        real(location, key, data, destroy)
    };
    fn g_dataset_id_get_data as "g_dataset_id_get_data" "g_dataset_id_remove_no_notify"
        (location: usize, key: u32) -> usize = |real, _| {
        let data = real(location, key);
        acquire(location);
        data
    };
    fn g_dataset_destroy as "g_dataset_destroy" "g_dataset_foreach" (location: usize, visit: usize, data: usize) = |real, _| {
        acquire(location);
        real(location, visit, data)
    };
}
