//! What becomes of a *lull*, in which no thread can run: whether time jumps, real time passes, or
//! the threads are deadlocked. That depends on what may yet come from outside.

use racewatch_events::Cause;

use super::kernel::Kernel;
use crate::scheduler::Scheduler;
use crate::time::{MILLISECOND, SECOND};
use crate::wait::Wait;

/// How long threads wait for something that might come from outside, before they are deadlocked.
const GRACE: u64 = 2 * SECOND;
/// The same, for a schedule that is expected to deadlock.
const BRIEF_GRACE: u64 = 10 * MILLISECOND;

/// The grace begins anew while a thread outside is busy, which is looked for so often...
const LOOK_INTERVAL: u64 = 100 * MILLISECOND;
/// ... up to this time in all, since that thread may have work of its own for ever.
/// The harness takes a try of 30 s for a hang.
const LONGEST_GRACE: u64 = 25 * SECOND;

/// Which threads a schedule is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All of a process.
    Process,
    /// Those of one closure.
    Closure,
    /// The same, where a deadlock is expected, and so is soon believed.
    HastyClosure,
    /// The same, where it may be right that threads stay blocked.
    WaitingClosure,
}

pub(super) enum Lull {
    /// A thread may be able to run now.
    Over,
    /// Look again after this much real time.
    Lasts(u64),
    ForEver,
}

pub(super) struct Outside {
    extent: Extent,
    /// The step at which the closure has returned.
    pub(super) returned: Option<u64>,
    /// The program has connected a socket, or woken a thread outside.
    pub(super) is_talked_to: bool,
    /// A process is expected to deadlock.
    pub(super) is_hasty: bool,
    pub(super) lull: Option<Times>,
}

/// The real times of a lull.
#[derive(Clone, Copy)]
pub(super) struct Times {
    start: u64,
    last_look: u64,
    /// When a thread outside was last found busy.
    busy: u64,
}

/// Wakes the threads whose descriptors are ready, and returns whether there are any.
pub(super) fn take_input(scheduler: &mut Scheduler, kernel: &mut impl Kernel) -> bool {
    let ready = kernel.take_ready();
    for &thread in &ready {
        scheduler.rouse(thread);
        scheduler.await_outside(false);
    }
    !ready.is_empty()
}

/// Wakes those who wait for what a child may share, as its wake-ups do not reach us.
fn retry_waits(scheduler: &mut Scheduler) -> bool {
    let waits = scheduler.waits().filter(|(_, wait)| wait.is_shareable());
    let waiters: Vec<_> = waits.map(|(thread, _)| thread).collect();
    waiters.iter().for_each(|&one| _ = scheduler.rouse(one));
    !waiters.is_empty()
}

/// Whether the threads wait for each other alone, so that a child makes no difference.
fn is_beyond_children(scheduler: &Scheduler, kernel: &impl Kernel) -> bool {
    let is_shared =
        |wait: Wait| wait.is_shareable() && wait.object.is_some_and(|it| kernel.is_shared(it));
    !scheduler.is_any_gone()
        && scheduler.waits().all(|(_, wait)| wait.deadline.is_none())
        && !kernel.has_alarm()
        && !kernel.has_timer()
        && !kernel.has_handler()
        && !scheduler
            .waits()
            .any(|(_, wait)| wait.cause == Cause::Sleep || is_shared(wait))
}

impl Outside {
    pub(super) fn new(extent: Extent) -> Self {
        Self {
            extent,
            returned: None,
            is_talked_to: false,
            is_hasty: false,
            lull: None,
        }
    }

    /// Whether something is under way that takes real time: a thread that has lost its turn, a timer,
    /// and for a process also a child or an alarm.
    pub(super) fn is_at_work(&self, scheduler: &Scheduler, kernel: &impl Kernel) -> bool {
        scheduler.is_any_gone()
            || kernel.has_timer()
            || self.extent == Extent::Process && (kernel.has_running_child() || kernel.has_alarm())
    }

