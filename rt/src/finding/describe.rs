//! Makes reports of what the detector has kept. No page may be locked.

use std::collections::BTreeMap;
use std::sync::Arc;

use racewatch_events::{
    self as raw, Access, AccessKind, Clues, Hold, LockCycle, LockMisuse, LockStep, Race, Report,
    Stack, ThreadNumber,
};
use rustc_hash::FxHashSet;

use crate::cell::Cell;
use crate::depot::StackId;
use crate::detector::Detector;
use crate::epoch::ThreadId;
use crate::history::{self, Found};
use crate::lock::{Chain, Dependency, Fault, Node};
use crate::part::held::REPORT_LOCKS;
use crate::part::stack::{REPORT_FRAMES, stack_of};
use crate::shadow::WORD;
use crate::site::{Site, SiteId};

/// Where an access of `size` bytes starts that covers `address`. What is `logged` for a loop spans
/// many accesses, and tells no more than a history that is gone: then it is taken to be aligned.
pub(super) fn first_byte(
    address: usize,
    size: Option<usize>,
    logged: Option<history::Access>,
) -> usize {
    match (logged, size) {
        (Some(logged), Some(size)) if logged.size == size => logged.address,
        (_, Some(size)) if size.is_power_of_two() && size <= 2 * WORD => address & !(size - 1),
        _ => address,
    }
}

impl Detector {
    /// The access to `address` that left `cell`, with as much of its stack as is still known.
    pub(super) fn recall(
        &self,
        address: usize,
        cell: Cell,
        site: SiteId,
    ) -> (Access, Option<Found>) {
        let epoch = cell.epoch();
        let owner = self.epochs.owner(epoch);
        let history = self.registry.lock().record(owner).history.clone();
        // Atomics of another size do not stand for each other.
        let size = self
            .sites
            .get(site)
            .filter(|_| cell.is_atomic() && !site.is_mixed());
        let size = size.and_then(Site::size);
        let wanted = |access: &history::Access| {
            let offset = address.wrapping_sub(access.address);
            let is_it = |kind| {
                // A block's last word is allocated and freed whole.
                let is_block = matches!(kind, AccessKind::Allocate | AccessKind::Free);
                (offset < access.size || is_block) && Cell::new(epoch, site, kind).is_like(cell)
            };
            offset < access.size.next_multiple_of(WORD)
                && size.is_none_or(|size| size == access.size)
                && (self.sites.get(access.site)).is_some_and(|site| is_it(site.kind()))
        };
        let limits = (REPORT_FRAMES, REPORT_LOCKS);
        let found = history.and_then(|history| history.find(epoch, limits, wanted));
        let logged = found.as_ref().map(|found| found.access);
        let known = self.sites.get(logged.map_or(site, |it| it.site));
        let pc = known.map_or(0, Site::pc);
        let size = known.and_then(Site::size).or(logged.map(|it| it.size));
        let locks = found.as_ref().map(|found| &found.locks);
        let access = Access {
            kind: known.map_or(cell.kind(), Site::kind),
            address: first_byte(address, size, logged),
            size,
            thread: owner.0,
            locks: (locks.filter(|locks| locks.is_done()))
                .map(|locks| locks.items.iter().rev().copied().collect()),
            neighbour: found.is_none() && site.is_mixed(),
            stack: match &found {
                Some(Found { callers, .. }) => {
                    stack_of(pc, callers.items.iter().copied(), !callers.is_whole())
                }
                None => stack_of(pc, [], true),
            },
        };
        (access, found)
    }

    pub(super) fn describe_race(
        &self,
        address: usize,
        current: Access,
        previous: Access,
        clues: Clues,
    ) -> Race {
        let memory = self.memory_at(address);
        let owner = memory.owner();
        let holds = current.locks.iter().chain(&previous.locks).flatten();
        Race {
            address,
            memory,
            external: None,
            clues,
            locks: self.describe_locks(holds),
            threads: self
                .describe_threads(owner.into_iter().chain([current.thread, previous.thread])),
            current,
            previous,
        }
    }

    #[cold]
    pub(crate) fn describe_cycle(&self, cycle: &[Arc<Dependency>]) -> Report {
        let depot = &self.depot;
        let hold = |link: &Chain| Hold {
            lock: link.node.name.address,
            exclusive: link.exclusive,
        };
        let waiters = cycle.iter().cycle().skip(cycle.len() - 1);
        let steps = cycle.iter().zip(waiters).filter_map(|(step, waiter)| {
            let held = step.held.blocker_of(&waiter.wanted)?;
            Some(LockStep {
                thread: step.thread.0,
                held: hold(held),
                held_at: depot.get(held.stack),
                wanted: hold(&step.wanted),
                wanted_at: depot.get(step.wanted.stack),
            })
        });
        let wanted = cycle.iter().map(|step| &step.wanted.node);
        let describe = |node: &Arc<Node>| self.describe_lock(node.name.address, node.name.created);
        Report::LockCycle(LockCycle {
            steps: steps.collect(),
            locks: wanted.map(describe).collect(),
            threads: self.describe_threads(cycle.iter().map(|step| step.thread.0)),
        })
    }

    #[cold]
    pub(crate) fn describe_misuse(
        &self,
        fault: Fault,
        thread: ThreadNumber,
        stack: Stack,
    ) -> Report {
        let (kind, lock, holder) = fault;
        let holder = holder.map(|(thread, stack)| (thread.0, self.depot.get(stack)));
        let memory = self.memory_at(lock.address);
        let threads = holder.iter().map(|holder| holder.0).chain([thread]);
        let threads = threads.chain(memory.owner());
        Report::LockMisuse(LockMisuse {
            kind,
            lock: self.describe_lock(lock.address, lock.created),
            memory,
            thread,
            stack,
            threads: self.describe_threads(threads),
            holder,
        })
    }

    fn describe_lock(&self, address: usize, created: StackId) -> raw::Lock {
        let created = self.depot.get(created);
        raw::Lock { address, created }
    }

    /// The locks that `holds` name, each once.
    fn describe_locks<'a>(&self, holds: impl Iterator<Item = &'a Hold>) -> Vec<raw::Lock> {
        let mut seen = FxHashSet::default();
        let describe = |address: usize| {
            let mut page = self.shadow().lock(address);
            let created = page.with_lock(address, |lock| Some(lock.as_ref()?.name.created));
            self.describe_lock(address, created.unwrap_or_default())
        };
        let addresses = holds
            .map(|hold| hold.lock)
            .filter(|&lock| seen.insert(lock));
        addresses.map(describe).collect()
    }

    /// These threads, and all their ancestors.
    pub fn describe_threads(&self, numbers: impl Iterator<Item = u32>) -> Vec<raw::Thread> {
        let mut threads = BTreeMap::new();
        for first in numbers {
            let mut next = Some(first);
            while let Some(number) = next.filter(|number| !threads.contains_key(number)) {
                let thread = self.describe_thread(ThreadId(number));
                next = thread.spawned.as_ref().map(|(parent, _)| *parent);
                threads.insert(number, thread);
            }
        }
        threads.into_values().collect()
    }

    fn describe_thread(&self, id: ThreadId) -> raw::Thread {
        let mut registry = self.registry.lock();
        let record = registry.record(id);
        let (name, finished) = (record.name.as_deref().map(String::from), record.finished);
        let (spawned, system_id) = (record.spawned, record.system_id);
        drop(registry);
        raw::Thread {
            number: id.0,
            system_id,
            name,
            finished,
            spawned: spawned.map(|(parent, stack)| (parent.0, self.depot.get(stack))),
        }
    }
}
