//! What a world knows of its tasks, and what it tells of them.

use std::collections::{BTreeMap, BTreeSet};

use racewatch_abi::tasks::Executor;
use racewatch_events::{PendingTask, Stack, TaskName, ThreadNumber};
use racewatch_report::search::{Deed, TaskDeed};
use racewatch_sched::{Answer, Offer, TaskIndex, ThreadIndex, root_of};

use super::budget::Budget;
use super::layer::{Layer, Poll};
use crate::runtime::context::within;
use crate::runtime::marks;
use crate::turns::state::State;

/// So many tasks of a schedule get a number, and with it a mark of their own.
const NUMBERED: TaskIndex = 4096;

pub struct Record {
    /// The data of its waker.
    pub address: usize,
    pub executor: Executor,
    name: TaskName,
    is_root: bool,
    /// The thread that polled it last, or else spawned it.
    thread: ThreadNumber,
    /// Where its last poll has left it.
    awaits: Vec<Stack>,
}

/// The tasks that have not ended.
#[derive(Default)]
pub struct Roster {
    records: BTreeMap<TaskIndex, Record>,
    by_address: BTreeMap<usize, TaskIndex>,
}

impl Record {
    /// Whether it is tokio's.
    pub fn has_budget(&self) -> bool {
        matches!(
            self.executor,
            Executor::Thread | Executor::Pool | Executor::Local
        )
    }

    /// Whether it is known to be pending. Only tokio says for certain when a task ends.
    fn is_pending(&self, is_ready: bool) -> bool {
        !self.awaits.is_empty() || !self.is_root && (is_ready || self.has_budget())
    }

    /// Its places. One that has been in no `async` body is known by its mark alone.
    fn places(&self) -> Vec<Stack> {
        if !self.awaits.is_empty() {
            return self.awaits.clone();
        }
        let mark = within(|inside| marks::of(inside, self.address)).flatten();
        let frames = Vec::from_iter(mark);
        vec![Stack { frames, cut: false }]
    }
}

impl Roster {
    /// The spawned task at this address.
    pub(super) fn at(&self, address: usize) -> Option<TaskIndex> {
        let task = self.by_address.get(&address).copied();
        task.filter(|task| !self.records[task].is_root)
    }

    pub(super) fn record(&self, task: TaskIndex) -> Option<&Record> {
        self.records.get(&task)
    }

    fn insert(&mut self, task: TaskIndex, record: Record) {
        self.by_address.insert(record.address, task);
        self.records.insert(task, record);
    }

    fn remove(&mut self, task: TaskIndex) {
        let address = self.records.remove(&task).map(|record| record.address);
        // Threads that block on one executor may share a waker.
        if let Some(address) = address.filter(|it| self.by_address.get(it) == Some(&task)) {
            self.by_address.remove(&address);
        }
    }
}

impl State {
    pub(super) fn spawn_task(
        &mut self,
        thread: ThreadIndex,
        address: usize,
        executor: Executor,
        pc: usize,
    ) -> Option<TaskName> {
        if let Some(unseen_end) = self.tasks.at(address) {
            self.forget_task(unseen_end);
        }
        let task =
            (executor != Executor::Worker).then(|| self.scheduler.spawn(executor, thread))?;
        let name = match task {
            ..=NUMBERED => TaskName::Number(task),
            _ => TaskName::Late,
        };
        let record = Record {
            address,
            executor,
            name,
            is_root: false,
            thread: self.number(thread),
            awaits: Vec::new(),
        };
        self.tasks.insert(task, record);
        self.tell_own(thread, pc, Deed::Task(TaskDeed::Spawns(name)));
        Some(name)
    }

    /// The future that the thread blocks on has a waker with this data.
    pub(super) fn add_root(&mut self, thread: ThreadIndex, address: usize) {
        let (task, number) = (root_of(thread), self.number(thread));
        if (self.tasks.record(task)).is_some_and(|root| root.address == address) {
            return;
        }
        let record = Record {
            address,
            executor: Executor::Thread,
            name: match self.scheduler.is_given(thread) {
                true => TaskName::Main,
                false => TaskName::OfThread(number),
            },
            is_root: true,
            thread: number,
            awaits: Vec::new(),
        };
        self.tasks.remove(task);
        self.tasks.insert(task, record);
    }

    fn forget_task(&mut self, task: TaskIndex) {
        self.tasks.remove(task);
        self.scheduler.end_task(task);
    }

