//! Tells the runtime of our tasks, as instrumented code does of tokio's: see `racewatch_abi::tasks`.
//! Stories and deadlocks then name them, and the `.await`s at which they are pending.

use std::ptr;
use std::task::Poll;

use racewatch_abi::tasks::Executor;

use crate::annotate::Finally;

/// Declares entry points, which do nothing outside `cargo racewatch`.
macro_rules! entry_points {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[cfg(racewatch)]
        unsafe extern "C" {
            // The runtime takes an address as a name, and checks a token.
            safe fn $name($($argument: $type),*) $(-> $result)?;
        }
        #[cfg(not(racewatch))]
        fn $name($(_: $type),*) $(-> $result)? {
            $(<$result>::default())?
        }
    )*};
}

// The pass calls them too, perhaps in the same module, so the types must be the very same.
entry_points! {
    fn __racewatch_task_spawn(task: *const (), executor: u32);
    fn __racewatch_task_enter(task: *const ()) -> u64;
    fn __racewatch_task_offer(context: *const ()) -> u64;
    fn __racewatch_task_end(task: *const ());
    fn __racewatch_task_wake(task: *const ());
    fn __racewatch_task_block_on(flags: u32) -> u64;
    fn __racewatch_task_leave(token: u64);
}

/// Runs `work`, which drives a future that is no spawned task.
pub(super) fn blocking_on<R>(work: impl FnOnce() -> R) -> R {
    let token = __racewatch_task_block_on(0);
    let _leave = Finally(|| __racewatch_task_leave(token));
    work()
}

/// An address that no other living task has.
#[derive(Clone, Copy)]
pub(super) struct Name(pub(super) usize);

impl Name {
    fn pointer(self) -> *const () {
        ptr::without_provenance(self.0)
    }

    pub(super) fn spawn(self) {
        __racewatch_task_spawn(self.pointer(), Executor::Searching as u32);
    }

    pub(super) fn wake(self) {
        __racewatch_task_wake(self.pointer());
    }

    /// Runs `work`, which sees the task to its end, and must not panic.
    pub(super) fn running<R>(self, work: impl FnOnce() -> R) -> R {
        let token = __racewatch_task_enter(self.pointer());
        let result = work();
        __racewatch_task_end(self.pointer());
        __racewatch_task_leave(token);
        result
    }

    pub(super) fn polling<T>(self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        let token = __racewatch_task_enter(self.pointer());
        __racewatch_task_offer(ptr::null());
        let poll = poll();
        if poll.is_ready() {
            __racewatch_task_end(self.pointer());
        }
        __racewatch_task_leave(token);
        poll
    }
}
