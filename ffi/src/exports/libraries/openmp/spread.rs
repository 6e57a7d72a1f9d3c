//! A race between two pieces of work shows only if different threads do them. So a team is as large
//! as on a larger machine, and a quick thread leaves some work for the slow ones.
//!
//! OpenMP leaves both to the implementation. No waiting here makes an edge.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use racewatch_rt::Backoff;

use super::super::rebind::Call;
use super::strand::Uses;
use super::team::Team;
use super::{kmp, with_task};
use crate::sys::environment;
use crate::sys::errno::keeping_errno;
use crate::sys::kernel::{self, MILLISECOND};
use crate::turns;

/// The least size of a team, unless the program or its user chooses.
pub const THREADS: usize = 8;
/// Threads wait so often at each place in the code, and no more once one has waited in vain.
const WAITS: u16 = 64;
const PATIENCE: u64 = 200 * MILLISECOND;

wrappers! {
    ENTRIES:
    ahead(widen) [omp_get_max_threads omp_get_max_threads_ omp_set_num_threads omp_set_num_threads_];
    // Programs size their arrays by it.
    around(count_processors) [omp_get_num_procs];
    around(offer_single) [GOMP_single_start];
    around(ask_for_iterations) [
        GOMP_loop_start GOMP_loop_ull_start GOMP_loop_ordered_start GOMP_loop_ull_ordered_start
        GOMP_loop_static_next GOMP_loop_ull_static_next
        GOMP_loop_dynamic_start GOMP_loop_dynamic_next GOMP_loop_guided_start GOMP_loop_guided_next
        GOMP_loop_runtime_start GOMP_loop_runtime_next
        GOMP_loop_nonmonotonic_dynamic_start GOMP_loop_nonmonotonic_dynamic_next
        GOMP_loop_nonmonotonic_guided_start GOMP_loop_nonmonotonic_guided_next
        GOMP_loop_nonmonotonic_runtime_start GOMP_loop_nonmonotonic_runtime_next
        GOMP_loop_maybe_nonmonotonic_runtime_start GOMP_loop_maybe_nonmonotonic_runtime_next
        GOMP_loop_ordered_static_start GOMP_loop_ordered_static_next
        GOMP_loop_ordered_dynamic_start GOMP_loop_ordered_dynamic_next
        GOMP_loop_ordered_guided_start GOMP_loop_ordered_guided_next
        GOMP_loop_ordered_runtime_start GOMP_loop_ordered_runtime_next
        GOMP_loop_ull_dynamic_start GOMP_loop_ull_dynamic_next
        GOMP_loop_ull_guided_start GOMP_loop_ull_guided_next
        GOMP_loop_ull_runtime_start GOMP_loop_ull_runtime_next
        GOMP_loop_ull_nonmonotonic_dynamic_start GOMP_loop_ull_nonmonotonic_dynamic_next
        GOMP_loop_ull_nonmonotonic_guided_start GOMP_loop_ull_nonmonotonic_guided_next
        GOMP_loop_ull_nonmonotonic_runtime_start GOMP_loop_ull_nonmonotonic_runtime_next
        GOMP_loop_ull_maybe_nonmonotonic_runtime_start GOMP_loop_ull_maybe_nonmonotonic_runtime_next
        GOMP_loop_ull_ordered_static_start GOMP_loop_ull_ordered_static_next
        GOMP_loop_ull_ordered_dynamic_start GOMP_loop_ull_ordered_dynamic_next
        GOMP_loop_ull_ordered_guided_start GOMP_loop_ull_ordered_guided_next
        GOMP_loop_ull_ordered_runtime_start GOMP_loop_ull_ordered_runtime_next
    ];
    around(ask_for_work) [GOMP_sections_start GOMP_sections2_start GOMP_sections_next];
}

thread_local! {
    /// The thread's default size is settled, or inherited from a team.
    static IS_WIDE: Cell<bool> = const { Cell::new(false) };
}

fn is_left_to_us() -> bool {
    environment::variable("OMP_NUM_THREADS").is_none()
}

pub fn joins_team() {
    IS_WIDE.set(true);
}

