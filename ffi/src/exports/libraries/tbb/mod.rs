//! oneTBB. Its algorithms, containers and most of its mutexes lie in headers, and are checked as the
//! program is. The library has the scheduler, pipelines, three mutexes and the allocators.
//!
//! It calls the program through virtual functions, which get a hook when the library is first handed
//! an object of their class.

mod blocks;
mod mutexes;
mod pipeline;
mod sharing;
mod tasks;

use racewatch_rt::SpinLock;

use super::model::Model;
use crate::findings;
use crate::runtime::context::{Inside, with_runtime};
use crate::sys::code;
use crate::sys::given::Given;

pub use blocks::SCALABLE;

const NAME: &str = "libtbb";

pub const SCHEDULER: Model = Model {
    names: &[NAME, "libtbb_debug"],
    is_linked: with_any_of!("TBB_runtime_interface_version"),
    prefixes: &[],
    prepare: |library| {
        for hooks in [tasks::HOOKS, pipeline::HOOKS, mutexes::HOOKS, blocks::HOOKS] {
            library.hook(hooks);
        }
    },
};

/// Has reports say that a part of the library is unseen.
fn note_gap(_: Inside) {
    findings::note_model(NAME, false);
}

/// Puts hooks in front of virtual functions of the object's class, each by its number.
fn hook_class(object: Given, hooks: &[(usize, *const ())]) {
    static CHANGING: SpinLock<()> = SpinLock::new(());
    for &(index, hook) in hooks {
        code::hook_virtual(object, index, hook, |change| {
            with_runtime(|inside| {
                let guard = CHANGING.lock();
                let is_changed = change().is_some();
                drop(guard);
                if !is_changed {
                    note_gap(inside);
                }
            });
        });
    }
}
