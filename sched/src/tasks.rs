//! Which ready async task runs next, where one yields, and which branch a `select!` tries first.
//!
//! An executor keeps its own queue, and *offers* us the task at its head. If another is to run first,
//! each task that is offered goes back to the queue, as one that yields does, until that other comes.
//! So nothing happens that a fair executor could not do.

use std::collections::{BTreeMap, BTreeSet};

use racewatch_abi::tasks::Executor;
use smallvec::{SmallVec, smallvec};

use crate::choice::{Choice, Place, ThreadIndex};
use crate::random::mix;
use crate::run::Run;

/// Spawned tasks count from 1. The future that a thread blocks on is its [`root_of`].
pub type TaskIndex = u32;

const ROOT: TaskIndex = 1 << 31;
/// The most tasks that one choice is among, and that are looked at for it.
const OPTIONS: usize = 32;
const LOOKED_AT: usize = 4 * OPTIONS;
/// So many offers are turned down for a task that does not come. Executors look at their other queues
/// once in up to 200 polls.
const PATIENCE: u32 = 300;
/// A task that has been ready for so many polls of others, beyond one for each, is starved.
const STARVATION: u64 = 64;
/// So many of a task's `select!`s ordinarily start at their first branch. A loop of them must not starve
/// the other branches.
const BIASED_SELECTS: u64 = 32;

/// The task that stands for whichever future `thread` blocks on.
pub fn root_of(thread: ThreadIndex) -> TaskIndex {
    ROOT | thread
}

/// A task that is about to be polled.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    /// The task.
    pub task: TaskIndex,
    /// The thread that would poll it.
    pub thread: ThreadIndex,
    /// Whether that poll may be what runs the tasks of a [`Executor::Local`] or [`Executor::Shared`].
    pub may_host: bool,
}

/// What becomes of an [`Offer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The task is polled.
    Poll,
    /// It goes back to the queue, since this one has been chosen to run first.
    GiveWayTo(TaskIndex),
    /// It goes back, since a task that was chosen earlier has not come yet.
    Wait,
}

struct Task {
    executor: Executor,
    /// The thread that polled it last, or else spawned it.
    home: ThreadIndex,
    /// Its key among those that are ready.
    ready: Option<Since>,
    is_running: bool,
    /// It was chosen and did not come, and is no option until it has.
    is_elusive: bool,
    polls: u64,
    /// The choices that were made at its offers since its last poll.
    choices: u64,
    selects: u64,
    /// How many of its operations might have yielded, and whether the last one did.
    operations: u64,
    has_yielded: bool,
}

/// The polls of all tasks so far, and a number that keeps the order of wake-ups.
type Since = (u64, u64);

/// The tasks of one schedule.
#[derive(Default)]
pub struct Tasks {
    all: BTreeMap<TaskIndex, Task>,
    ready: BTreeSet<(Since, TaskIndex)>,
    /// The task that each thread waits to be offered, and for how many more offers.
    wanted: BTreeMap<ThreadIndex, (TaskIndex, u32)>,
    spawned: TaskIndex,
    now: Since,
}

impl Task {
    fn new(executor: Executor, home: ThreadIndex) -> Self {
        Self {
            executor,
            home,
            ready: None,
            is_running: false,
            is_elusive: false,
            polls: 0,
            choices: 0,
            selects: 0,
            operations: 0,
            has_yielded: false,
        }
    }

    /// Whether the offer's thread gets to this task by turning down the one that is `offered`.
    fn can_overtake(&self, offered: &Self, offer: Offer) -> bool {
        use Executor::{Local, Pool, Shared, Thread};
        let is_within_reach = match (self.executor, offered.executor) {
            (Local | Shared, _) if offer.may_host => false,
            (Pool, Pool) | (Shared, Shared) => true,
            (Thread | Local | Shared, Thread | Local | Shared) => self.home == offer.thread,
            _ => false,
        };
        is_within_reach && !self.is_running
    }
}

impl Tasks {
    /// Adds a task that is ready.
    pub fn spawn(&mut self, executor: Executor, thread: ThreadIndex) -> TaskIndex {
        self.spawned += 1;
        self.all.insert(self.spawned, Task::new(executor, thread));
        self.wake(self.spawned);
        self.spawned
    }

    fn root(&mut self, thread: ThreadIndex) -> &mut Task {
        (self.all.entry(root_of(thread))).or_insert_with(|| Task::new(Executor::Thread, thread))
    }

    /// The task has ended. A root keeps its counts for the thread's next future.
    pub fn end(&mut self, task: TaskIndex) {
        self.take_from_ready(task);
        if task & ROOT == 0 {
            self.all.remove(&task);
        }
    }

    /// Returns whether the task was waiting.
    pub fn wake(&mut self, task: TaskIndex) -> bool {
        let Some(own) = self.all.get_mut(&task).filter(|it| it.ready.is_none()) else {
            return false;
        };
        self.now.1 += 1;
        own.ready = Some(self.now);
        self.ready.insert((self.now, task))
    }

    /// Whether the task has been woken since its last poll began.
    pub fn is_ready(&self, task: TaskIndex) -> bool {
        self.all.get(&task).is_some_and(|it| it.ready.is_some())
    }

