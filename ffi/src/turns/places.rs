//! What a world knows of each member, and the kernel's answers about them.

use std::collections::BTreeMap;
use std::sync::Arc;

use racewatch_events::Stack;
use racewatch_sched::{Activity, Kernel, ThreadIndex};

use super::outsiders;
use super::seat::Seat;
use super::tasks::Layers;
use super::timers::Timers;
use crate::runtime::signal::has_handler;
use crate::sys::kernel::{self, MILLISECOND};
use crate::sys::memory;
use crate::sys::signal::postponing_cancellation;
use crate::sys::task::{self, Task};

/// The kinds of waits that a signal ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interruption {
    None,
    /// Sleeps and polls. Other calls start again, as the handler has `SA_RESTART`.
    OfPolls,
    OfAll,
}

pub struct Place {
    pub seat: Arc<Seat>,
    /// The return address that stands for its last step, or 0.
    pub pc: usize,
    /// Where it is parked. It leaves this copy, since no other thread may touch its `Thread`.
    pub parked_at: Option<Stack>,
    /// The descriptors that it waits for.
    pub descriptors: Vec<libc::pollfd>,
    /// Of its last wait.
    pub interruption: Interruption,
    pub layers: Layers,
}

impl Place {
    pub fn new(seat: Arc<Seat>) -> Self {
        Self {
            seat,
            pc: 0,
            parked_at: None,
            descriptors: Vec::new(),
            interruption: Interruption::None,
            layers: Layers::default(),
        }
    }
}

/// Those of the members that have not ended.
pub type Places = BTreeMap<ThreadIndex, Place>;

/// The real kernel, as it concerns these members. It is asked with the world locked, so reading
/// `/proc` must not act on a request to cancel the thread.
pub struct Linux<'world>(pub &'world mut Places, pub &'world Timers);

impl Kernel for Linux<'_> {
    fn now(&self) -> u64 {
        kernel::now(libc::CLOCK_MONOTONIC)
    }

    fn take_ready(&mut self) -> Vec<ThreadIndex> {
        let mut ready = Vec::new();
        for (&thread, Place { descriptors, .. }) in self.0.iter_mut() {
            if !descriptors.is_empty() && kernel::poll(descriptors, 0) {
                descriptors.clear();
                ready.push(thread);
            }
        }
        ready
    }

    fn awaits_input(&self) -> bool {
        self.0.values().any(|place| !place.descriptors.is_empty())
    }

    fn has_running_child(&self) -> bool {
        kernel::has_running_child()
    }

    fn is_shared(&self, address: usize) -> bool {
        postponing_cancellation(|| memory::is_shared(address))
    }

    fn has_alarm(&self) -> bool {
        kernel::alarm().is_some()
    }

    fn has_timer(&self) -> bool {
        !self.1.is_empty() && postponing_cancellation(|| self.1.is_any_running())
    }

    fn has_handler(&self) -> bool {
        has_handler()
    }

    fn count_threads(&self) -> usize {
        postponing_cancellation(task::count_threads)
    }

    fn has_busy_outsider(&self) -> bool {
        postponing_cancellation(outsiders::is_any_busy)
    }

    fn activity(&self, thread: ThreadIndex) -> Option<Activity> {
        let seat = Some(&self.0[&thread].seat).filter(|seat| seat.is_in_program())?;
        let Task {
            sleeps,
            time: hundredths,
            ..
        } = postponing_cancellation(|| Task::thread(seat.running_on()))?;
        let computed = hundredths * 10 * MILLISECOND;
        Some(Activity { sleeps, computed })
    }
}
