//! What becomes of std's own atomic operations, by their [`Role`].
//!
//! Under an exhaustive search its bookkeeping takes no step, a `Mutex` is not tried while it is held,
//! and a futex call belongs to the step of the operation that leads to it.

use std::cell::Cell;

use racewatch_abi::role::Role;
use racewatch_events::Cause;
use racewatch_report::search::Deed;
use racewatch_sched::{Access, Manner, Operation, Performed, Use, Wait};

use super::indivisible;
use super::member::{Member, member};
use super::state::State;
use crate::sys::given::Given;

thread_local! {
    static ANNOUNCED: Cell<Option<Role>> = const { Cell::new(None) };
    /// The thread has just left a scope as the last, and is about to unpark its owner.
    static ENDS_SCOPE: Cell<bool> = const { Cell::new(false) };
}

#[cold]
pub fn announce(bits: u32) {
    let Some(member) = member() else { return };
    match Role::decode(bits) {
        Some(Role::Dies) => {
            let handle = member.seat().handle;
            member.with(|state, _| state.closure().map(|it| it.deaths.add(handle)));
        }
        Some(Role::Begin) if member.world().is_exhaustive => indivisible::begin(),
        Some(Role::Begin | Role::Finish) => indivisible::end(),
        role => ANNOUNCED.set(role),
    }
}

/// That of the operation with this descriptor.
pub(super) fn take(descriptor: u32) -> Option<Role> {
    ANNOUNCED.take().or(Role::decode(descriptor))
}

/// The last operation with a role, if the step that it has begun is still under way.
fn leader(state: &State) -> Option<(Role, usize)> {
    let (step, role, word) = state.leader?;
    (step == state.scheduler.run.steps()).then_some((role, word))
}

/// The role of the operation that has led to a futex call on `word`, which so needs no step.
pub(super) fn before_futex(member: Member, word: usize) -> Option<Role> {
    member.world().is_exhaustive.then_some(())?;
    if indivisible::goes_on(member) {
        return Some(Role::Signal);
    }
    let take = |state: &mut State| leader(state).inspect(|_| state.leader = None);
    let (role, own) = member.with(|state, _| take(state))??;
    (own == word && role != Role::Spin).then_some(role)
}

/// Takes the step that `access` needs, if any. Gives nothing if it is not the search's to perform.
pub(super) fn approach(member: Member, role: Option<Role>, access: &Access) -> Option<Manner> {
    let (word, pc) = (access.address, access.pc);
    let last = member.with(|state, _| leader(state))?;
    let (mut manner, mut next) = match (role, last) {
        (Some(Role::Own | Role::ScopeEnter | Role::ScopePanic), _) => return None,
        (Some(Role::Dies | Role::Begin | Role::Finish), _) => return None,
        (Some(Role::Signal), _) if ENDS_SCOPE.take() => return None,
        (Some(Role::ScopeWait), _) => return await_scope(member, access).and(None),
        (Some(Role::ScopeLeave), _) => (Manner::Own, None),
        (Some(Role::Count), _) => (Manner::Count, Some(access.operation())),
        (Some(Role::Handle), _) => (Manner::Handle, Some(access.operation())),
        (Some(Role::Lock), _) => (Manner::Sure, Some(Operation::Lock(word))),
        (Some(Role::Unlock), Some((Role::Listen, _))) => (Manner::Sure, None),
        (Some(Role::Spin), Some((Role::Spin, own))) if own == word => (Manner::Sure, None),
        (Some(Role::Look), Some((Role::Signal | Role::Listen, own))) if own == word => {
            (Manner::Sure, None)
        }
        (Some(Role::Signal | Role::Listen), _) => (Manner::Sure, Some(Operation::Write(word))),
        (Some(Role::Unlock | Role::Spin | Role::Look), _) => {
            (Manner::Sure, Some(access.operation()))
        }
        (None | Some(Role::TryLock), _) => (Manner::Ordinary, Some(access.operation())),
    };
    let is_held = |state: &mut State| {
        let is_held = state.scheduler.is_held(word);
        if is_held {
            let holder = state.awaited(Wait::on(Cause::Futex, word, None));
            state.tell_own(member.index(), pc, Deed::Waits(Cause::Futex, holder));
        }
        is_held
    };
    let must_wait = role == Some(Role::Lock) && member.with(|state, _| is_held(state))?;
    if indivisible::is_inside() {
        // A slow path goes on from the attempt that has led to it.
        let goes_on = indivisible::goes_on(member) || last == Some((Role::Signal, word));
        next = next.filter(|_| must_wait || !goes_on);
        // What it does to its first object depends on the rest.
        next = next.map(|it| it.lock().map_or(Operation::Write(word), Operation::Lock));
        if manner == Manner::Ordinary {
            manner = Manner::Sure;
        }
    }
    next.map_or(Some(()), |next| member.step(next, pc))?;
    Some(manner)
}

/// Waits for the threads of a scope as for a join. std then finds that they have left.
fn await_scope(member: Member, access: &Access) -> Option<()> {
    let (word, pc) = (access.address, access.pc);
    // The scope's other atomic says whether one has panicked.
    (access.size == size_of::<usize>()).then_some(())?;
    let count = Given::<usize>::in_register(word);
    let wait = Wait::on(Cause::Join, word, None);
    if (member.wait_if(wait, pc, |_| count.read_volatile() != 0)?).is_none() {
        member.step(Operation::Local, pc)?;
    }
    member.with(|state, _| state.scheduler.run.touch(word, Use::Follow))
}

/// Tells the scheduler what has come of an operation on `word`.
pub(super) fn conclude(state: &mut State, role: Option<Role>, word: usize, done: &Performed) {
    let scheduler = &mut state.scheduler;
    scheduler.observe(done);
    if indivisible::is_inside() {
        indivisible::note_part(scheduler.run.steps());
        scheduler.observe_part(word, done);
    }
    match (role, done.new) {
        (Some(Role::Lock | Role::TryLock), Some(_)) => scheduler.hold(word),
        (Some(role @ (Role::Signal | Role::Listen | Role::Spin)), _) => {
            state.leader = Some((scheduler.run.steps(), role, word));
        }
        (Some(Role::ScopeLeave), left) => {
            scheduler.run.touch(word, Use::Announce);
            if left == Some(0) {
                ENDS_SCOPE.set(true);
                scheduler.wake(word, u32::MAX, usize::MAX);
            }
        }
        // By its value, since the optimiser may have merged an unlock with other code.
        (_, Some(0)) => scheduler.release(word),
        _ => {}
    }
}
