//! The entry points of the crate `racewatch`, which `racewatch_abi::harness` describes.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use racewatch_abi::harness::{
    Body, Coverage, NO_COMMAND, Outcome, Request, Review, Table, VERSION,
};

use crate::runtime::context::{Inside, with_runtime, with_thread};
use crate::sys::given::Given;
use crate::turns::closure::{self, Call, Plan, Search, commands};
use crate::turns::process;

/// A box that [`open`] has leaked. One thread at a time gives it back, and none after [`close`].
#[repr(transparent)]
struct Handle(NonNull<Search>);

impl Handle {
    fn with<R>(mut self, work: impl FnOnce(&mut Search, Inside<'_>) -> R) -> R {
        // SAFETY: the type's contract.
        enter(|inside| work(unsafe { self.0.as_mut() }, inside))
    }
}

fn enter<R>(work: impl FnOnce(Inside<'_>) -> R) -> R {
    with_runtime(work).expect("a search cannot be used from inside the runtime")
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_harness(version: u32) -> Option<&'static Table<Given<Plan>, Handle>> {
    static TABLE: Table<Given<Plan>, Handle> = Table {
        request,
        open,
        run,
        simplify,
        close,
        begin_command,
        end_command,
        publish,
        argument,
        review,
        coverage,
    };
    (1..=VERSION).contains(&version).then_some(&TABLE)
}

extern "C" fn request() -> *const Request {
    enter(closure::request)
}

extern "C" fn open(plan: Given<Plan>) -> Handle {
    process::give_up();
    enter(|inside| Handle(Box::leak(Search::open(&plan.read(), inside)).into()))
}

extern "C" fn run(search: Handle, body: Body, argument: *mut c_void) -> *const Outcome {
    let call = Call { body, argument };
    search.with(|search, inside| search.run(call, inside).map_or(ptr::null(), ptr::from_ref))
}

extern "C" fn simplify(
    search: Handle,
    body: Body,
    argument: *mut c_void,
    budget: u32,
) -> *const Outcome {
    let call = Call { body, argument };
    search.with(|search, inside| ptr::from_ref(search.explain(call, budget, inside)))
}

extern "C" fn review(search: Handle, review: Review) {
    search.with(|search, _| search.review = Some(review));
}

extern "C" fn coverage(search: Handle) -> Coverage {
    search.with(|search, inside| {
        let coverage = search.coverage();
        process::note_coverage(inside, coverage == Coverage::ALL);
        coverage
    })
}

extern "C" fn close(search: Handle) {
    // SAFETY: a handle's contract.
    enter(|_| drop(unsafe { Box::from_raw(search.0.as_ptr()) }));
}

extern "C" fn begin_command(mark: u64) -> u64 {
    commands::cross(mark).unwrap_or(0)
}

extern "C" fn end_command() -> u64 {
    commands::cross(NO_COMMAND).unwrap_or(0)
}

extern "C" fn publish(search: Handle) {
    let test = with_thread(|own| own.describe_threads([own.number()].into_iter()).pop()?.name);
    search.with(|search, inside| search.publish(test.flatten(), inside));
}

extern "C" fn argument() -> *mut c_void {
    closure::argument().unwrap_or(ptr::null_mut())
}
