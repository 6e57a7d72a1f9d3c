//! Passes the turn: to the thread that the [`Scheduler`] chooses, or to none while the [`Kernel`]
//! may yet wake one. It says when a schedule is over.

mod kernel;
mod outside;
mod watch;

use racewatch_events::Stall;

use crate::choice::ThreadIndex;
use crate::scheduler::{Chosen, Scheduler};
pub use kernel::{Activity, Kernel};
pub use outside::Extent;
use outside::{Lull, Outside};
use watch::Watch;

/// The descriptors that threads wait for are polled once in so many steps, for input from outside.
const POLL_INTERVAL: u64 = 512;
/// How many steps the threads that outlive a closure may take before they are set free.
const LINGERING_STEPS: u64 = 10_000;

/// What happens next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// A thread has the turn.
    Step {
        /// The thread.
        thread: ThreadIndex,
        /// Whether the one that had it could have gone on, and was not spinning.
        preempts: bool,
    },
    /// None has. Dispatch again after so many real nanoseconds, or when a descriptor is ready.
    Poll(u64),
    /// The schedule is over, and has failed if its threads have stalled.
    End(Option<Stall>),
}

/// Knows whose turn it is.
pub struct Dispatcher {
    current: Option<ThreadIndex>,
    has_output: bool,
    /// Whether a deadlock is a failure even after the closure has returned.
    awaits_threads: bool,
    outside: Outside,
    watch: Watch,
}

impl Dispatcher {
    /// At first it is nobody's turn.
    pub fn new(extent: Extent) -> Self {
        Self {
            current: None,
            has_output: false,
            awaits_threads: false,
            outside: Outside::new(extent),
            watch: Watch::default(),
        }
    }

    /// Whether it is the thread's turn. It may have lost that by [wasting](Self::is_turn_wasted) it.
    pub fn has_turn(&self, thread: ThreadIndex) -> bool {
        self.current == Some(thread)
    }

    /// The program writes, which may make a descriptor ready.
    pub fn note_output(&mut self) {
        self.has_output = true;
    }

    /// The program connects a socket, or wakes a thread outside. An answer takes real time.
    pub fn note_talk(&mut self) {
        self.outside.is_talked_to = true;
    }

    /// A process waits only for a moment for what is not known to come.
    pub fn expect_deadlock(&mut self) {
        self.outside.is_hasty = true;
    }

    /// Whether it has.
    pub fn has_talked(&self) -> bool {
        self.outside.is_talked_to
    }

    /// The closure has returned. The threads that outlive it may stall, and that is no failure.
    pub fn note_return(&mut self, scheduler: &Scheduler) {
        self.outside.returned = Some(scheduler.run.steps());
    }

    /// It is one after all if they stay blocked.
    pub fn await_threads(&mut self) {
        self.awaits_threads = true;
    }

    /// Passes the turn on, from a thread that has come to a step or a wait, has ended, or wastes it.
    pub fn dispatch(&mut self, scheduler: &mut Scheduler, kernel: &mut impl Kernel) -> Next {
        let (had_turn, steps) = (self.current.take().is_some(), scheduler.run.steps());
        if std::mem::take(&mut self.has_output) || steps % POLL_INTERVAL == 0 {
            outside::take_input(scheduler, kernel);
        }
        let returned = self.outside.returned;
        if self.outside.is_talked_to || scheduler.is_exhaustive() && scheduler.is_any_gone() {
            scheduler.run.note_disturbance();
        }
        if returned.is_some_and(|at| steps - at > LINGERING_STEPS) {
            scheduler.relent();
            return Next::End(None);
        } else if scheduler.count() == 0 {
            return Next::End(None);
        }
        let stall = loop {
            match scheduler.choose() {
                Chosen::Step { thread, preempts } => {
                    (self.current, self.outside.lull) = (Some(thread), None);
                    let preempts = preempts && had_turn;
                    return Next::Step { thread, preempts };
                }
                Chosen::NoProgress if self.outside.is_at_work(scheduler, kernel) => {
                    scheduler.progress();
                    scheduler.await_outside(true);
                }
                Chosen::NoProgress => break Stall::NoProgress,
                Chosen::Idle => match self.outside.wait(scheduler, kernel) {
                    Lull::Over => {}
                    Lull::Lasts(time) => {
                        scheduler.await_outside(true);
                        scheduler.run.note_disturbance();
                        return Next::Poll(time);
                    }
                    Lull::ForEver => break Stall::Deadlock,
                },
            }
        };
        let fails = returned.is_none() || self.awaits_threads && stall == Stall::Deadlock;
        Next::End(fails.then_some(stall))
    }

    /// Whether the turn should go on without the thread that has it, which is blocked where we
    /// cannot see or takes no steps. It takes several calls to tell.
    pub fn is_turn_wasted(&mut self, scheduler: &Scheduler, kernel: &impl Kernel) -> bool {
        (self.watch).is_wasted(self.current, scheduler.time.now(), kernel)
    }
}
