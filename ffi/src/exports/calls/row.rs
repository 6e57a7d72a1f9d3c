//! Puts a row's effects around a call.

use super::call::{Arguments, Call, Phase};
use crate::sys::errno;
use crate::turns;

/// What a function of libc returns, and so how it fails.
#[derive(Clone, Copy)]
pub enum Returns {
    /// An `int`, or -1.
    Int,
    /// A word, or -1.
    Long,
    /// A pointer or a count, or 0.
    Nonzero,
    /// An `int`: 0, or an error.
    Zero,
    Nothing,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub returns: Returns,
    pub effects: fn(&mut Call),
}

// Inlined, an interceptor keeps only its own effects, each in its one phase.
impl Row {
    /// Makes the call through `real`, which fails as libc does.
    #[inline(always)]
    pub fn make(self, arguments: Arguments, pc: usize, real: impl Fn(Arguments) -> isize) -> isize {
        let mut call = Call::new(arguments, pc);
        let searched = match turns::is_on() {
            true => self.search(arguments, pc),
            false => Ok(arguments),
        };
        self.before(&mut call);
        let result = searched.map_or_else(|answer| answer, real);
        call.outcome = match self.returns {
            Returns::Int if result as i32 != -1 => Ok(result as i32 as usize),
            Returns::Long if result != -1 => Ok(result as usize),
            Returns::Nonzero if result != 0 => Ok(result as usize),
            Returns::Zero if result as i32 == 0 => Ok(0),
            Returns::Zero => Err(result as i32),
            Returns::Nothing => Ok(0),
            _ => Err(errno::get()),
        };
        self.after(&mut call);
        result
    }

    /// The arguments to make the call with, or else its result.
    #[cold]
    #[inline(never)]
    fn search(self, arguments: Arguments, pc: usize) -> Result<Arguments, isize> {
        let mut call = Call::new(arguments, pc);
        self.apply(Phase::Search, &mut call);
        call.answer.map_or(Ok(call.arguments), Err)
    }

    #[inline(always)]
    pub fn before(self, call: &mut Call) {
        self.apply(Phase::Offer, call);
        self.apply(Phase::Release, call);
    }

    #[inline(always)]
    pub fn after(self, call: &mut Call) {
        self.apply(Phase::Acquire, call);
        self.apply(Phase::Finish, call);
    }

    #[inline(always)]
    fn apply(self, phase: Phase, call: &mut Call) {
        call.phase = phase;
        (self.effects)(call);
    }
}
