//! Tasks, waits, arenas and observers.
//!
//! A task starts after its spawn. It tells of its end by an atomic of the headers, which a wait loads.

use super::super::hook::{acquire, acquire_word, release, release_word};
use super::{hook_class, note_gap, sharing};
use crate::runtime::context::with_runtime;
use crate::sys::given::Given;
use crate::sys::unwinder::finally;

/// Where a `wait_context` has its count.
const WAIT_COUNT: usize = 8;

fn hand_over(task: Given) {
    // After the two destructors come `execute` and `cancel`.
    hook_class(task, &[(2, run as _), (3, run as _)]);
    release(task.addr());
}

/// It throws what a task has thrown.
fn waiting(context: usize, pc: usize, wait: impl FnOnce()) {
    finally(wait, || {
        sharing::has_waited();
        acquire_word(context + WAIT_COUNT, size_of::<u64>(), pc)
    });
}

/// In later versions each thread counts its own tasks of a group in the library. This is the group's
/// `wait_context_vertex`, which has its `wait_context` after its table.
fn group_of(counter: Given<usize>) -> usize {
    counter.at(1).read()
}

type Suspend = extern "C" fn(Given, usize);

#[derive(Clone, Copy)]
struct Suspension {
    callback: Suspend,
    argument: Given,
    point: usize,
}

extern "C" fn on_suspend(record: Given, point: usize) {
    let suspension: Suspension = record.cast().read();
    record.cast().set(Suspension {
        point,
        ..suspension
    });
    (suspension.callback)(suspension.argument, point);
    release(point);
}

hooks! {
    // `slot` is the scheduler's record of a place in an arena. Threads have one in turn, and
    // programs keep data by its index.
    fn run(task: Given, slot: usize) -> Given = |real, _| {
        sharing::starting(task);
        acquire(task.addr());
        acquire(slot);
        let next = finally(|| real(task, slot), || release(slot));
        if !next.is_null() {
            // The scheduler may put it off.
            hand_over(next);
        }
        next
    };

    fn count_end(counter: Given<usize>, tasks: u32) = |real, pc| {
        release_word(group_of(counter) + size_of::<usize>() + WAIT_COUNT, size_of::<u64>(), pc);
        real(counter, tasks)
    };

    fn delegated(work: Given) -> bool = |real, _| {
        acquire(work.addr());
        finally(|| real(work), || release(work.addr()))
    };

    // Its calls are not ordered among themselves, so their ends have the next byte.
    fn observed(observer: Given, is_worker: bool) = |real, _| {
        acquire(observer.addr());
        finally(|| real(observer, is_worker), || release(observer.addr() + 1))
    };
}

hooks! { HOOKS:
    fn spawn as
        "_ZN3tbb6detail2r15spawnERNS0_2d14taskERNS2_18task_group_contextE"
        "_ZN3tbb6detail2r15spawnERNS0_2d14taskERNS2_18task_group_contextEt"
        "_ZN3tbb6detail2r16submitERNS0_2d14taskERNS2_18task_group_contextEPNS1_5arenaEm"
        "_ZN3tbb6detail2r17enqueueERNS0_2d14taskEPNS2_15task_arena_baseE"
        "_ZN3tbb6detail2r17enqueueERNS0_2d14taskERNS2_18task_group_contextEPNS2_15task_arena_baseE"
        (task: Given, second: usize, third: usize, fourth: usize) = |real, _| {
        hand_over(task);
        sharing::spawning(task, || real(task, second, third, fourth))
    };

    fn execute_and_wait as
        "_ZN3tbb6detail2r116execute_and_waitERNS0_2d14taskERNS2_18task_group_contextERNS2_12wait_contextES6_"
        (task: Given, group: usize, context: usize, waiting_group: usize) = |real, pc| {
        hand_over(task);
        waiting(context, pc, || real(task, group, context, waiting_group))
    };
    fn wait as "_ZN3tbb6detail2r14waitERNS0_2d112wait_contextERNS2_18task_group_contextE"
        (context: usize, group: usize) = |real, pc| waiting(context, pc, || real(context, group));

    fn get_thread_reference_vertex as
        "_ZN3tbb6detail2r127get_thread_reference_vertexEPNS0_2d126wait_tree_vertex_interfaceE"
        (group: usize) -> Given<usize> = |real, _| {
        let counter = real(group);
        match group_of(counter) == group {
            true => hook_class(counter.cast(), &[(1, count_end as _)]),
            false => _ = with_runtime(note_gap),
        }
        counter
    };

    // If the arena is full, one of its threads does the work.
    fn execute as "_ZN3tbb6detail2r17executeERNS0_2d115task_arena_baseERNS2_13delegate_baseE"
        (arena: usize, work: Given) = |real, _| {
        hook_class(work, &[(0, delegated as _)]);
        release(work.addr());
        finally(|| real(arena, work), || acquire(work.addr()))
    };

    fn observe as "_ZN3tbb6detail2r17observeERNS0_2d123task_scheduler_observerEb"
        (observer: Given, starts: bool) = |real, _| {
        if starts {
            hook_class(observer, &[(0, observed as _), (1, observed as _)]);
            release(observer.addr());
        }
        real(observer, starts);
        if !starts {
            acquire(observer.addr() + 1);
        }
    };

    // The task goes on after its callback and after `resume`, on any thread.
    fn suspend as "_ZN3tbb6detail2r17suspendEPFvPvPNS1_18suspend_point_typeEES2_"
        (callback: Suspend, argument: Given) = |real, _| {
        let mut suspension = Suspension { callback, argument, point: 0 };
        real(on_suspend, Given::of(&mut suspension).cast());
        acquire(suspension.point);
    };
    fn resume as "_ZN3tbb6detail2r16resumeEPNS1_18suspend_point_typeE" (point: usize) = |real, _| {
        release(point);
        real(point)
    };
}
