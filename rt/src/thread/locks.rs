//! Taking and giving up locks: the edges, the lock order, and misuse.

use std::sync::Arc;

use racewatch_events::{AccessKind, Hold, Misuse};

use super::Thread;
use crate::lock::{Chain, Dependency, Fault, Lock, LockTraits, Name, Node, hides, is_screened};
use crate::part::held::HeldLocks;
use crate::part::ignored::Ignore;
use crate::part::view::View;
use crate::shadow::hot::{Guard, Key};

/// How many frames of a lock operation are kept.
const FRAMES: usize = 32;

/// Works on a lock, and may find a misuse.
trait Change: FnOnce(&mut View, &mut HeldLocks, &mut Lock) -> Option<Fault> {}
impl<F: FnOnce(&mut View, &mut HeldLocks, &mut Lock) -> Option<Fault>> Change for F {}

impl Lock {
    #[inline(always)]
    fn acquire(&self, view: &mut View, exclusive: bool) {
        view.acquire(&self.from_writers);
        if let Some(from_readers) = self.from_readers.as_deref().filter(|_| exclusive) {
            view.acquire(from_readers);
        }
    }

    #[inline(always)]
    fn release(&mut self, view: &mut View, exclusive: bool) {
        view.release_into(match exclusive {
            true => &mut self.from_writers,
            false => self.from_readers.get_or_insert_default(),
        });
    }
}

impl<'d> Thread<'d> {
    /// Runs `change` on the lock at `address`, which is made with `traits` if there is none, and
    /// reports the fault that it returns.
    #[inline(always)]
    fn with_lock(&mut self, address: usize, traits: LockTraits, pc: usize, change: impl Change) {
        self.with_found_lock(None, address, traits, pc, change);
    }

    /// The same, for a caller that may have locked its `hot` record.
    #[inline(always)]
    fn with_found_lock(
        &mut self,
        mut hot: Option<Guard<'d>>,
        address: usize,
        traits: LockTraits,
        pc: usize,
        change: impl Change,
    ) {
        let fault = match hot.as_mut().and_then(|state| state.lock.as_deref_mut()) {
            Some(lock) => self.change_lock(lock, traits, change),
            None => self.find_and_change(hot.take(), address, traits, pc, change),
        };
        drop(hot);
        if let Some(fault) = fault {
            self.report_misuse(fault, pc);
        }
    }

    #[inline(always)]
    fn change_lock(
        &mut self,
        lock: &mut Lock,
        traits: LockTraits,
        change: impl Change,
    ) -> Option<Fault> {
        lock.traits.reentrant |= traits.reentrant;
        change(&mut self.checker.view, &mut self.log.held, lock)
    }

    #[inline(never)]
    fn find_and_change(
        &mut self,
        hot: Option<Guard<'d>>,
        address: usize,
        traits: LockTraits,
        pc: usize,
        change: impl Change,
    ) -> Option<Fault> {
        let shadow = self.shadow;
        let change = |place: &mut Option<Box<Lock>>| {
            let lock = place.get_or_insert_with(|| {
                let created = self.log.keep_stack(pc, FRAMES);
                Box::new(Lock::new(
                    self.detector.order.name(address, created),
                    traits,
                ))
            });
            self.change_lock(lock, traits, change)
        };
        match hot {
            Some(mut state) => change(&mut state.lock),
            None => shadow.lock(address).with_lock(address, change),
        }
    }

