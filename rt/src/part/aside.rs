//! Finds the epoch in which an access is recorded aside, if it is. [`crate::screen`] says why.

use racewatch_events::Bearing;
use rustc_hash::FxHashMap;

use super::stack::CallStack;
use crate::detector::Detector;
use crate::epoch::{Epoch, Epochs};
use crate::screen::{Class, Screening};

/// What a frame and all those outside it mean for an access.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Standing {
    hides: bool,
    hides_libc: bool,
    /// That of the innermost frame outside std.
    known_line: Option<u16>,
}

impl Standing {
    #[inline(always)]
    fn calling(self, inner: Bearing) -> Self {
        Self {
            hides: self.hides || inner.hides_races,
            hides_libc: match inner.is_libc {
                true => self.hides_libc,
                false => inner.hides_races_of_libc,
            },
            known_line: match inner.is_std {
                true => self.known_line,
                false => inner.known_line,
            },
        }
    }
}

pub(crate) struct Aside<'d> {
    screening: &'d Screening,
    epochs: &'d Epochs,
    /// Whether `is_screened` or `is_listed` holds.
    is_on: bool,
    is_screened: bool,
    is_listed: bool,
    /// The stack as it was last seen, outermost first. It agrees with the frames that the history has.
    levels: Vec<(usize, Standing)>,
    /// For each class, the last epoch that was mirrored, and its mirror.
    mirrors: FxHashMap<Class, (Epoch, Epoch)>,
    /// The entry of `mirrors` that was used last.
    latest: (Class, (Epoch, Epoch)),
}

impl<'d> Aside<'d> {
    pub(super) fn new(detector: &'d Detector) -> Self {
        let is_screened = detector.screening.screened().races;
        Self {
            screening: &detector.screening,
            epochs: &detector.epochs,
            is_on: is_screened,
            is_screened,
            is_listed: false,
            levels: Vec::new(),
            mirrors: FxHashMap::default(),
            latest: (Class::HIDDEN, Default::default()),
        }
    }

    /// Whether any access may have to be recorded aside.
    #[inline(always)]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on
    }

    pub(super) fn set_listed(&mut self, is_listed: bool) {
        (self.is_listed, self.is_on) = (is_listed, is_listed || self.is_screened);
    }

    /// Forgets the mirrors, whose blocks may be handed out again.
    pub(crate) fn enter_lap(&mut self) {
        self.mirrors.clear();
        self.latest.1 = Default::default();
    }

    /// Whether the stack may put aside an access that would not be by itself.
    pub(super) fn matters(&mut self, stack: &CallStack) -> bool {
        self.is_screened && self.standing(stack) != Standing::default() || self.is_listed
    }

    /// The mirror of `now` for an access at `pc`, unless the access is an ordinary one.
    #[inline(always)]
    pub(super) fn epoch(&mut self, stack: &CallStack, now: Epoch, pc: usize) -> Option<Epoch> {
        let class = self.class(stack, pc)?;
        if (self.latest.0, self.latest.1.0) != (class, now) {
            let last = self.mirrors.entry(class).or_default();
            *last = (now, self.epochs.mirror(now, class, *last));
            self.latest = (class, *last);
        }
        Some(self.latest.1.1)
    }

    #[inline(always)]
    fn class(&mut self, stack: &CallStack, pc: usize) -> Option<Class> {
        let listed = self.is_listed.then_some(Class::LISTED);
        if !self.is_screened {
            return listed;
        }
        let callers = self.standing(stack);
        if callers.hides {
            return Some(Class::HIDDEN);
        }
        let own = self.screening.bearing(pc);
        let whole = callers.calling(own);
        if whole.hides || own.hides_own_races || own.is_libc && callers.hides_libc {
            return Some(Class::HIDDEN);
        }
        whole.known_line.map(Class::known).or(listed)
    }

    /// It must see each stack before the history does.
    #[inline(always)]
    fn standing(&mut self, stack: &CallStack) -> Standing {
        let (levels, mut depth) = (&mut self.levels, stack.unchanged_depth());
        depth = depth.min(levels.len());
        let top = |levels: &[(usize, Standing)]| levels.last().map(|it| it.1).unwrap_or_default();
        for pc in stack.frames_from(depth) {
            if levels.get(depth).is_none_or(|level| level.0 != pc) {
                levels.truncate(depth);
                levels.push((pc, top(levels).calling(self.screening.bearing(pc))));
            }
            depth += 1;
        }
        levels.truncate(depth);
        top(levels)
    }
}
