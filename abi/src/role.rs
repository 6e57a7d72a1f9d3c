//! What an atomic operation of Rust's std is for. A search that knows this needs fewer schedules.

/// `void (i32 role)`: the thread's next atomic operation, which a callee performs, has this [`Role`].
pub const ANNOUNCE: &str = "__racewatch_role";

/// Where the role lies in an encoded [`Descriptor`](crate::atomic::Descriptor), which ignores it.
const SHIFT: u32 = 18;

/// An operation that has none is searched like any of the program's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Role {
    /// Bookkeeping, of whose order the program learns nothing.
    Own = 1,
    /// The clone or drop of an `Arc` or a `Weak`.
    Count,
    /// The drop of a thread's result, if that has no destructor.
    Handle,
    /// The first attempt of `Mutex::lock`.
    Lock,
    /// `Mutex::try_lock`.
    TryLock,
    /// The drop of its guard.
    Unlock,
    /// One that a futex call may follow, and to which a stale value is only a reason to try again:
    /// of `park`, `unpark`, a notification, a `Once` or an `RwLock`.
    Signal,
    /// The load that begins the wait of a `Condvar`.
    Listen,
    /// A load with which a lock spins before it waits.
    Spin,
    /// The last look at a futex before the call that waits.
    Look,
    /// A scope counts a new thread.
    ScopeEnter,
    /// It counts that thread out.
    ScopeLeave,
    /// It hears of a panic that no join has taken.
    ScopePanic,
    /// It looks whether all its threads have left.
    ScopeWait,
    /// No operation: a panic has ended the thread's closure.
    Dies,
    /// No operation: those up to the matching [`Finish`](Self::Finish) take effect at one point, or at
    /// one before a wait and one after.
    Begin,
    /// No operation.
    Finish,
}

impl Role {
    const ALL: [Self; 17] = {
        use Role::*;
        [
            Own, Count, Handle, Lock, TryLock, Unlock, Signal, Listen, Spin, Look, ScopeEnter,
            ScopeLeave, ScopePanic, ScopeWait, Dies, Begin, Finish,
        ]
    };

    /// The bits to add to a descriptor, and the argument of [`ANNOUNCE`].
    pub const fn encode(self) -> u32 {
        (self as u32) << SHIFT
    }

    /// The role in such bits.
    pub fn decode(bits: u32) -> Option<Self> {
        let number = (bits >> SHIFT & 0x3f).checked_sub(1)?;
        Self::ALL.get(number as usize).copied()
    }
}
