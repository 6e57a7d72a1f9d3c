//! A call under way, as its effects see it.

use std::ffi::c_int;
use std::ops::{Add, Mul};

use crate::exports::detour::Saved;
use crate::exports::intercept::channel::Known;
use crate::sys::given::Given;

/// The registers of a call's arguments. Those that it does not take hold rubbish.
pub type Arguments = [usize; 6];

/// Each effect is asked in each phase, so their order in a row does not matter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// A search may wait in the call's place, or answer it.
    Search,
    /// It comes before the release, or its reads would race with a receiver who frees the buffers.
    Offer,
    Release,
    /// The call has returned.
    Acquire,
    Finish,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub phase: Phase,
    pub arguments: Arguments,
    /// The result or the error's number, once the call has returned.
    pub outcome: Result<usize, c_int>,
    /// What a search returns in the call's place, with `errno` set.
    pub answer: Option<isize>,
    /// A hook before a call need not be followed by the one after it.
    pub is_hook: bool,
    pub pc: usize,
    /// What the kernel has last said of a descriptor during the call.
    pub known: Known,
    /// What an effect keeps from before the call. Assembly and hooks lose it.
    pub kept: Option<usize>,
    /// All the arguments of a function in `ahead`.
    pub saved: Given<Saved>,
}

impl Call {
    #[inline(always)]
    pub fn new(arguments: Arguments, pc: usize) -> Self {
        Self {
            phase: Phase::Search,
            arguments,
            outcome: Err(0),
            answer: None,
            is_hook: false,
            pc,
            known: None,
            kept: None,
            saved: Given::NULL,
        }
    }

    #[inline(always)]
    pub fn words(&self) -> [Word; 6] {
        std::array::from_fn(|place| Word {
            value: self.arguments[place],
            place,
        })
    }

    #[inline(always)]
    pub fn result(&self) -> Word {
        Word::of(self.outcome.unwrap_or(0))
    }

    /// The result, if it is `phase` now and the call has succeeded.
    #[inline(always)]
    pub fn success_in(&self, phase: Phase) -> Option<usize> {
        self.outcome.ok().filter(|_| self.phase == phase)
    }

    /// Has the call made with another value of `argument`.
    pub fn replace(&mut self, argument: Word, value: usize) {
        self.arguments[argument.place] = value;
    }
}

/// An argument or a result. The effect that it is passed to knows its type.
#[derive(Clone, Copy)]
pub struct Word {
    pub value: usize,
    /// Its place among the arguments.
    pub place: usize,
}

impl Word {
    /// Zero, for an argument that a call does not have.
    pub const NONE: Self = Self::of(0);
    pub const ALL_ONES: Self = Self::of(usize::MAX);

    /// One that is no argument.
    pub const fn of(value: usize) -> Self {
        let place = usize::MAX;
        Self { value, place }
    }

    /// An `int` fills only the lower half.
    pub fn int(self) -> c_int {
        self.value as c_int
    }

    /// False for null, and for the values with which programs ask the kernel for `EFAULT`.
    pub fn is_address(self) -> bool {
        (4096..1 << 47).contains(&self.value)
    }

    pub fn pointer<T>(self) -> Given<T> {
        Given::in_register(self.value)
    }
}

impl From<Word> for usize {
    fn from(word: Word) -> Self {
        word.value
    }
}

impl Add<usize> for Word {
    type Output = usize;

    fn add(self, other: usize) -> usize {
        self.value.saturating_add(other)
    }
}

impl<T: Into<usize>> Mul<T> for Word {
    type Output = usize;

    fn mul(self, other: T) -> usize {
        self.value.saturating_mul(other.into())
    }
}
