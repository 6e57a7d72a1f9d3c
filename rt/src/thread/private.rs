//! Private calls, and the atomics in them. [`crate::part::private`] says what they are.
//!
//! A private lock has two releases. The program's guards use the ordinary one, which all acquire.
//! Private calls release into that of the lock's first byte, which a guard acquires too, and a
//! private call only borrows.

use std::collections::BTreeMap;
use std::ops::Range;

use racewatch_abi::atomic::Order;
use racewatch_abi::entry::PrivateCall;
use racewatch_events::AccessKind;

use super::Thread;
use super::atomic::InPage;
use crate::part::ignored::Ignore;
use crate::part::private::Call;
use crate::part::synchronize::{Effect, Location};
use crate::shadow::{Page, Span};

impl Thread<'_> {
    /// Begins a call whose `locks` are private, and whose locals lie below `frame`. Returns the
    /// argument for [`end_private_call`](Self::end_private_call).
    pub fn begin_private_call(
        &mut self,
        kind: PrivateCall,
        locks: Range<usize>,
        frame: usize,
    ) -> usize {
        let view = &mut self.checker.view;
        // A disposal must find its own accesses in the history, so none of them may hit.
        if kind == PrivateCall::Disposal || kind != PrivateCall::Shared && !view.private.borrows() {
            view.start_epoch();
            if !view.private.borrows() {
                view.private.untold = view.epoch();
            }
        }
        if kind == PrivateCall::Setup {
            self.ignored.begin(Ignore::Accesses, &mut self.log);
        }
        self.ignored.set_private(true);
        let position = self.log.recorder.position();
        view.private.open.push(Call {
            kind,
            locks,
            frame,
            position,
        });
        view.private.open.len() - 1
    }

    /// Ends a call, if it is still open, and all that began after it.
    pub fn end_private_call(&mut self, begun: usize) {
        let private = &self.checker.view.private;
        let ending = private.open.get(begun..).unwrap_or_default();
        let has_lent = !private.lent.clock.is_empty();
        let is_open = |call: &Call| call.kind == PrivateCall::Disposal && !self.is_sealed(call);
        match has_lent && ending.iter().any(is_open) {
            true => self.give_up_privacy(),
            false => self.close_calls(begun),
        }
    }

    /// Ends all private calls, and keeps what they have borrowed.
    pub fn give_up_privacy(&mut self) {
        let view = &mut self.checker.view;
        if !view.private.open.is_empty() {
            let lent = std::mem::take(&mut view.private.lent);
            view.acquire(&lent);
            self.close_calls(0);
        }
    }

    fn close_calls(&mut self, first: usize) {
        let view = &mut self.checker.view;
        let borrowed = view.private.borrows();
        let open = &mut view.private.open;
        for call in open.drain(first.min(open.len())..) {
            if call.kind == PrivateCall::Setup {
                self.ignored.end(Ignore::Accesses);
            }
        }
        self.ignored.set_private(!open.is_empty());
        if borrowed && !view.private.borrows() {
            view.private.lent.clear();
            view.start_epoch();
        }
    }

    /// Whether all that a disposal has written is gone: its own locals, and blocks that it has
    /// freed. Otherwise a destructor may have left the program something that another thread made.
    fn is_sealed(&self, call: &Call) -> bool {
        let Some(accesses) = self.log.recorder.history().accesses_since(call.position) else {
            return false;
        };
        let stack = &self.stack;
        let is_local = |at| stack.contains(&call.frame) && (stack.start..call.frame).contains(&at);
        let mut freed = BTreeMap::new();
        accesses.into_iter().all(|access| {
            let at = access.address;
            match self.detector.sites.get(access.site).map(|site| site.kind()) {
                Some(AccessKind::Free) => {
                    freed.insert(at, at + access.size);
                    true
                }
                Some(kind) if kind.only_reads() || kind == AccessKind::AtomicWrite => true,
                _ => {
                    let is_freed = freed.range(..=at).next_back().is_some_and(|it| at < *it.1);
                    is_freed || is_local(at) || call.locks.contains(&at)
                }
            }
        })
    }

    /// What an atomic operation in a private call acquires.
    #[cold]
    pub(super) fn read_privately(&mut self, page: &mut Page, span: Span, effect: Effect) {
        let view = &mut self.checker.view;
        let owner = view.private.owner_of(page.start + span.start);
        if view.private.has(PrivateCall::Disposal) {
            if !matches!(effect, Effect::Store(_)) {
                InPage(page, span).show(Order::Acquire, |it| view.private.lent.add(it));
            }
        } else if owner.is_none() {
            self.fences.read(view, &mut InPage(page, span), effect);
        } else {
            let objects = &page.extra().objects;
            if let Some(ordinary) = objects.get(span.start, span.end - span.start) {
                self.fences.read(view, &mut ordinary.clone(), effect);
            }
            let borrows = matches!(effect, Effect::Load(order) | Effect::Update(order) if order.acquires())
                && owner != Some(PrivateCall::Shared);
            if let Some(private) = objects.get(span.start, 1).filter(|_| borrows) {
                view.private.lent.add(private);
            }
        }
    }

    /// What it releases.
    #[cold]
    pub(super) fn write_privately(&mut self, page: &mut Page, span: Span, effect: Effect) {
        let view = &mut self.checker.view;
        let owner = view.private.owner_of(page.start + span.start);
        let releases =
            matches!(effect, Effect::Store(order) | Effect::Update(order) if order.releases());
        let mut target = span;
        if owner.is_none_or(|kind| kind == PrivateCall::Disposal) {
            self.fences.write(view, &mut InPage(page, span), effect);
        } else if releases {
            let (epochs, last) = (&self.detector.epochs, view.epoch());
            target.end = span.start + 1;
            view.release_into(page.object(target));
            if view.private.borrows() {
                // A new lap has told of those before it.
                if epochs.alias(view.private.untold) == epochs.alias(last) {
                    epochs.private.add(epochs, view.private.untold, last);
                }
                view.private.untold = view.epoch();
            }
        }
        // The last owner of what is dropped here may be yet another thread.
        if releases && view.private.has(PrivateCall::Disposal) {
            page.object(target).join(&view.private.lent.clock);
        }
    }

    /// Performs a fence, and says so, if it belongs to a disposal.
    #[cold]
    pub(super) fn fence_privately(&mut self, order: Order) -> bool {
        let private = &mut self.checker.view.private;
        if !private.has(PrivateCall::Disposal) {
            return false;
        }
        private.lent.add(self.fences.pending());
        if order.releases() {
            // The stores that publish for it may come after the call.
            self.give_up_privacy();
        }
        !order.releases()
    }
}
