//! What is remembered of every thread, for reports.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use racewatch_events::Memory;

use crate::depot::StackId;
use crate::epoch::{Epoch, ThreadId};
use crate::history::History;

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) spawned: Option<(ThreadId, StackId)>,
    pub(crate) system_id: u32,
    pub(crate) name: Option<Box<str>>,
    pub(crate) finished: bool,
    /// Nobody will join it.
    pub(crate) is_forsaken: bool,
    /// Its last alias and epoch, once it has finished.
    pub(crate) end: (ThreadId, Epoch),
    pub(crate) history: Option<Arc<History>>,
    pub(crate) stack: Range<usize>,
    pub(crate) is_stack_supplied: bool,
    pub(crate) thread_locals: Range<usize>,
}

pub(crate) struct Registry {
    records: Vec<Record>,
    /// The finished threads that still have their history, oldest first.
    remembered: VecDeque<ThreadId>,
    remembered_bytes: usize,
    budget: usize,
}

impl Registry {
    /// The histories of finished threads may take up `budget` bytes.
    pub(crate) fn new(budget: usize) -> Self {
        Self {
            records: Vec::new(),
            remembered: VecDeque::new(),
            remembered_bytes: 0,
            budget,
        }
    }

    pub(crate) fn add(&mut self, record: Record) -> ThreadId {
        self.records.push(record);
        ThreadId(self.records.len() as u32 - 1)
    }

    pub(crate) fn record(&mut self, thread: ThreadId) -> &mut Record {
        &mut self.records[thread.0 as usize]
    }

    pub(crate) fn finish(&mut self, thread: ThreadId, end: (ThreadId, Epoch)) {
        let memory = |history: &Option<Arc<History>>| history.as_deref().map_or(0, History::memory);
        let record = self.record(thread);
        (record.finished, record.end) = (true, end);
        self.remembered_bytes += memory(&record.history);
        self.remembered.push_back(thread);
        while self.remembered_bytes > self.budget {
            let Some(oldest) = self.remembered.pop_front() else {
                break;
            };
            self.remembered_bytes -= memory(&self.record(oldest).history.take());
        }
    }

    /// The last alias and epoch of each thread that has finished.
    pub(crate) fn endings(&self) -> Vec<(ThreadId, Epoch)> {
        let finished = self.records.iter().filter(|record| record.finished);
        finished.map(|record| record.end).collect()
    }

    /// The histories of the `count` newest threads, as far as they are kept.
    pub(crate) fn newest_histories(&self, count: usize) -> Vec<(ThreadId, Arc<History>)> {
        let newest = self.records.iter().enumerate().rev().take(count);
        newest
            .filter_map(|(id, record)| Some((ThreadId(id as u32), record.history.clone()?)))
            .collect()
    }

    /// The stack and the thread-local storage of each thread that has not finished, by its system id.
    pub(crate) fn living(&self) -> Vec<(u32, [Range<usize>; 2])> {
        let living = self.records.iter().filter(|record| !record.finished);
        let memory = |it: &Record| (it.system_id, [it.stack.clone(), it.thread_locals.clone()]);
        living.map(memory).collect()
    }

    /// The stack or thread-local storage that holds `address`, among the threads that have
    /// `finished` or have not. The memory is reused, so the latest thread wins.
    pub(crate) fn memory_at(&self, address: usize, finished: bool) -> Option<Memory> {
        let records = self.records.iter().enumerate().rev();
        records
            .filter(|(_, record)| record.finished == finished)
            .find_map(|(number, record)| {
                if record.thread_locals.contains(&address) {
                    Some(Memory::ThreadLocal(number as u32))
                } else {
                    (record.stack.contains(&address)).then_some(Memory::Stack(number as u32))
                }
            })
    }
}