/// Comes before a thread's first use of its default size.
pub fn widen() {
    if !IS_WIDE.replace(true) {
        widen_again();
    }
}

/// For a thread whose settings are new.
pub fn widen_again() {
    let [default, processors] = [&omp_get_max_threads::WRAPPER, &omp_get_num_procs::WRAPPER]
        .map(|it| it.call(&[]).map(|count| count as u32 as usize));
    if default == processors && default < Some(THREADS) && is_left_to_us() {
        omp_set_num_threads::WRAPPER.call(&[THREADS]);
    }
    // Those calls have started the library.
    kmp::check_model();
}

fn count_processors(call: Call) -> usize {
    (call.forward() as u32 as usize).max(if is_left_to_us() { THREADS } else { 0 })
}

/// Where a thread is among the constructs that share out work. All of a team meet the same ones.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The thread's number in its team.
    pub number: usize,
    pub construct: u64,
    /// It has asked for work in that construct, and will again.
    is_asking: bool,
}

impl Place {
    pub fn of(number: usize) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }
}

/// The team's progress, which lives as long as the calling thread's task.
fn progress(team: &Arc<Team>) -> *const [AtomicU64] {
    team.progress.get().map_or(&[], |it| &**it)
}

fn wait(site: usize, is_over: impl Fn() -> bool) {
    static USES: Uses = Uses::new();
    if is_over() || turns::is_on() || !USES.spend(site, WAITS) {
        return;
    }
    let now = || kernel::now(libc::CLOCK_MONOTONIC);
    let (end, mut backoff) = (now() + PATIENCE, Backoff::default());
    while !is_over() {
        if now() > end {
            return USES.at(site).store(WAITS, Relaxed);
        }
        keeping_errno(|| backoff.wait());
    }
}

/// Tasks that are tied to one thread cannot race. So after one, its thread leaves the next to another.
pub fn offer_next_task(site: usize, queue: &Weak<()>) {
    // The team holds a count too.
    let waiting = || queue.strong_count() - 1;
    let before = waiting();
    wait(site, || before == 0 || waiting() < before);
}

/// Enters a new construct unless the thread is asking in one, and lets `event` see the team.
fn in_construct(goes_on: bool, event: impl FnOnce(Place, &[AtomicU64])) {
    let entered = with_task(|task, _| {
        let is_new = !std::mem::replace(&mut task.place.is_asking, goes_on);
        task.place.construct += u64::from(is_new);
        is_new.then(|| (task.place, progress(&task.team)))
    });
    // SAFETY: the task holds the team, and does not end during its own call.
    let entered = entered.flatten().map(|it| (it.0, unsafe { &*it.1 }));
    if let Some((place, threads)) = entered.filter(|it| it.0.number < it.1.len()) {
        event(place, threads);
    }
}

/// No thread starts on its first piece before the others have taken theirs.
fn share(call: Call, has_work: fn(usize) -> bool) -> usize {
    let result = call.forward();
    in_construct(has_work(result), |place, threads| {
        threads[place.number].store(place.construct, Relaxed);
        let have_asked = || threads.iter().all(|it| it.load(Relaxed) >= place.construct);
        wait(call.caller, || !has_work(result) || have_asked());
    });
    result
}

/// For a function that returns a `bool`.
pub fn ask_for_iterations(call: Call) -> usize {
    share(call, |result| result as u8 != 0)
}

/// For one that returns an `int`.
pub fn ask_for_work(call: Call) -> usize {
    share(call, |result| result as u32 != 0)
}

/// The first and the last thread stand back: a `single` most often uses data that those have written.
pub fn offer_single(call: Call) -> usize {
    let mut result = None;
    in_construct(false, |place, threads| {
        let is_outer = place.number == 0 || place.number > 1 && place.number == threads.len() - 1;
        let is_taken = || threads.iter().any(|it| it.load(Relaxed) >= place.construct);
        wait(call.caller, || {
            !is_outer || threads.len() == 1 || is_taken()
        });
        result = Some(call.forward());
        threads[place.number].store(place.construct, Relaxed);
    });
    result.unwrap_or_else(|| call.forward())
}
