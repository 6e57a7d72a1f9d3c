//! Taking and giving up locks: the edges, the lock order, and misuse.

use std::sync::Arc;

use racewatch_events::{
    self as raw, AccessKind, Hold, LockCycle, LockMisuse, LockStep, Misuse, Report, Stack,
};
use rustc_hash::FxHashSet;

use super::Thread;
use crate::depot::StackId;
use crate::epoch::ThreadId;
use crate::lock::{Chain, Dependency, Lock, LockTraits, Node};
use crate::shadow::PAGE;

/// How many frames of a lock operation are kept.
const FRAMES: usize = 32;

/// A misuse, with the lock and its holder.
type Fault = (Misuse, Arc<Node>, Option<(ThreadId, StackId)>);

fn fault(misuse: Misuse, lock: &Lock) -> Option<Fault> {
    Some((misuse, Arc::clone(&lock.node), lock.owner))
}

impl Thread<'_> {
    /// Runs `change` on the lock at `address`, which is made with `traits` if there is none, and
    /// reports the fault that it returns.
    fn with_lock(
        &mut self,
        address: usize,
        traits: LockTraits,
        pc: usize,
        change: impl FnOnce(&mut Self, &mut Lock) -> Option<Fault>,
    ) {
        let mut page = self.shadow.lock(address);
        let slot = page.extra().objects.lock(address % PAGE);
        let lock = slot.get_or_insert_with(|| {
            let created = self.keep_stack(pc, FRAMES);
            Box::new(Lock::new(
                self.detector.order.node(address, created),
                traits,
            ))
        });
        lock.traits.reentrant |= traits.reentrant;
        let fault = change(self, lock);
        page.settle();
        drop(page);
        if let Some(fault) = fault {
            self.report_misuse(fault, pc);
        }
    }

    /// Using a lock reads it, so that destroying or freeing it too early is a race.
    fn touch_lock(&mut self, address: usize, pc: usize) {
        self.touch(address, 1, AccessKind::AtomicRead, pc);
    }

    /// Initialises a lock. It has nothing to do with an earlier one at its address.
    pub fn create_lock(&mut self, address: usize, traits: LockTraits, pc: usize) {
        if !traits.immortal {
            self.write(address, 1, pc);
            self.end_lock(address);
        }
        self.declare_lock(address, traits, pc);
    }

    /// Tells how a lock lives, which may not have been initialised by a call.
    pub fn declare_lock(&mut self, address: usize, traits: LockTraits, pc: usize) {
        self.with_lock(address, traits, pc, |_, lock| {
            lock.traits.immortal |= traits.immortal;
            lock.traits.constructed |= traits.constructed;
            None
        });
    }

    /// Destroys a lock.
    pub fn destroy_lock(&mut self, address: usize, traits: LockTraits, pc: usize) {
        if self.try_to_destroy_lock(address, traits, pc) {
            self.write(address, 1, pc);
            self.end_lock(address);
        }
    }

    /// Asks for a lock to be destroyed, which may refuse. Returns whether the lock can end at all.
    pub fn try_to_destroy_lock(&mut self, address: usize, traits: LockTraits, pc: usize) -> bool {
        let mut mortal = !traits.immortal;
        let unknown = LockTraits {
            immortal: false,
            constructed: false,
            ..traits
        };
        self.with_lock(address, unknown, pc, |_, lock| {
            mortal &= !lock.traits.immortal && (lock.traits.constructed || !traits.constructed);
            let is_held = lock.owner.is_some() || lock.readers > 0;
            fault(Misuse::DestroyLocked, lock).filter(|_| is_held && mortal)
        });
        mortal
    }

    /// Leaves the thread's past in the locks that it dies with: a robust mutex gets a next owner.
    pub(super) fn abandon_locks(&mut self) {
        for hold in self.held.innermost() {
            let mut page = self.shadow.lock(hold.lock);
            let objects = &mut page.extra().objects;
            if let Some(lock) = objects.existing_lock(hold.lock % PAGE) {
                self.release(&mut lock.from_writers);
            }
        }
    }

    fn end_lock(&mut self, address: usize) {
        self.held.remove(address);
        *self
            .shadow
            .lock(address)
            .extra()
            .objects
            .lock(address % PAGE) = None;
    }

    /// Reports that libc has refused a lock as uninitialised or destroyed.
    pub fn invalid_lock(&mut self, address: usize, pc: usize) {
        let traits = LockTraits {
            native: true,
            ..LockTraits::default()
        };
        self.with_lock(address, traits, pc, |_, lock| fault(Misuse::Invalid, lock));
    }

    /// Reports the innermost lock that the thread holds, if there is one.
    pub fn expect_no_locks(&mut self, pc: usize) {
        if let Some(Hold { lock, .. }) = self.held.innermost().pop() {
            let traits = LockTraits::default();
            self.with_lock(lock, traits, pc, |_, lock| fault(Misuse::Held, lock));
        }
    }

    /// Is about to wait for a lock for as long as it takes. Reports come now, since it may hang.
    pub fn want_lock(&mut self, hold: Hold, traits: LockTraits, pc: usize) {
        if self.held.is_empty() {
            return;
        }
        let mut other = None;
        self.with_lock(hold.lock, traits, pc, |thread, lock| {
            if lock.owner.is_none_or(|owner| owner.0 != thread.view.id) {
                other = (!thread.held.contains(&lock.node)).then(|| Arc::clone(&lock.node));
                return None;
            }
            let allowed = traits.checked || lock.traits.reentrant || !traits.native;
            fault(Misuse::DoubleLock, lock).filter(|_| !allowed)
        });
        if let Some(node) = other.filter(|_| self.detector.config.lock_order) {
            self.depend(node, hold.exclusive, pc);
        }
    }

    /// Has got a lock, `count` times over.
    pub fn take_lock(&mut self, hold: Hold, traits: LockTraits, count: u32, pc: usize) {
        let (stack, mut taken) = (self.keep_stack(pc, FRAMES), None);
        self.with_lock(hold.lock, traits, pc, |thread, lock| {
            let is_own = lock.owner.is_some_and(|owner| owner.0 == thread.view.id);
            if hold.exclusive && is_own && lock.traits.reentrant {
                lock.recursion += count;
                return None;
            }
            let misuse = match hold.exclusive {
                true => Misuse::DoubleLock,
                false => Misuse::ReadLockOfWriteLocked,
            };
            let is_wrong = lock.owner.is_some() && !traits.native;
            let fault = is_wrong.then(|| fault(misuse, lock)).flatten();
            if thread.ignored.sync == 0 {
                thread.acquire(&lock.from_writers);
                if hold.exclusive {
                    thread.acquire(&lock.from_readers);
                }
            }
            if is_own {
                thread.held.remove(hold.lock);
            }
            if hold.exclusive {
                (lock.owner, lock.recursion) = (Some((thread.view.id, stack)), count);
            } else {
                lock.readers += 1;
            }
            taken = Some(Arc::clone(&lock.node));
            fault
        });
        // Taking a lock is no access under that lock.
        self.touch_lock(hold.lock, pc);
        if let Some(node) = taken {
            self.held.push(node, hold.exclusive, stack);
        }
    }

    /// Is about to give up a lock: once, or `wholly`, as often as it took it. Returns how often.
    pub fn give_lock(&mut self, hold: Hold, traits: LockTraits, wholly: bool, pc: usize) -> u32 {
        self.touch_lock(hold.lock, pc);
        let mut count = 1;
        self.with_lock(hold.lock, traits, pc, |thread, lock| {
            let is_own = lock.owner.is_some_and(|owner| owner.0 == thread.view.id);
            let misuse = match hold.exclusive {
                true if !is_own => Some(Misuse::BadUnlock),
                false if lock.owner.is_some() => Some(Misuse::ReadUnlockOfWriteLocked),
                false if lock.readers == 0 => Some(Misuse::BadUnlock),
                _ => None,
            };
            if misuse.is_some() && traits.checked {
                return None;
            }
            let fault = misuse.and_then(|misuse| fault(misuse, lock));
            if hold.exclusive {
                if wholly || !is_own {
                    count = lock.recursion.max(1);
                }
                lock.recursion = lock.recursion.saturating_sub(count);
                if lock.recursion > 0 {
                    return fault;
                }
                lock.owner = None;
            } else {
                lock.readers = lock.readers.saturating_sub(1);
            }
            thread.held.remove(hold.lock);
            if thread.ignored.sync == 0 {
                thread.release(match hold.exclusive {
                    true => &mut lock.from_writers,
                    false => &mut lock.from_readers,
                });
            }
            fault
        });
        count
    }

    fn depend(&mut self, node: Arc<Node>, exclusive: bool, pc: usize) {
        let Some((key, held)) = self.held.dependency(&node, exclusive) else {
            return;
        };
        let stack = self.keep_stack(pc, FRAMES);
        let dependency = Dependency {
            thread: self.view.id,
            held,
            wanted: Chain {
                node,
                exclusive,
                stack,
                outer: None,
            },
        };
        if let Some(cycle) = self.detector.order.add(key, dependency) {
            self.report_cycle(&cycle);
        }
    }

    #[cold]
    fn report_cycle(&mut self, cycle: &[Arc<Dependency>]) {
        let depot = &self.detector.depot;
        let hold = |link: &Chain| Hold {
            lock: link.node.address,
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
        let report = LockCycle {
            steps: steps.collect(),
            locks: wanted.map(|node| self.describe_lock(node)).collect(),
            threads: self.describe_threads(cycle.iter().map(|step| step.thread.0)),
        };
        self.races.found.push(Report::LockCycle(report));
    }

    #[cold]
    fn report_misuse(&mut self, (kind, node, holder): Fault, pc: usize) {
        let holder = holder.map(|(thread, stack)| (thread.0, self.detector.depot.get(stack)));
        let thread = self.view.id.0;
        let memory = self.detector.memory_at(node.address);
        let threads = holder.iter().map(|holder| holder.0).chain([thread]);
        let threads = threads.chain(memory.owner());
        let report = LockMisuse {
            kind,
            lock: self.describe_lock(&node),
            memory,
            thread,
            stack: self.capture_stack(pc),
            threads: self.describe_threads(threads),
            holder,
        };
        self.races.found.push(Report::LockMisuse(report));
    }

    fn describe_lock(&self, node: &Node) -> raw::Lock {
        let created = self.detector.depot.get(node.created);
        raw::Lock {
            address: node.address,
            created,
        }
    }

    /// The locks that `holds` name, each once.
    pub(super) fn describe_locks<'a>(
        &self,
        holds: impl Iterator<Item = &'a Hold>,
    ) -> Vec<raw::Lock> {
        let mut seen = FxHashSet::default();
        let describe = |address: usize| {
            let mut page = self.shadow.lock(address);
            let lock = page.extra().objects.existing_lock(address % PAGE);
            let created = Stack {
                frames: Vec::new(),
                cut: true,
            };
            lock.map_or(raw::Lock { address, created }, |lock| {
                self.describe_lock(&lock.node)
            })
        };
        let addresses = holds
            .map(|hold| hold.lock)
            .filter(|&lock| seen.insert(lock));
        addresses.map(describe).collect()
    }
}