    #[cold]
    #[inline(never)]
    fn report_misuse(&mut self, fault: Fault, pc: usize) {
        let (thread, stack) = (self.number(), self.capture_stack(pc));
        (self.findings.reports).push(self.detector.describe_misuse(fault, thread, stack));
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
            page.with_lock(hold.lock, |lock| {
                lock.as_mut().map(|it| self.release(&mut it.from_writers))
            });
        }
    }

    fn end_lock(&mut self, address: usize) {
        self.log.held.remove(address);
        (self.shadow.lock(address)).with_lock(address, Option::take);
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
    #[inline(always)]
    pub fn want_lock(&mut self, hold: Hold, traits: LockTraits, pc: usize) {
        if !self.log.held.is_empty() {
            self.want_further_lock(hold, traits, pc);
        }
    }

    #[inline(never)]
    fn want_further_lock(&mut self, hold: Hold, traits: LockTraits, pc: usize) {
        let variant = self.detector.config.lock_order.then(|| self.variant(pc));
        let (view, mut news) = (&mut self.checker.view, None);
        let hot = self
            .passes
            .lock(view, Key::object(hold.lock), false)
            .map(|it| it.state);
        self.with_found_lock(hot, hold.lock, traits, pc, |view, held, lock| {
            if !lock.is_owned_by(view.id()) {
                let variant = variant.filter(|_| !held.contains(lock.name))?;
                let key = held.new_key(lock.name, hold.exclusive, variant)?;
                news = (!lock.node().has(key)).then(|| (key, Arc::clone(lock.node())));
                return None;
            }
            let allowed = traits.checked || lock.traits.reentrant || !traits.native;
            lock.fault(Misuse::DoubleLock).filter(|_| !allowed)
        });
        if let Some((key, node)) = news {
            self.depend(key, node, hold.exclusive, pc);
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
    #[inline(always)]
    fn lock_synchronises(&self, traits: LockTraits) -> bool {
        self.synchronises()
            || !traits.native && self.ignored.depth(Ignore::Sync) == self.inside_locks
    }

    /// Has got a lock, `count` times over.
    #[inline(always)]
    pub fn take_lock(&mut self, hold: Hold, traits: LockTraits, count: u32, pc: usize) {
        let is_simple = count == 1 && (traits.native || !traits.reentrant);
        let take = match hold.exclusive {
            true => Self::take_free_lock::<true>,
            false => Self::take_free_lock::<false>,
        };
        if !is_simple || take(self, hold.lock, pc).is_none() {
            self.take_any_lock(hold, traits, count, pc);
        }
    }

    /// Declines unless the lock is hot and has no owner, and nothing is ignored.
    #[inline(never)]
    fn take_free_lock<const EXCLUSIVE: bool>(&mut self, address: usize, pc: usize) -> Option<()> {
        self.is_unhindered().then_some(())?;
        let (key, stack) = (Key::object(address), self.log.keep_stack(pc, FRAMES));
        let view = &mut self.checker.view;
        let mut hot = self.passes.lock(view, key, false)?;
        let lock = hot.state.lock.as_deref_mut()?;
        lock.prefetch();
        lock.owner.is_none().then_some(())?;
        lock.acquire(view, EXCLUSIVE);
        lock.enter(view.id(), EXCLUSIVE, 1, stack);
        let name = lock.name;
        // The pass shows that the use, checked before the edge, races with nothing.
        hot.record(view, &mut self.log, key, AccessKind::AtomicRead, pc);
        self.log.held.push(name, EXCLUSIVE, stack);
        Some(())
    }

    #[inline(never)]
    fn take_any_lock(&mut self, hold: Hold, traits: LockTraits, count: u32, pc: usize) {
        let (stack, syncs) = (
            self.log.keep_stack(pc, FRAMES),
            self.lock_synchronises(traits),
        );
        // Before the edge: a lock cannot publish its own initialisation.
        let hot = self.use_and_lock(hold.lock, pc);
        self.with_found_lock(hot, hold.lock, traits, pc, |view, held, lock| {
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
                lock.acquire(view, hold.exclusive);
            }
            if is_own {
                held.remove(hold.lock);
            }
            lock.enter(view.id(), hold.exclusive, count, stack);
            held.push(lock.name, hold.exclusive, stack);
            fault
        });
    }

    /// Is about to give up a lock: once, or `wholly`, as often as it took it. Returns how often.
    #[inline(always)]
    pub fn give_lock(&mut self, hold: Hold, traits: LockTraits, wholly: bool, pc: usize) -> u32 {
        let give = match hold.exclusive {
            true => Self::give_own_lock::<true>,
            false => Self::give_own_lock::<false>,
        };
        match (traits.native || !traits.reentrant) && give(self, hold.lock, pc).is_some() {
            true => 1,
            false => self.give_any_lock(hold, traits, wholly, pc),
        }
    }

    /// Declines unless the lock is hot and held once in this way, and nothing is ignored.
    #[inline(never)]
    fn give_own_lock<const EXCLUSIVE: bool>(&mut self, address: usize, pc: usize) -> Option<()> {
        self.is_unhindered().then_some(())?;
        let (key, view) = (Key::object(address), &mut self.checker.view);
        let mut hot = self.passes.lock(view, key, false)?;
        hot.record(view, &mut self.log, key, AccessKind::AtomicRead, pc);
        let lock = hot.state.lock.as_deref_mut()?;
        let is_held = match EXCLUSIVE {
            true => lock.is_owned_by(view.id()) && lock.recursion == 1,
            false => lock.owner.is_none() && lock.readers > 0,
        };
        is_held.then_some(())?;
        lock.leave(EXCLUSIVE);
        self.log.held.remove(address);
        lock.release(view, EXCLUSIVE);
        Some(())
    }

    #[inline(never)]
    fn give_any_lock(&mut self, hold: Hold, traits: LockTraits, wholly: bool, pc: usize) -> u32 {
        let (syncs, mut count) = (self.lock_synchronises(traits), 1);
        let hot = self.use_and_lock(hold.lock, pc);
        self.with_found_lock(hot, hold.lock, traits, pc, |view, held, lock| {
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
            }
            lock.leave(hold.exclusive);
            held.remove(hold.lock);
            if syncs {
                lock.release(view, hold.exclusive);
            }
            fault
        });
        count
    }

    /// Tells apart the stacks of a dependency whose inversions may have different fates.
    fn variant(&mut self, pc: usize) -> u64 {
        let (detector, mut variant) = (self.detector, 0_u64);
        if is_screened(detector) {
            let own = self.log.keep_stack(pc, FRAMES);
            for stack in self.log.held.stacks().chain([own]) {
                variant = variant.rotate_left(23) ^ self.lock_variants.of(detector, stack);
                variant = variant.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            }
        }
        variant
    }

    fn depend(&mut self, key: u64, node: Arc<Node>, exclusive: bool, pc: usize) {
        let (detector, shadow) = (self.detector, self.shadow);
        let node_of = |name: Name| {
            let node = shadow.lock(name.address).with_lock(name.address, |lock| {
                let lock = lock.as_mut().filter(|it| it.name.id == name.id)?;
                Some(Arc::clone(lock.node()))
            });
            node.unwrap_or_else(|| Node::ended(name))
        };
        let Some(held) = self.log.held.chain(node_of) else {
            return;
        };
        let dependency = Dependency {
            key,
            thread: self.id(),
            held,
            wanted: Chain::wanted(node, exclusive, self.log.keep_stack(pc, FRAMES)),
        };
        let is_screened = is_screened(detector);
        let hides = |stack| hides(detector, stack);
        for cycle in detector.order.add(dependency, is_screened, hides) {
            self.findings.reports.push(detector.describe_cycle(&cycle));
        }
    }
}
