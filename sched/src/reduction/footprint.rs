//! What a step has done to which objects.

use serde::{Deserialize, Serialize};

use crate::choice::{Operation, ThreadIndex};

/// Numbers the objects of one schedule. Memory that is reused holds new ones.
pub(crate) type Object = u32;

/// Every step reads it, and one that may conflict with any other writes it.
pub(crate) const EVERYTHING: Object = 0;
/// The numbers of new threads.
pub(crate) const THREADS: Object = 1;
/// Virtual time.
pub(crate) const CLOCK: Object = 2;
/// The single order of `SeqCst` fences.
pub(crate) const FENCES: Object = 3;
/// For a [`Sleeper`]: the object of its next step, and the locks that it holds.
pub(crate) const OWN: Object = 4;
pub(crate) const HELD: Object = 5;
/// The first that stands for an address.
pub(crate) const FIRST_NAMED: Object = 6;

/// What a step does to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Use {
    /// It reads it.
    Read,
    /// It may change it.
    Write,
    /// It changes a count of references, and not to 0. Such steps commute.
    Count,
    /// The same, and it leaves one reference: so it makes another's step the last.
    LastButOne,
    /// It takes a lock that was free.
    Take,
    /// It gives that lock back.
    Release,
    /// It ends in a wait for the object.
    Await,
    /// It is one of the steps that a later [`Follow`](Self::Follow) cannot come before.
    Announce,
    /// It had to wait for those.
    Follow,
    /// An [`Announce`](Self::Announce) with which its thread ends, and which one thread may follow.
    End,
    /// Under a bound: a [`Read`](Self::Read) that may miss any [`Store`](Self::Store) which does not
    /// happen before it. So it needs no preemption to come before one.
    Glance,
    /// Under a bound: a [`Write`](Self::Write) that leaves all older stores to be read.
    Store,
}

impl Use {
    pub(crate) fn is_access(self) -> bool {
        !matches!(
            self,
            Self::Await | Self::Announce | Self::Follow | Self::End
        )
    }

    pub(crate) fn counts(self) -> bool {
        matches!(self, Self::Count | Self::LastButOne)
    }

    pub(crate) fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Glance)
    }

    pub(crate) fn conflicts_with(self, other: Self) -> bool {
        let commute = self.reads() && other.reads() || self.counts() && other.counts();
        self.is_access() && other.is_access() && !commute
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Touch {
    pub(crate) object: Object,
    pub(crate) how: Use,
}

/// All that one step has done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Footprint {
    /// If its operation has an object, that one's comes first.
    pub(crate) touches: Vec<Touch>,
    /// Stands for its call stack.
    pub(crate) site: u64,
    /// Its position among all steps of the run, of which a trace leaves some out.
    pub(crate) position: usize,
    /// That of the step whose store a [`Use::Glance`] has read.
    pub(crate) source: Option<usize>,
    /// Whether its thread then waits in a loop that polls.
    pub(crate) rests: bool,
}

impl Footprint {
    pub(crate) fn has(&self, how: Use) -> bool {
        self.touches.iter().any(|touch| touch.how == how)
    }
}

/// A thread whose next step has been tried first already. It need not run until a step conflicts
/// with that one. It names no address, as those differ from run to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sleeper {
    pub(crate) thread: ThreadIndex,
    pub(crate) touches: Vec<Touch>,
    pub(crate) announces: bool,
}

impl Sleeper {
    pub(crate) fn new(thread: ThreadIndex, next: Operation, step: &Footprint) -> Self {
        let name = |(position, &Touch { object, how }): (usize, &Touch)| {
            let (object, how) = match how {
                _ if object < FIRST_NAMED => (object, how),
                _ if position == 0 && next.object().is_some() => (OWN, how),
                Use::Release => (HELD, how),
                _ => (EVERYTHING, Use::Write),
            };
            Touch { object, how }
        };
        let accesses = (step.touches.iter().enumerate()).filter(|(_, it)| it.how.is_access());
        let touches = accesses.map(name).collect();
        Self {
            thread,
            touches,
            announces: step.has(Use::Announce),
        }
    }

    /// Whether a wait that ends `step` might be none after the sleeper's.
    pub(crate) fn may_spare_wait(&self, step: &[Touch]) -> bool {
        let releases = |object| {
            let how = Use::Release;
            self.touches.contains(&Touch { object, how })
        };
        (step.iter()).any(|it| it.how == Use::Await && (self.announces || releases(it.object)))
    }

    /// Its objects must have the names of the run that `step` is of.
    pub(crate) fn is_woken_by(&self, step: &[Touch]) -> bool {
        let wakes = |mine: &Touch, theirs: &Touch| {
            mine.object == theirs.object
                && (mine.how, theirs.how) != (Use::Store, Use::Glance)
                && (mine.how.conflicts_with(theirs.how) || theirs.how == Use::LastButOne)
        };
        (self.touches.iter().chain(step)).any(|touch| touch.object == EVERYTHING)
            || (self.touches.iter()).any(|mine| step.iter().any(|theirs| wakes(mine, theirs)))
    }
}
