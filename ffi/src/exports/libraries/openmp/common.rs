//! Locks, critical sections and `ordered`, and the libraries' own calls of libc.

use std::ffi::c_char;

use racewatch_events::Hold;
use racewatch_rt::LockTraits;

use super::super::hook;
use super::super::rebind::Call;
use super::strand::tie;
use super::with_task;
use crate::exports::intercept::thread;
use crate::runtime::context::with_thread;

wrappers! {
    ENTRIES:
    ahead(tie) [omp_get_thread_num omp_get_thread_num_ omp_get_ancestor_thread_num];
    around(set_lock) [omp_set_lock omp_set_lock_ omp_set_nest_lock omp_set_nest_lock_];
    around(test_lock) [omp_test_lock omp_test_lock_ omp_test_nest_lock omp_test_nest_lock_];
    around(unset_lock) [omp_unset_lock omp_unset_lock_ omp_unset_nest_lock omp_unset_nest_lock_];
    around(enter_unnamed) [GOMP_critical_start];
    around(leave_unnamed) [GOMP_critical_end];
    around(enter_named) [GOMP_critical_name_start];
    around(leave_named) [GOMP_critical_name_end];
    around(enter_atomic) [GOMP_atomic_start];
    around(leave_atomic) [GOMP_atomic_end];
    around(enter_ordered) [GOMP_ordered_start];
    around(leave_ordered) [GOMP_ordered_end];
}

wrappers! {
    IDENTITIES:
    ahead(tie) [pthread_self pthread_getspecific gettid sched_getcpu];
}

// Their records are guarded by atomics that we cannot see, and their locks only put threads to sleep.
wrappers! {
    OWN_CALLS:
    around(unseen) [
        malloc calloc realloc memalign posix_memalign aligned_alloc free
        memcpy memmove memset memcmp __memcpy_chk __memmove_chk __memset_chk
        pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock pthread_mutex_trylock
        pthread_mutex_unlock pthread_cond_init pthread_cond_destroy pthread_cond_signal
        pthread_cond_wait pthread_cond_timedwait sem_init sem_post sem_wait syscall
    ];
    around(spawn) [pthread_create];
    around(read_setting) [getenv];
}

/// Stand for the locks that have no address.
static UNNAMED: [usize; 2] = [0; 2];
const CRITICAL: usize = 0;
const ATOMIC: usize = 1;

const TRAITS: LockTraits = LockTraits {
    reentrant: false,
    checked: false,
    native: true,
    immortal: true,
    constructed: false,
};

fn unnamed(which: usize) -> usize {
    std::ptr::from_ref(&UNNAMED[which]).addr()
}

pub fn unseen(call: Call) -> usize {
    hook::ignoring(hook::ALL, || call.forward())
}

/// `OMP_TOOL=disabled` would keep libomp from telling us anything.
fn read_setting(call: Call) -> usize {
    match call.pointer::<c_char>(0).text() == Some(c"OMP_TOOL") {
        true => 0,
        false => call.forward(),
    }
}

/// A thread that the library never joins is no leak of the program's.
fn spawn(call: Call) -> usize {
    let status = call.forward();
    if status as u32 == 0 {
        thread::detach(call.pointer(0).read());
    }
    status
}

// Programs hand these locks from task to task, so they only make edges.

fn set_lock(call: Call) -> usize {
    let result = call.forward();
    hook::acquire(call.words[0]);
    result
}

fn test_lock(call: Call) -> usize {
    let result = call.forward();
    if result as u32 != 0 {
        hook::acquire(call.words[0]);
    }
    result
}

fn unset_lock(call: Call) -> usize {
    hook::release(call.words[0]);
    call.forward()
}

fn enter_atomic(call: Call) -> usize {
    let result = call.forward();
    hook::acquire(unnamed(ATOMIC));
    result
}

fn leave_atomic(call: Call) -> usize {
    hook::release(unnamed(ATOMIC));
    call.forward()
}

pub fn enter_critical(call: Call, lock: usize) -> usize {
    let exclusive = true;
    let hold = Hold { lock, exclusive };
    with_thread(|thread| thread.want_lock(hold, TRAITS, call.pc));
    let result = call.forward();
    with_thread(|thread| thread.take_lock(hold, TRAITS, 1, call.pc));
    result
}

pub fn leave_critical(call: Call, lock: usize) -> usize {
    let exclusive = true;
    with_thread(|thread| thread.give_lock(Hold { lock, exclusive }, TRAITS, false, call.pc));
    call.forward()
}

fn enter_unnamed(call: Call) -> usize {
    enter_critical(call, unnamed(CRITICAL))
}

fn leave_unnamed(call: Call) -> usize {
    leave_critical(call, unnamed(CRITICAL))
}

fn enter_named(call: Call) -> usize {
    enter_critical(call, call.words[0])
}

fn leave_named(call: Call) -> usize {
    leave_critical(call, call.words[0])
}

pub fn enter_ordered(call: Call) -> usize {
    let result = call.forward();
    with_task(|task, thread| task.team.ordered(task.place.construct).acquire(thread));
    result
}

pub fn leave_ordered(call: Call) -> usize {
    with_task(|task, thread| task.team.ordered(task.place.construct).release(thread));
    call.forward()
}