    pub(super) fn end_task(&mut self, thread: ThreadIndex, address: usize) -> Option<()> {
        let task = self.tasks.at(address)?;
        match self.places[&thread].layers.top() {
            Some(Layer::Poll(poll)) if poll.task == task => {
                self.tell_own(thread, 0, Deed::Task(TaskDeed::Ends));
            }
            Some(&Layer::Entered(entered)) if entered == task => {
                self.tell_of(thread, task, TaskDeed::IsCancelled);
            }
            _ => {}
        }
        self.forget_task(task);
        Some(())
    }

    pub(super) fn wake_task(&mut self, thread: ThreadIndex, data: usize) -> Option<()> {
        let task = *self.tasks.by_address.get(&data)?;
        let (name, layers) = (self.tasks.record(task)?.name, &self.places[&thread].layers);
        let is_news = !layers.is_between_polls() && layers.polled() != Some(task);
        if self.scheduler.tasks.wake(task) && is_news {
            self.tell_own(thread, 0, Deed::Task(TaskDeed::Wakes(name)));
        }
        Some(())
    }

    /// Chooses whether the task goes back to its executor's queue.
    pub(super) fn postpones(&mut self, offer: Offer) -> bool {
        let answer = self.scheduler.offer(offer);
        if let Answer::GiveWayTo(other) = answer {
            let other = self
                .tasks
                .record(other)
                .map_or(TaskName::Late, |it| it.name);
            self.tell_of(offer.thread, offer.task, TaskDeed::GivesWayTo(other));
        }
        answer != Answer::Poll
    }

    /// Returns how many layers the thread had before.
    pub(super) fn begin_poll(
        &mut self,
        thread: ThreadIndex,
        task: TaskIndex,
        has_budget: bool,
    ) -> usize {
        let (number, by) = (self.scheduler.begin_poll(task, thread), self.number(thread));
        if let Some(record) = self.tasks.records.get_mut(&task) {
            record.thread = by;
            let deed = match record.awaits.is_empty() {
                true => TaskDeed::Starts,
                false => TaskDeed::Resumes,
            };
            self.tell_of(thread, task, deed);
        }
        let awaits = Vec::new();
        self.place(thread).layers.push(Layer::Poll(Poll {
            task,
            number,
            awaits,
            budget: has_budget.then(Budget::default),
        }))
    }

    pub(super) fn leave_layer(&mut self, thread: ThreadIndex, layer: Layer) {
        match layer {
            Layer::Driver { runs_tasks, .. } if !runs_tasks => self.forget_task(root_of(thread)),
            Layer::Poll(poll) => {
                self.place(thread).layers.pass_out(&poll);
                let is_pending = self.scheduler.tasks.end_poll(poll.task, poll.number);
                let record = self.tasks.records.get_mut(&poll.task);
                if let Some(record) = record.filter(|_| is_pending) {
                    record.awaits = poll.awaits;
                    if !record.awaits.is_empty() {
                        self.tell_of(thread, poll.task, TaskDeed::Awaits);
                    }
                }
            }
            _ => {}
        }
    }

    /// Tells of a task, at the place where it is pending.
    fn tell_of(&mut self, thread: ThreadIndex, task: TaskIndex, deed: TaskDeed) {
        let number = self.number(thread);
        let story = self.story.as_mut().filter(|_| self.scheduler.has_started());
        if let Some((story, record)) = story.zip(self.tasks.record(task)) {
            story.add_of_task(number, record.name, deed, record.places());
        }
    }

    /// Whether the thread has nothing to show but what [`pending_tasks`](Self::pending_tasks) do.
    pub(in crate::turns) fn only_waits_for_tasks(&self, thread: ThreadIndex) -> bool {
        let layers = &self.places[&thread].layers;
        let root = self.tasks.record(root_of(thread));
        match layers.top() {
            Some(Layer::Driver { .. }) => root.is_some_and(|root| !root.awaits.is_empty()),
            _ => layers.is_between_polls() && !self.tasks.records.is_empty(),
        }
    }

    /// The roots come first.
    pub(in crate::turns) fn pending_tasks(&self) -> Vec<PendingTask> {
        let places = self.places.values();
        let polled: BTreeSet<_> = places.flat_map(|place| place.layers.polls()).collect();
        let is_ready = |task| self.scheduler.tasks.is_ready(task);
        let mut records = Vec::from_iter(&self.tasks.records);
        records.retain(|&(task, it)| !polled.contains(task) && it.is_pending(is_ready(*task)));
        records.sort_by_key(|(_, record)| !record.is_root);
        let pending = records.into_iter().map(|(&task, record)| PendingTask {
            thread: record.thread,
            is_ready: is_ready(task),
            awaits: record.places(),
        });
        pending.collect()
    }
}