    /// Whether the threads of a closure have handed work to others, such as a global pool's.
    fn owes_work(&self) -> bool {
        self.is_talked_to && self.extent != Extent::Process && self.returned.is_none()
    }

    /// Whether a watchdog of a closure may be waiting for a pool's thread that was awake already.
    fn may_await_pool(&self, scheduler: &Scheduler, kernel: &impl Kernel, deadline: u64) -> bool {
        let is_timeout = |wait: Wait| wait.deadline == Some(deadline) && wait.object.is_some();
        self.extent != Extent::Process
            && self.returned.is_none()
            && scheduler.is_far(deadline)
            && scheduler.waits().any(|(_, wait)| is_timeout(wait))
            && kernel.has_busy_outsider()
    }

    /// Lets time pass: virtual time if only the schedule's threads matter, and else real time.
    pub(super) fn wait(&mut self, scheduler: &mut Scheduler, kernel: &mut impl Kernel) -> Lull {
        if take_input(scheduler, kernel) {
            return Lull::Over;
        }
        let awaits_input = kernel.awaits_input();
        let is_hopeful = awaits_input && (self.is_talked_to || kernel.has_running_child())
            || self.is_at_work(scheduler, kernel) && !is_beyond_children(scheduler, kernel);
        let deadline = (scheduler.waits().filter_map(|(_, wait)| wait.deadline)).min();
        let is_own = |deadline| !self.may_await_pool(scheduler, kernel, deadline);
        if !is_hopeful && !self.owes_work() && deadline.is_some_and(is_own) {
            return give_up(scheduler, deadline);
        }

        let now = kernel.now();
        let times = self.lull.get_or_insert(Times {
            start: now,
            last_look: now,
            busy: now,
        });
        let (start, last) = (times.start, std::mem::replace(&mut times.last_look, now));
        let is_new_interval = (now - start) / LOOK_INTERVAL > (last - start) / LOOK_INTERVAL;
        if is_new_interval && now - start < LONGEST_GRACE && kernel.has_busy_outsider() {
            times.busy = now;
        }
        let quiet = now - times.busy;
        if deadline.is_some() || is_hopeful || awaits_input {
            scheduler.time.pass(now - last);
        }
        let is_late = deadline.is_some_and(|deadline| deadline <= scheduler.time.now());
        let has_child = || self.extent == Extent::Process && kernel.has_running_child();
        if is_late || now > start && has_child() && retry_waits(scheduler) {
            Lull::Over
        } else if !is_hopeful && quiet >= self.grace(scheduler, kernel) {
            give_up(scheduler, deadline)
        } else {
            // A thread that comes back, or is woken from outside, waits for the next look.
            Lull::Lasts(((now - start) / 8).clamp(MILLISECOND / 20, MILLISECOND))
        }
    }

    /// How long to wait for what is not known to come.
    fn grace(&self, scheduler: &Scheduler, kernel: &impl Kernel) -> u64 {
        // A thread that has ended lingers for a moment, so this is asked again and again.
        let has_others = || kernel.count_threads() > scheduler.count();
        let most = if self.is_hasty { BRIEF_GRACE } else { GRACE };
        match self.extent {
            Extent::Process if kernel.has_handler() || has_others() => most,
            Extent::Process if kernel.awaits_input() => most,
            Extent::Process => 0,
            _ if self.returned.is_some() => 0,
            Extent::HastyClosure if !self.is_talked_to => BRIEF_GRACE,
            Extent::WaitingClosure if !self.is_talked_to => 0,
            // A pool's thread that is awake takes work without a wake-up, and so unseen.
            _ => GRACE,
        }
    }
}

/// Nothing comes from outside, so only the next deadline can end the lull.
fn give_up(scheduler: &mut Scheduler, deadline: Option<u64>) -> Lull {
    let Some(deadline) = deadline else {
        return Lull::ForEver;
    };
    scheduler.time.pass_until(deadline);
    Lull::Over
}
