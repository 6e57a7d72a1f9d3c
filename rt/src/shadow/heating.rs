//! Moves an atomic or a lock from its page to a [`Hot`] record, and back.

use super::hot::{Directory, Guard, Hot, Key};
use super::{Extra, PAGE, Page, Span, WORD};
use crate::cell::Cell;
use crate::lock::Lock;

/// A spill of this many cells shows that several threads use the word with no order.
const LONG_SPILL: usize = 3;

/// What an access means for the atomics and locks in its bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// They live on.
    Kept,
    /// A plain write ends atomics, and libc's locks.
    Overwritten,
    /// Their memory is freed or reused.
    Ended,
}

impl Fate {
    #[inline(always)]
    pub(crate) fn under(new: Cell) -> Self {
        match () {
            () if new.is_freed() => Self::Ended,
            () if new.is_plain_write() => Self::Overwritten,
            () => Self::Kept,
        }
    }
}

impl Page<'_> {
    /// Counts a use of `key`, which has no record, and says whether it should get one.
    #[inline(always)]
    pub(crate) fn is_due(&mut self, key: Key, after: u8) -> bool {
        let (word, mut spilled) = (key.address() % PAGE / WORD, 0);
        self.update_spill(word, |cell| {
            spilled += 1;
            cell
        });
        let extra = self.extra();
        let has_object = key.is_object() || extra.objects.words() >> word & 1 != 0;
        (extra.hot).is_due(word, after, has_object || spilled >= LONG_SPILL)
    }

    /// Gives `key` a record, unless an atomic of another shape is in the way.
    #[inline(always)]
    pub(crate) fn heat<'d>(
        &mut self,
        key: Key,
        directory: &'d Directory,
    ) -> Option<(&'d Hot, Guard<'d>)> {
        let (Extra { hot, objects, .. }, span) = (self.extra(), key.span());
        let (mut lock, mut release) = (None, None);
        if key.is_object() {
            lock = objects.take_lock(span.start);
        } else if hot.atomics_near(span).any(|it| it.0.overlaps(span)) {
            return None;
        } else if objects.words() & span.word_bits() != 0 {
            release = Some(objects.take(span)?);
        }
        let (hot, mut state) = hot.add(key, directory);
        state.lock = lock;
        if let Some(release) = release {
            state.release = release;
        }
        self.settle();
        Some((hot, state))
    }

    /// Takes back the hot records that share a byte with `span`, and ends the tallies there.
    #[inline(always)]
    pub(crate) fn cool(&mut self, span: Span) {
        self.cool_for(span, Fate::Kept, |_, cell| cell);
    }

    /// The same, ahead of an access. Of each of their accesses it keeps what `sift` leaves, which
    /// is also told the word.
    #[inline(always)]
    pub(crate) fn cool_for(
        &mut self,
        span: Span,
        fate: Fate,
        sift: impl FnMut(usize, Cell) -> Cell,
    ) {
        self.end_tallies(span, fate == Fate::Kept);
        if (self.existing_extra()).is_some_and(|it| it.hot.words() & span.word_bits() != 0) {
            self.cool_slowly(span, fate, sift);
        }
    }

    #[inline(never)]
    fn cool_slowly(&mut self, span: Span, fate: Fate, mut sift: impl FnMut(usize, Cell) -> Cell) {
        let extra = self.extra();
        let (spill, objects) = (&mut extra.spill, &mut extra.objects);
        let keep = |word, cell| match sift(word, cell) {
            rest if rest.is_empty() => {}
            rest => spill.push(word, rest),
        };
        extra.hot.remove(span, keep, |key, mut state| {
            let start = key.address() % PAGE;
            if fate == Fate::Kept && !state.release.clock.is_empty() {
                *objects.get_or_add(start, key.size()) = std::mem::take(&mut state.release);
            }
            state.release.clear();
            let lasts = |lock: &Lock| match fate {
                Fate::Overwritten => !lock.traits.native,
                _ => fate == Fate::Kept,
            };
            if let Some(lock) = state.lock.take().filter(|it| lasts(it)) {
                *objects.lock(start) = Some(lock);
            }
            fate == Fate::Kept
        });
        self.settle();
    }

    /// Runs `change` on the place of the lock at `address`, whether that is hot or not.
    #[inline]
    pub(crate) fn with_lock<R>(
        &mut self,
        address: usize,
        change: impl FnOnce(&mut Option<Box<Lock>>) -> R,
    ) -> R {
        let extra = self.extra();
        if let Some(hot) = extra.hot.get(Key::object(address)) {
            return change(&mut hot.lock().lock);
        }
        let result = extra.objects.with_lock(address % PAGE, change);
        self.settle();
        result
    }
}
