//! Taking and giving up locks: the edges, the lock order, and misuse.

use std::sync::Arc;

use racewatch_events::{AccessKind, Hold, Misuse};

use super::Thread;
use crate::lock::{Chain, Dependency, Fault, Lock, LockTraits, Node, hides};
use crate::part::held::HeldLocks;
use crate::part::ignored::Ignore;
use crate::part::view::View;
use crate::shadow::PAGE;

/// How many frames of a lock operation are kept.
const FRAMES: usize = 32;

impl Thread<'_> {
    /// Runs `change` on the lock at `address`, which is made with `traits` if there is none, and
    /// reports the fault that it returns.
    fn with_lock(
        &mut self,
        address: usize,
        traits: LockTraits,
        pc: usize,
        change: impl FnOnce(&mut View, &mut HeldLocks, &mut Lock) -> Option<Fault>,
    ) {
        let mut page = self.shadow.lock(address);
        let slot = page.extra().objects.lock(address % PAGE);
        let lock = slot.get_or_insert_with(|| {
            let created = self.log.keep_stack(pc, FRAMES);
            let node = self.detector.order.node(address, created);
            Box::new(Lock::new(node, traits))
        });
        lock.traits.reentrant |= traits.reentrant;
        let fault = change(&mut self.checker.view, &mut self.log.held, lock);
        page.settle();
        drop(page);
        if let Some(fault) = fault {
            let (thread, stack) = (self.number(), self.capture_stack(pc));
            (self.findings.reports).push(self.detector.describe_misuse(fault, thread, stack));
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
        self.with_lock(address, traits, pc, |_, _, lock| {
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
        self.with_lock(address, unknown, pc, |_, _, lock| {
            mortal &= !lock.traits.immortal && (lock.traits.constructed || !traits.constructed);
            let is_held = lock.owner.is_some() || lock.readers > 0;
            lock.fault(Misuse::DestroyLocked)
                .filter(|_| is_held && mortal)
        });
        mortal
    }

    /// Leaves the thread's past in the locks that it dies with: a robust mutex gets a next owner.
    pub(super) fn abandon_locks(&mut self) {
        for hold in self.log.held.innermost() {
            let mut page = self.shadow.lock(hold.lock);
            let objects = &mut page.extra().objects;
            if let Some(lock) = objects.existing_lock(hold.lock % PAGE) {
                self.release(&mut lock.from_writers);
            }
        }
    }

    fn end_lock(&mut self, address: usize) {
        self.log.held.remove(address);
        let mut page = self.shadow.lock(address);
        *page.extra().objects.lock(address % PAGE) = None;
    }

    /// Reports that libc has refused a lock as uninitialised or destroyed.
    pub fn invalid_lock(&mut self, address: usize, pc: usize) {
        let traits = LockTraits {
            native: true,
            ..LockTraits::default()
        };
        self.with_lock(address, traits, pc, |_, _, lock| {
            lock.fault(Misuse::Invalid)
        });
    }

    /// Reports the innermost lock that the thread holds, if there is one.
    pub fn expect_no_locks(&mut self, pc: usize) {
        if let Some(Hold { lock, .. }) = self.log.held.innermost().pop() {
            let traits = LockTraits::default();
            self.with_lock(lock, traits, pc, |_, _, lock| lock.fault(Misuse::Held));
        }
    }

    /// Is about to wait for a lock for as long as it takes. Reports come now, since it may hang.
    pub fn want_lock(&mut self, hold: Hold, traits: LockTraits, pc: usize) {
        if self.log.held.is_empty() {
            return;
        }
        let mut other = None;
        self.with_lock(hold.lock, traits, pc, |view, held, lock| {
            if !lock.is_owned_by(view.id()) {
                other = (!held.contains(&lock.node)).then(|| Arc::clone(&lock.node));
                return None;
            }
            let allowed = traits.checked || lock.traits.reentrant || !traits.native;
            lock.fault(Misuse::DoubleLock).filter(|_| !allowed)
        });
        if let Some(node) = other.filter(|_| self.detector.config.lock_order) {
            self.depend(node, hold.exclusive, pc);
        }
    }

    /// Starts on the code of a lock of the program's own, whose accesses and atomics are ignored.
    pub fn enter_lock(&mut self) {
        self.inside_locks += 1;
        self.begin_ignoring(Ignore::Accesses);
        self.begin_ignoring(Ignore::Sync);
    }

    /// Leaves that code.
    pub fn leave_lock(&mut self) {
        self.inside_locks = self.inside_locks.saturating_sub(1);
        self.end_ignoring(Ignore::Accesses);
        self.end_ignoring(Ignore::Sync);
    }

    /// Another annotated lock that such code takes, an allocator's say, also guards what is used
    /// outside it. One of libc's is taken for a part of the outer lock, and would order its readers.
    fn lock_synchronises(&self, traits: LockTraits) -> bool {
        self.synchronises()
            || !traits.native && self.ignored.depth(Ignore::Sync) == self.inside_locks
    }

    /// Has got a lock, `count` times over.
    pub fn take_lock(&mut self, hold: Hold, traits: LockTraits, count: u32, pc: usize) {
        // Before the edge: a lock cannot publish its own initialisation.
        self.touch_lock(hold.lock, pc);
        let (stack, mut taken) = (self.log.keep_stack(pc, FRAMES), None);
        let syncs = self.lock_synchronises(traits);
        self.with_lock(hold.lock, traits, pc, |view, held, lock| {
            let is_own = lock.is_owned_by(view.id());
            if hold.exclusive && is_own && lock.traits.reentrant {
                lock.recursion += count;
                return None;
            }
            let misuse = match hold.exclusive {
                true => Misuse::DoubleLock,
                false => Misuse::ReadLockOfWriteLocked,
            };
            let is_wrong = lock.owner.is_some() && !traits.native;
            let fault = is_wrong.then(|| lock.fault(misuse)).flatten();
            if syncs {
                view.acquire(&lock.from_writers);
                if hold.exclusive {
                    view.acquire(&lock.from_readers);
                }
            }
            if is_own {
                held.remove(hold.lock);
            }
            if hold.exclusive {
                (lock.owner, lock.recursion) = (Some((view.id(), stack)), count);
            } else {
                lock.readers += 1;
            }
            taken = Some(Arc::clone(&lock.node));
            fault
        });
        if let Some(node) = taken {
            self.log.held.push(node, hold.exclusive, stack);
        }
    }

    /// Is about to give up a lock: once, or `wholly`, as often as it took it. Returns how often.
    pub fn give_lock(&mut self, hold: Hold, traits: LockTraits, wholly: bool, pc: usize) -> u32 {
        self.touch_lock(hold.lock, pc);
        let (syncs, mut count) = (self.lock_synchronises(traits), 1);
        self.with_lock(hold.lock, traits, pc, |view, held, lock| {
            let is_own = lock.is_owned_by(view.id());
            let misuse = match hold.exclusive {
                true if !is_own => Some(Misuse::BadUnlock),
                false if lock.owner.is_some() => Some(Misuse::ReadUnlockOfWriteLocked),
                false if lock.readers == 0 => Some(Misuse::BadUnlock),
                _ => None,
            };
            if misuse.is_some() && traits.checked {
                return None;
            }
            let fault = misuse.and_then(|misuse| lock.fault(misuse));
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
            held.remove(hold.lock);
            if syncs {
                view.release_into(match hold.exclusive {
                    true => &mut lock.from_writers,
                    false => &mut lock.from_readers,
                });
            }
            fault
        });
        count
    }

    fn depend(&mut self, node: Arc<Node>, exclusive: bool, pc: usize) {
        let (detector, mut variant) = (self.detector, 0_u64);
        let screened = detector.screening.screened();
        let is_screened = screened.inversions || screened.known_inversions;
        if is_screened {
            let own = self.log.keep_stack(pc, FRAMES);
            for stack in self.log.held.stacks().chain([own]) {
                variant = variant.rotate_left(23) ^ self.lock_variants.of(detector, stack);
                variant = variant.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            }
        }
        let Some((key, held)) = self.log.held.dependency(&node, exclusive, variant) else {
            return;
        };
        let stack = self.log.keep_stack(pc, FRAMES);
        let dependency = Dependency {
            thread: self.id(),
            held,
            wanted: Chain {
                node,
                exclusive,
                stack,
                outer: None,
            },
        };
        let hides = |stack| hides(detector, stack);
        for cycle in detector.order.add(key, dependency, is_screened, hides) {
            self.findings.reports.push(detector.describe_cycle(&cycle));
        }
    }
}
