//! OpenMP, with gcc's libgomp and LLVM's libomp.
//!
//! | | |
//! |---|---|
//! | `team`, `task`, `dependences` | the edges that OpenMP 5.2 promises, for both libraries |
//! | `strand` | checks tasks against each other also where one thread runs them in a row |
//! | `spread` | has more threads take part than would by themselves |
//! | `common` | the functions that both libraries have, and their own calls of libc |
//! | `gomp`, `gomp_tasks` | libgomp's entries |
//! | `ompt`, `kmp` | libomp's tool interface, and those of its entries of which that tells too late |

mod common;
mod dependences;
mod gomp;
mod gomp_tasks;
mod kmp;
mod ompt;
mod spread;
mod strand;
mod task;
mod team;

pub use strand::{excuse, tie};

use super::rebind::Library;
use crate::runtime::context::{Thread, with_thread};
use task::Task;

const FILES: &[&str] = &["libgomp", "libomp", "libiomp"];

pub static COMMON: Library = Library {
    files: FILES,
    marker: c"omp_get_thread_num",
    lacks: None,
    entries: &[common::ENTRIES, spread::ENTRIES],
    beside: common::IDENTITIES,
    inside: common::OWN_CALLS,
};

/// libomp has these entries too, and tells of them through its tool interface.
pub static LIBGOMP: Library = Library {
    files: FILES,
    marker: c"GOMP_parallel",
    lacks: Some(LIBOMP_MARKER),
    entries: &[gomp::ENTRIES, gomp_tasks::ENTRIES],
    beside: &[],
    inside: &[],
};

const LIBOMP_MARKER: &std::ffi::CStr = c"__kmpc_fork_call";

pub static LIBOMP: Library = Library {
    files: FILES,
    marker: LIBOMP_MARKER,
    lacks: None,
    entries: &[kmp::ENTRIES],
    beside: &[],
    // libgomp may be there too, and come first.
    inside: common::OWN_CALLS,
};

/// Runs `event` on the task that the calling thread is in, if it is in one.
fn with_task<R>(event: impl FnOnce(&mut Task, &mut Thread) -> R) -> Option<R> {
    let task = gomp::current().or_else(ompt::current)?;
    with_thread(|thread| event(&mut task.lock(), thread))
}
