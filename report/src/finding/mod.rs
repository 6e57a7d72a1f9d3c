//! A finding with names: all that a renderer needs, also after the process has gone.

mod cause;
mod fingerprint;
mod inversion;
mod key;
mod lapse;
mod lock;
mod race;

use racewatch_events::{LapseKind, Misuse, Stall, ThreadNumber};
use serde::{Deserialize, Serialize};

use crate::frame::Stack;
use crate::search::{Halt, Schedule};
pub(crate) use cause::OrderName;
pub use cause::{Cause, Guard, Half};
pub(crate) use fingerprint::SiteHash;
pub(crate) use inversion::choosers;
pub use key::Key;
pub use lapse::Lapse;
pub use lock::{Hold, Lock, LockMisuse, LockStep};
pub use race::{Access, External, Memory, Object, Race};

/// An error in a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The program's name, without the hash that cargo appends.
    pub program: String,
    /// The process.
    pub pid: u32,
    /// What went wrong.
    pub problem: Problem,
    /// Every lock that the problem names.
    pub locks: Vec<Lock>,
    /// Every thread that the problem names, and all their ancestors.
    pub threads: Vec<Thread>,
    /// The tests in which it went wrong.
    pub tests: Vec<Test>,
    /// Where the process has itself written the report, by `log_path`.
    pub log: Option<String>,
    /// The schedule in which a search has found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
}

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    /// A data race or a use after free.
    Race(Box<Race>),
    /// Each step wants the lock that the next one holds, and the last wants the first's.
    LockCycle(Vec<LockStep>),
    /// A wrong use of a lock.
    LockMisuse(LockMisuse),
    /// What one thread does wrong by itself.
    Lapse(Lapse),
    /// A searched schedule is stuck, or the program has failed in it.
    Halt(Halt),
}

/// What kind of error a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Neither access happens before the other.
    DataRace,
    /// The earlier access freed the memory.
    UseAfterFree,
    /// Locks are taken in orders that can deadlock.
    LockOrderInversion,
    /// An operation that a lock's state does not allow.
    LockMisuse(Misuse),
    /// What one thread does wrong by itself.
    Lapse(LapseKind),
    /// The threads of a searched schedule are stuck.
    Stuck(Stall),
    /// The program has panicked, crashed or exited with an error in a searched schedule.
    Failure,
}

/// What is known about a thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    /// Its number. The main thread's is 0.
    pub number: ThreadNumber,
    /// The kernel's id for it, or 0 if it has none.
    pub system_id: u32,
    /// The name that the program gave it.
    pub name: Option<String>,
    /// Whether it has ended.
    pub finished: bool,
    /// Who spawned it, and where.
    pub spawned: Option<(ThreadNumber, Stack)>,
}

/// A test that raced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Test {
    /// Its name, as the test harness prints it.
    pub name: String,
    /// False if it is only known to have started a thread pool that other tests may share.
    pub certain: bool,
}

impl Finding {
    /// What kind of error this is.
    pub fn kind(&self) -> Kind {
        match &self.problem {
            Problem::Race(race) if race.is_use_after_free() => Kind::UseAfterFree,
            Problem::Race(_) => Kind::DataRace,
            Problem::LockCycle(_) => Kind::LockOrderInversion,
            Problem::LockMisuse(misuse) => Kind::LockMisuse(misuse.kind),
            Problem::Lapse(lapse) => Kind::Lapse(lapse.kind),
            Problem::Halt(halt) => halt.stall.map_or(Kind::Failure, Kind::Stuck),
        }
    }

    /// The race or use after free, if this is one.
    pub fn race(&self) -> Option<&Race> {
        match &self.problem {
            Problem::Race(race) => Some(race),
            _ => None,
        }
    }

    /// The thread with this number.
    pub fn thread(&self, number: ThreadNumber) -> Option<&Thread> {
        self.threads.iter().find(|thread| thread.number == number)
    }

    /// The lock at this address.
    pub fn lock(&self, address: u64) -> Option<&Lock> {
        self.locks.iter().find(|lock| lock.address == address)
    }

    /// The accesses or lock operations that make up the problem: who made each, and where.
    pub(crate) fn operations(&self) -> Vec<(ThreadNumber, &Stack)> {
        match &self.problem {
            Problem::Race(race) => race.accesses().map(|a| (a.thread, &a.stack)).into(),
            Problem::Lapse(lapse) => vec![(lapse.thread, &lapse.stack)],
            Problem::Halt(halt) => halt.stops.iter().map(|s| (s.thread, &s.stack)).collect(),
            Problem::LockCycle(steps) => (steps.iter())
                .flat_map(|step| [(step.thread, &step.wanted_at), (step.thread, &step.held_at)])
                .collect(),
            Problem::LockMisuse(misuse) => {
                let holder = misuse.holder.iter().map(|(thread, at)| (*thread, at));
                [(misuse.thread, &misuse.stack)]
                    .into_iter()
                    .chain(holder)
                    .collect()
            }
        }
    }

    /// Whether the thread made one of the operations, or owns the memory.
    pub(crate) fn involves(&self, number: ThreadNumber) -> bool {
        self.race().and_then(|race| race.memory.owner()) == Some(number)
            || self
                .operations()
                .iter()
                .any(|(thread, _)| *thread == number)
    }

    /// Every stack: of the operations, of the allocation, of the locks and of the spawns.
    pub(crate) fn stacks_mut(&mut self) -> impl Iterator<Item = &mut Stack> {
        let (mut stacks, allocation) = self.problem.stacks_mut();
        stacks.extend(allocation);
        stacks.extend(self.locks.iter_mut().map(|lock| &mut lock.created));
        let spawns = self.threads.iter_mut().filter_map(|t| t.spawned.as_mut());
        stacks.into_iter().chain(spawns.map(|(_, stack)| stack))
    }
}

impl Problem {
    /// The stacks of the operations, and that of the allocation.
    pub(crate) fn stacks_mut(&mut self) -> (Vec<&mut Stack>, Option<&mut Stack>) {
        match self {
            Self::Race(race) => {
                let allocation = match &mut race.memory {
                    Memory::Heap { stack, .. } => Some(stack),
                    Memory::Object { opened, .. } => opened.as_mut().map(|opened| &mut opened.1),
                    _ => None,
                };
                (
                    vec![&mut race.current.stack, &mut race.previous.stack],
                    allocation,
                )
            }
            Self::Lapse(lapse) => (vec![&mut lapse.stack], None),
            Self::Halt(halt) => (halt.stops.iter_mut().map(|s| &mut s.stack).collect(), None),
            Self::LockCycle(steps) => {
                let stacks = steps
                    .iter_mut()
                    .flat_map(|s| [&mut s.wanted_at, &mut s.held_at]);
                (stacks.collect(), None)
            }
            Self::LockMisuse(misuse) => {
                let holder = misuse.holder.iter_mut().map(|(_, stack)| stack);
                (
                    [&mut misuse.stack].into_iter().chain(holder).collect(),
                    None,
                )
            }
        }
    }
}
