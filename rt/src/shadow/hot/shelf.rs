//! The hot records of one page, and the rule for when an atomic gets one.

use std::sync::Arc;

use super::directory::{Handle, Pool};
use super::{Directory, Guard, Hot, Key};
use crate::cell::Cell;
use crate::shadow::{PAGE_WORDS, Span, WORD};

/// So many of a page's atomics get a record at their first use. A large array of them, each used a
/// few times, is better off in its cells.
const AT_FIRST_USE: usize = 4;

#[derive(Clone, Copy)]
struct Entry {
    key: Key,
    handle: Handle,
}

impl Entry {
    #[inline(always)]
    fn word_bit(self) -> u64 {
        1 << (self.key.address() / WORD % PAGE_WORDS)
    }
}

pub(crate) struct Shelf {
    /// A bit for each word that has a record.
    words: u64,
    /// A bit for each word whose record was cooled while its atomic lived on.
    disturbed: u64,
    /// How many of the entries are in use. The others wait for the page's next atomics.
    used: usize,
    entries: Vec<Entry>,
    /// The one that the entries came from.
    pool: Option<Arc<Pool>>,
    /// For each word, how many operations its cells have seen lately.
    heat: [u8; PAGE_WORDS],
}

impl Default for Shelf {
    fn default() -> Self {
        Self {
            words: 0,
            disturbed: 0,
            used: 0,
            entries: Vec::new(),
            pool: None,
            heat: [0; PAGE_WORDS],
        }
    }
}

impl Shelf {
    /// A bit for each word that has a record.
    #[inline(always)]
    pub(crate) fn words(&self) -> u64 {
        self.words
    }

    /// The entries in the words of `span`.
    #[inline(always)]
    fn near(&self, span: Span) -> impl Iterator<Item = Entry> {
        let words = self.words & span.word_bits();
        let used = &self.entries[..if words == 0 { 0 } else { self.used }];
        (used.iter().copied()).filter(move |entry| entry.word_bit() & words != 0)
    }

    /// The atomics in the words of `span`.
    #[inline(always)]
    pub(crate) fn atomics_near(&self, span: Span) -> impl Iterator<Item = (Span, &Hot)> {
        let atomics = self.near(span).filter(|entry| !entry.key.is_object());
        // SAFETY: the shelf keeps the pool.
        atomics.map(|entry| (entry.key.span(), unsafe { entry.handle.get() }))
    }

    pub(crate) fn get(&self, key: Key) -> Option<&Hot> {
        let entry = self.near(key.span()).find(|entry| entry.key == key)?;
        // SAFETY: the shelf keeps the pool.
        Some(unsafe { entry.handle.get() })
    }

    /// [`get`](Self::get), for a record that the directory has lost.
    #[inline(always)]
    pub(crate) fn relist<'d>(&self, key: Key, directory: &'d Directory) -> Option<&'d Hot> {
        let entry = self.near(key.span()).find(|entry| entry.key == key)?;
        directory.list(key, entry.handle);
        // SAFETY: a page meets only its detector's directory, which keeps the pool.
        Some(unsafe { entry.handle.get() })
    }

    /// Counts an operation on a word, and says whether it is time for a record. That is at once for
    /// a word that `is_costly` in its page, and otherwise `after` so many. 255 is never.
    #[inline(always)]
    pub(crate) fn is_due(&mut self, word: usize, after: u8, is_costly: bool) -> bool {
        let heat = &mut self.heat[word % PAGE_WORDS];
        *heat = heat.saturating_add(1);
        let is_calm = self.disturbed >> word & 1 == 0 && after != u8::MAX;
        *heat > after || is_calm && (is_costly || self.used < AT_FIRST_USE)
    }

    /// Forgets how a word was used.
    #[inline(always)]
    pub(crate) fn renew(&mut self, word: usize) {
        self.heat[word % PAGE_WORDS] = 0;
        self.disturbed &= !(1 << word);
    }

    /// Gives `key`, which lies in one word, a record.
    #[inline(always)]
    pub(crate) fn add<'d>(&mut self, key: Key, directory: &'d Directory) -> (&'d Hot, Guard<'d>) {
        if self.used == self.entries.len() {
            let pool = self.pool.get_or_insert_with(|| Arc::clone(&directory.pool));
            let handle = pool.lock().take();
            self.entries.push(Entry { key, handle });
        }
        let entry = &mut self.entries[self.used];
        entry.key = key;
        self.used += 1;
        self.words |= entry.word_bit();
        directory.list(key, entry.handle);
        // SAFETY: a page meets only its detector's directory, which keeps the pool.
        let hot = unsafe { entry.handle.get() };
        (hot, hot.begin(key))
    }

    /// Ends the records that share a byte with `span`. It gives their accesses to `keep`, each with
    /// its word, and the rest to `empty`, which says whether the atomic lives on.
    #[inline(always)]
    pub(crate) fn remove(
        &mut self,
        span: Span,
        mut keep: impl FnMut(usize, Cell),
        mut empty: impl FnMut(Key, Guard) -> bool,
    ) {
        let words = span.word_bits();
        self.words &= !words;
        for at in (0..self.used).rev() {
            let entry = self.entries[at];
            if entry.word_bit() & words == 0 {
                continue;
            }
            if !entry.key.span().overlaps(span) {
                self.words |= entry.word_bit();
                continue;
            }
            let word = entry.word_bit().trailing_zeros() as usize;
            // SAFETY: the shelf keeps the pool.
            let state = unsafe { entry.handle.get() }.end(|cell| keep(word, cell));
            self.renew(word);
            self.disturbed |= u64::from(empty(entry.key, state)) << word;
            self.used -= 1;
            self.entries.swap(at, self.used);
        }
    }
}

impl Drop for Shelf {
    /// Entries that are in use go only with the whole detector.
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            let spare = self.entries[self.used..].iter().map(|entry| entry.handle);
            pool.lock().spare.extend(spare);
        }
    }
}