    fn take_from_ready(&mut self, task: TaskIndex) {
        if let Some(since) = self.all.get_mut(&task).and_then(|it| it.ready.take()) {
            self.ready.remove(&(since, task));
        }
        self.wanted.retain(|_, (wanted, _)| *wanted != task);
    }

    /// Chooses whether the task is polled now.
    pub fn offer(&mut self, run: &mut Run, offer: Offer) -> Answer {
        self.root(offer.thread);
        if !self.all.contains_key(&offer.task) {
            return Answer::Poll;
        } else if let Some(answer) = self.await_wanted(offer) {
            return answer;
        }
        let options = self.options(offer);
        let Some(own) = self.all.get_mut(&offer.task).filter(|_| options.len() > 1) else {
            return Answer::Poll;
        };
        // It counts the task's own polls, and so survives changes to the others'.
        let place = Place {
            thread: offer.task,
            step: own.polls << 7 | own.choices,
            choice: Choice::Task,
        };
        own.choices += 1;
        match options[run.pick_task(place, &options)] {
            chosen if chosen == offer.task => Answer::Poll,
            chosen => {
                let patience = PATIENCE + self.ready.len() as u32;
                self.wanted.insert(offer.thread, (chosen, patience));
                Answer::GiveWayTo(chosen)
            }
        }
    }

    /// The answer, if an earlier choice decides it.
    fn await_wanted(&mut self, offer: Offer) -> Option<Answer> {
        if self.wanted.values().any(|&(task, _)| task == offer.task) {
            return Some(Answer::Poll);
        }
        let (wanted, patience) = self.wanted.get_mut(&offer.thread)?;
        let (wanted, is_patient) = (*wanted, *patience > 0);
        *patience = patience.saturating_sub(1);
        if !is_patient {
            self.wanted.remove(&offer.thread);
            self.all.get_mut(&wanted)?.is_elusive = true;
        }
        let waits = is_patient && self.all[&wanted].can_overtake(&self.all[&offer.task], offer);
        Some(if waits { Answer::Wait } else { Answer::Poll })
    }

    /// The task that is offered, and those that may run before it, the longest waiting first. While
    /// one is starved there are none, so the executor's own fairness rules.
    fn options(&self, offer: Offer) -> SmallVec<[TaskIndex; 8]> {
        let (offered, mut options) = (&self.all[&offer.task], smallvec![offer.task]);
        for &((polls, _), task) in self.ready.iter().take(LOOKED_AT) {
            let other = &self.all[&task];
            let is_option = !other.is_elusive && other.can_overtake(offered, offer);
            let is_starved = self.now.0 - polls > STARVATION + self.ready.len() as u64;
            if is_starved && (is_option || task == offer.task) {
                return smallvec![offer.task];
            } else if is_option && task != offer.task && options.len() < OPTIONS {
                options.push(task);
            }
        }
        options
    }

    /// The task's poll begins. Gives the number of that poll.
    pub fn begin_poll(&mut self, task: TaskIndex, thread: ThreadIndex) -> u64 {
        self.root(thread);
        self.take_from_ready(task);
        self.now.0 += 1;
        let Some(own) = self.all.get_mut(&task) else {
            return 0;
        };
        (own.home, own.is_elusive, own.choices) = (thread, false, 0);
        // The tasks that run inside a root's poll can give way to its next.
        own.is_running = task & ROOT == 0;
        own.polls += 1;
        own.polls
    }

    /// That poll is over. Returns whether the task is pending: it has not ended, and no other thread
    /// has taken it up already.
    pub fn end_poll(&mut self, task: TaskIndex, number: u64) -> bool {
        let is_current = |own: &&mut Task| own.polls == number || task & ROOT != 0;
        let own = self.all.get_mut(&task).filter(is_current);
        own.map(|own| own.is_running = false).is_some()
    }

    /// See [`Scheduler::yields`](crate::Scheduler::yields). A task does not yield twice in a row.
    pub(crate) fn yields(&mut self, run: &mut Run, task: TaskIndex, is_joined: bool) -> bool {
        let has_rival = is_joined || self.ready.iter().any(|&(_, other)| other != task);
        let Some(own) = self.all.get_mut(&task) else {
            return false;
        };
        own.operations += 1;
        let place = Place {
            thread: task,
            step: own.operations,
            choice: Choice::Yield,
        };
        own.has_yielded = has_rival && !own.has_yielded && run.pick_at(place, 2) == 1;
        // It comes to the same operation again, so later ones keep their places.
        own.operations -= u64::from(own.has_yielded);
        own.has_yielded
    }

    /// Chooses a number below `count` for a `select!` in `task`, or else in the thread's root. Says
    /// whether that is not the ordinary one.
    pub fn branch(
        &mut self,
        run: &mut Run,
        (task, thread): (Option<TaskIndex>, ThreadIndex),
        count: usize,
    ) -> (usize, bool) {
        let task = (task.filter(|it| self.all.contains_key(it))).unwrap_or(root_of(thread));
        self.root(thread);
        let own = self.all.get_mut(&task).expect("both are there");
        own.selects += 1;
        let place = Place {
            thread: task,
            step: own.selects,
            choice: Choice::Branch,
        };
        let ordinary = match own.selects {
            ..=BIASED_SELECTS => 0,
            selects => mix(task.into(), selects) as u32 as usize,
        };
        let option = run.pick_at(place, count);
        ((ordinary + option) % count, option != 0)
    }
}
