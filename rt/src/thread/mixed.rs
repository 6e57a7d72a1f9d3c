//! Atomics of different sizes on the same bytes. In Rust they race as plain accesses do (the
//! documentation of `std::sync::atomic`, "Memory model for atomic accesses").

use racewatch_events::AccessKind;

use super::Thread;
use crate::cell::Cell;
use crate::part::ignored::Ignore;
use crate::shadow::{Page, ReadCell, Shape, Span, WORD, set_bits};

impl Thread<'_> {
    /// Says whether the atomic operations that follow race with those of other sizes.
    #[inline(always)]
    pub fn expect_one_size(&mut self, one_size: bool) {
        self.one_size = one_size;
    }

    /// Notes the shape of the current atomic, and says whether it needs a closer look.
    #[inline(always)]
    pub(super) fn may_be_mixed(&self, page: &mut Page, span: Span) -> bool {
        self.one_size && page.extra().shapes.add(span)
    }

    /// [`record_atomic`](Self::record_atomic), which also checks against those of other sizes. It
    /// does not stand for them afterwards, so they are kept out of its way.
    #[cold]
    #[inline(never)]
    pub(super) fn record_mixed(
        &mut self,
        page: &mut Page,
        address: usize,
        size: usize,
        kind: AccessKind,
        pc: usize,
    ) {
        if self.ignored.has(Ignore::Accesses) {
            return;
        }
        let span = Span::of_atomic(address, size);
        page.end_sharing(span);
        let others: Vec<_> = (span.words())
            .map(|word| (word, self.take_other_sizes(page, span, word)))
            .collect();
        self.record_atomic(page, address, size, kind, pc);
        for (word, old) in others
            .into_iter()
            .flat_map(|(word, all)| all.into_iter().map(move |it| (word, it)))
        {
            let view = &mut self.checker.view;
            if (old.is_write() || kind == AccessKind::AtomicWrite) && !view.follows(old.epoch()) {
                view.conflict(page.start + word * WORD, old);
            }
            page.spill(word, old);
        }
    }

    /// Takes out of a word the atomic accesses to `span` that had another size, and puts its shape right.
    fn take_other_sizes(&self, page: &mut Page, span: Span, word: usize) -> Vec<Cell> {
        let (sites, size) = (&self.detector.sites, span.end - span.start);
        let (mut shape, mut taken) = (Shape::default(), Vec::new());
        shape.add(span.bytes(word), size);
        let mut sift = |old: Cell| {
            let mut others = 0;
            for byte in set_bits(old.bytes()).filter(|_| old.is_atomic()) {
                let site = Some(sites.of_byte(old.site(), byte as u32)).filter(|it| !it.is_mixed());
                if let Some(its_size) = site.and_then(|it| sites.get(it)?.size()) {
                    let width = its_size.min(WORD);
                    shape.add(
                        (((1_u32 << width) - 1) << (byte - byte % width)) as u8,
                        its_size,
                    );
                    others |= u8::from(its_size != size) << byte & span.bytes(word);
                }
            }
            if others == 0 {
                return old;
            }
            taken.push(old.with_bytes(others));
            old.without(others)
        };
        let cells = page.word(word);
        let [write, read] = cells.both();
        cells.write().set(sift(write));
        if read.is_atomic() {
            cells.set_read(ReadCell::of(sift(read)));
        }
        page.update_spill(word, sift);
        let extra = page.extra();
        let whole = Span::of_atomic(word * WORD, WORD);
        for (hot, _) in extra.hot.atomics_near(whole) {
            shape.add(hot.bytes(word), hot.end - hot.start);
        }
        extra.shapes.0[word] = shape;
        taken
    }
}
