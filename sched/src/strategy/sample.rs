//! What all samplers share: the choices other than the thread, and when not to switch.
//!
//! Each schedule draws its own odds, since no one rate suits every bug.

use super::order::Order;
use super::{Strategy, Turn};
use crate::choice::{Choice, Operation, Place, ThreadIndex};
use crate::random::Random;
use crate::tasks::TaskIndex;

/// After `n` times this many steps, only each `n`th may be a switch. A switch costs as much as
/// dozens of steps, and their number so grows with the logarithm of a schedule's length.
const DENSE_STEPS: u64 = 2048;

pub(super) struct Sample {
    random: Random,
    threads: Box<dyn Strategy>,
    /// Each is taken once in so many times, or never if that is 0.
    stale: usize,
    spurious: usize,
    timeout: usize,
    spin: usize,
    /// Whether a thread goes on while it spawns. Otherwise the first threads of many are nearly
    /// always over before the last exists.
    spawns_first: bool,
    /// The step before which there is no switch.
    quiet_until: u64,
    /// It is drawn when it is first needed, so that it leaves the other schedules as they are.
    order: Option<Order>,
}

impl Sample {
    pub(super) fn new(mut random: Random, threads: Box<dyn Strategy>) -> Self {
        Self {
            stale: random.among(&[0, 2, 2, 4, 16]),
            spurious: random.among(&[0, 0, 3, 16]),
            timeout: random.among(&[0, 0, 0, 1, 2, 8]),
            spin: random.among(&[0, 1, 1, 3]),
            spawns_first: random.one_in(2),
            quiet_until: 0,
            order: None,
            random,
            threads,
        }
    }

    fn order(&mut self) -> &mut Order {
        let new = || Order::new(Random::new(self.random.bits()));
        self.order.get_or_insert_with(new)
    }
}

impl Strategy for Sample {
    fn thread(&mut self, turn: &Turn) -> usize {
        if let Some(running) = turn.running() {
            let spawns = self.spawns_first && running.next == Operation::Spawn;
            if spawns || turn.steps < self.quiet_until {
                return turn.plain;
            }
        }
        if self.threads.needs_thinning() {
            let stride = self.random.below((turn.steps / DENSE_STEPS) as usize * 2);
            self.quiet_until = turn.steps + stride as u64;
        }
        self.threads.thread(turn)
    }

    fn pick(&mut self, place: Place, options: usize) -> usize {
        let odds = match place.choice {
            Choice::Thread | Choice::Waiter | Choice::Task | Choice::Branch => {
                return self.random.below(options);
            }
            Choice::Yield => return self.order().yields().into(),
            Choice::Store => self.stale,
            Choice::Spurious => self.spurious,
            Choice::Timeout => self.timeout,
            Choice::Spin => self.spin,
        };
        match self.random.one_in(odds) {
            true => 1 + self.random.below(options - 1),
            false => 0,
        }
    }

    fn task(&mut self, _: Place, tasks: &[TaskIndex]) -> usize {
        self.order().choose(tasks)
    }

    fn demote(&mut self, thread: ThreadIndex) {
        self.threads.demote(thread);
    }

    fn promote(&mut self, thread: ThreadIndex) {
        self.threads.promote(thread);
    }
}
