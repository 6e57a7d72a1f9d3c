//! Says why the accesses of a race are unordered.

use racewatch_abi::atomic::Order;
use racewatch_events::{AtomicKind, ThreadNumber};

use super::Renderer;
use super::locks::{brief_list, lock};
use super::page::{Page, Style};
use super::stack::INDENT;
use super::threads::who;
use crate::finding::{Finding, Half, Race};

const LATE: &str = "note: this race comes after many atomic operations; a run with explain_all=1 \
                    may tell why";

const UNORDERED_FREE: &str =
    "nothing orders the free and the use, so they are also a data race: either may come first";

impl Renderer {
    pub(super) fn cause(&self, page: &mut Page, finding: &Finding, race: &Race) {
        let why = self.why(finding, race);
        if !why.is_empty() {
            page.plain("  ");
            page.put(Style::Strong, "why they are unordered").end();
            why.iter()
                .for_each(|line| _ = page.plain(INDENT).plain(line).end());
            page.end();
        } else if race.cause.free_is_unordered {
            page.plain("  ").plain(UNORDERED_FREE).end();
        } else if race.cause.trail_ended
            && !race.is_use_after_free()
            && finding.remedies().is_empty()
        {
            page.plain("  ").put(Style::Faint, LATE).end();
        }
    }

    /// A sentence for each fact. No ordering would mend a use after free.
    pub fn why(&self, finding: &Finding, race: &Race) -> Vec<String> {
        if race.is_use_after_free() {
            return Vec::new();
        }
        let handover = race.cause.handover.as_ref();
        // One right half shows that the atomic was meant to order them, and no lock.
        let mut lines = match handover.is_some_and(|it| it.iter().any(|half| !half.too_weak)) {
            true => Vec::new(),
            false => self.lock_lines(finding, race),
        };
        if let Some([read, write]) = handover {
            let [reader, writer] = race.accesses().map(|access| access.thread);
            let [current, earlier] = [reader, writer].map(|thread| who(finding, thread));
            lines.extend([
                format!("{current} saw the work of {earlier} through an atomic that made no edge"),
                self.half(writer, write, Order::Release),
                self.half(reader, read, Order::Acquire),
            ]);
        }
        lines
    }

    /// Had both sides held one lock, and either of them exclusively, there would be no race.
    fn lock_lines(&self, finding: &Finding, race: &Race) -> Vec<String> {
        let mut lines = Vec::new();
        let (accesses, guards) = (race.accesses(), &race.cause.guards);
        for (own, other) in [(1, 0), (0, 1)] {
            let access = accesses[own];
            let named = access.locks.iter().flatten().map(|hold| {
                let mut others = accesses[other].locks.iter().flatten();
                let is_common = others.any(|it| it.lock == hold.lock);
                (lock(finding, hold.lock), hold.exclusive, is_common)
            });
            let guards = guards[own].iter().map(|guard| {
                let (kind, place) = (&guard.kind, self.places.in_brief(&guard.site));
                // Guards do not tell their locks apart.
                let is_common = !guard.exclusive && guards[other].iter().any(|it| !it.exclusive);
                let name = format!("the {kind} that it locked at {place}");
                (name, guard.exclusive, is_common)
            });
            let (mut shared, mut exclusive) = (Vec::new(), Vec::new());
            for (name, is_exclusive, is_common) in named.chain(guards) {
                // A read lock is all that a read needs.
                if !is_exclusive && !access.kind.only_reads() {
                    shared.push(name);
                } else if !is_common {
                    exclusive.push(name);
                }
            }
            let thread = who(finding, access.thread);
            if !exclusive.is_empty() {
                lines.push(format!("only {thread} held {}", brief_list(exclusive)));
            }
            if !shared.is_empty() {
                lines.push(format!(
                    "{thread} held {}, but only for reading",
                    brief_list(shared)
                ));
            }
        }
        lines
    }

    /// `part` is what this side must do.
    fn half(&self, thread: ThreadNumber, half: &Half, part: Order) -> String {
        let kind = match half.kind {
            AtomicKind::Load => "load",
            AtomicKind::Store => "store",
            AtomicKind::Swap => "swap",
            AtomicKind::Count | AtomicKind::Update => "read-modify-write",
            AtomicKind::CompareExchange => "compare-exchange",
            AtomicKind::FailedCompareExchange => "failed compare-exchange",
        };
        let name = |order: Order| order.name(half.site.file().ends_with(".rs"));
        let (does_part, fence) = match part {
            Order::Release => (half.order.releases(), "a release fence before it"),
            _ => (half.order.acquires(), "an acquire fence after it"),
        };
        let verdict = match () {
            () if !half.too_weak && does_part => ", which is enough".to_owned(),
            () if !half.too_weak => format!(", with {fence}, which is enough"),
            () if half.within.is_some() => format!(", and needs {fence}"),
            () => format!(", and must be {}", name(half.needed(part))),
        };
        let within = half.within.as_ref().filter(|_| half.too_weak);
        let within = within.map_or_else(String::new, |function| format!(" in {function}"));
        let (place, order) = (self.places.in_brief(&half.site), name(half.order));
        let whose = match thread {
            0 => "the main thread's".to_owned(),
            _ => format!("thread {thread}'s"),
        };
        format!("{whose} {kind}{within} at {place} is {order}{verdict}")
    }
}
