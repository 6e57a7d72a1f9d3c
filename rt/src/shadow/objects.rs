//! The sync objects of a page: what its atomics and locks have published.

use super::WORD;
use super::page::Span;
use crate::clock::Release;
use crate::lock::Lock;

/// The widest atomic.
const WIDEST: usize = 16;

struct Object {
    start: u16,
    /// 0 for an object that is only named by its address, such as a mutex.
    size: u8,
    release: Release,
    lock: Option<Box<Lock>>,
}

impl Object {
    fn key(&self) -> (usize, usize) {
        (self.start.into(), self.size.into())
    }

    fn overlaps(&self, span: Span) -> bool {
        let (start, size) = self.key();
        size != 0 && start < span.end && span.start < start + size
    }

    fn words(&self) -> u64 {
        let (start, size) = self.key();
        1 << (start / WORD) | 1 << ((start + size.max(1) - 1) / WORD)
    }
}

#[derive(Default)]
pub(crate) struct Objects {
    words: u64,
    /// Sorted by key.
    list: Vec<Object>,
}

impl Objects {
    /// A bit for each word that has an object.
    #[inline(always)]
    pub(crate) fn words(&self) -> u64 {
        self.words
    }

    fn search(&self, start: usize, size: usize) -> Result<usize, usize> {
        self.list.binary_search_by_key(&(start, size), Object::key)
    }

    pub(crate) fn get(&self, start: usize, size: usize) -> Option<&Release> {
        let at = self.search(start, size).ok()?;
        Some(&self.list[at].release)
    }

    #[inline]
    pub(crate) fn get_or_add(&mut self, start: usize, size: usize) -> &mut Release {
        &mut self.object(start, size).release
    }

    /// The place of the lock at `start`.
    #[inline]
    pub(crate) fn lock(&mut self, start: usize) -> &mut Option<Box<Lock>> {
        &mut self.object(start, 0).lock
    }

    /// Runs `change` on that place, which is not kept if it stays empty.
    #[inline]
    pub(crate) fn with_lock<R>(
        &mut self,
        start: usize,
        change: impl FnOnce(&mut Option<Box<Lock>>) -> R,
    ) -> R {
        let object = self.object(start, 0);
        let result = change(&mut object.lock);
        if object.lock.is_none() && object.release.clock.is_empty() {
            self.retain(|object| object.key() != (start, 0));
        }
        result
    }

    pub(crate) fn take_lock(&mut self, start: usize) -> Option<Box<Lock>> {
        self.search(start, 0).ok()?;
        self.with_lock(start, Option::take)
    }

    #[inline]
    fn object(&mut self, start: usize, size: usize) -> &mut Object {
        let at = self.search(start, size).unwrap_or_else(|at| {
            let object = Object {
                start: start as u16,
                size: size as u8,
                release: Release::default(),
                lock: None,
            };
            self.words |= object.words();
            self.list.insert(at, object);
            at
        });
        &mut self.list[at]
    }

    /// The objects that start in `span`, or close enough before it to reach it.
    #[inline]
    fn near(&mut self, span: Span) -> impl Iterator<Item = &mut Object> {
        let before = |object: &Object| object.key().0 + WIDEST <= span.start;
        let first = self.list.partition_point(before);
        let objects = self.list[first..].iter_mut();
        objects.take_while(move |object| object.key().0 < span.end)
    }

    /// The atomics that share a byte with `span`, each with whether it lies wholly inside.
    #[inline]
    pub(crate) fn overlapping(&mut self, span: Span) -> impl Iterator<Item = (&mut Release, bool)> {
        self.near(span)
            .filter(move |object| object.overlaps(span))
            .map(move |object| {
                let (start, size) = object.key();
                let inside = span.start <= start && start + size <= span.end;
                (&mut object.release, inside)
            })
    }

    /// Takes out the release of the atomic at `span`, unless one of another shape overlaps it.
    pub(crate) fn take(&mut self, span: Span) -> Option<Release> {
        let key = (span.start, span.end - span.start);
        if self
            .near(span)
            .any(|it| it.overlaps(span) && it.key() != key)
        {
            return None;
        }
        let Ok(at) = self.search(key.0, key.1) else {
            return Some(Release::default());
        };
        let release = std::mem::take(&mut self.list[at].release);
        self.retain(|object| object.key() != key);
        Some(release)
    }

    /// Ends the history of the atomics that a plain write touches. It ends libc's locks too, since
    /// assigning an initialiser is one way to make a new one.
    #[inline]
    pub(crate) fn overwrite(&mut self, span: Span) {
        let ends = |object: &Object| {
            let is_native = object.lock.as_ref().is_some_and(|lock| lock.traits.native);
            object.overlaps(span) || is_native && (span.start..span.end).contains(&object.key().0)
        };
        if self.words & span.word_bits() != 0 && self.near(span).any(|object| ends(object)) {
            self.retain(|object| !ends(object));
        }
    }

    /// Drops every object of memory that is freed or reused.
    pub(crate) fn remove_all(&mut self, span: Span) {
        if self.words & span.word_bits() != 0 {
            self.retain(|object| object.words() & span.word_bits() == 0);
        }
    }

    fn retain(&mut self, keep: impl Fn(&Object) -> bool) {
        self.list.retain(keep);
        self.words = self.list.iter().fold(0, |all, one| all | one.words());
    }
}
