//! Locks in TSan's layout.

use racewatch_events::Misuse;

use super::{pointer, who};
use crate::finding::{Finding, LockMisuse, LockStep, Memory, Problem};
use crate::text::Renderer;
use crate::text::page::{Page, Style};

const HINT: &str =
    "    Hint: use TSAN_OPTIONS=second_deadlock_stack=1 to get more informative warning message";

pub(super) fn title(misuse: Misuse) -> &'static str {
    match misuse {
        Misuse::DoubleLock => "double lock of a mutex",
        Misuse::BadUnlock => "unlock of an unlocked mutex (or by a wrong thread)",
        Misuse::ReadLockOfWriteLocked => "read lock of a write locked mutex",
        Misuse::ReadUnlockOfWriteLocked => "read unlock of a write locked mutex",
        Misuse::DestroyLocked => "destroy of a locked mutex",
        Misuse::Invalid => "use of an invalid mutex (e.g. uninitialized or destroyed)",
        Misuse::Held => "mutex held in the wrong context",
    }
}

/// Such as "M0". Each report numbers its own, in the order in which it names them.
pub(super) fn mutex(finding: &Finding, address: u64) -> String {
    let number = match &finding.problem {
        Problem::LockCycle(steps) => steps.iter().position(|step| step.held.lock == address),
        _ => finding
            .locks
            .iter()
            .position(|lock| lock.address == address),
    };
    format!("M{}", number.unwrap_or(finding.locks.len()))
}

/// What the lock lies in, if the report tells.
pub(super) fn location(misuse: &LockMisuse) -> Option<&Memory> {
    (misuse.kind != Misuse::Held).then_some(&misuse.memory)
}

impl Renderer {
    pub(super) fn tsan_cycle(&self, page: &mut Page, finding: &Finding, steps: &[LockStep]) {
        page.plain("  Cycle in lock order graph: ");
        for held in steps.iter().map(|step| step.held.lock) {
            page.plain(&format!("{} ({}) => ", mutex(finding, held), pointer(held)));
        }
        if let Some(first) = steps.first() {
            page.plain(&mutex(finding, first.held.lock));
        }
        page.end().end();
        for (index, step) in steps.iter().enumerate() {
            let [held, wanted] = [step.held, step.wanted].map(|hold| mutex(finding, hold.lock));
            let thread = who(step.thread);
            let line =
                format!("  Mutex {wanted} acquired here while holding mutex {held} in {thread}:");
            page.put(Style::Gutter, &line).end();
            self.tsan_stack(page, &step.wanted_at);
            if self.second_deadlock_stack {
                let line = format!("  Mutex {held} previously acquired by the same thread here:");
                page.put(Style::Gutter, &line).end();
                self.tsan_stack(page, &step.held_at);
            } else if index == 0 {
                page.plain(HINT).end().end();
            }
        }
    }

    pub(super) fn tsan_misuse(&self, page: &mut Page, finding: &Finding, misuse: &LockMisuse) {
        self.tsan_stack(page, &misuse.stack);
        if let (Some((_, stack)), Misuse::DestroyLocked) = (&misuse.holder, misuse.kind) {
            page.plain("  and:").end();
            self.tsan_stack(page, stack);
        }
        if let Some(memory) = location(misuse) {
            self.tsan_location(page, memory, misuse.lock, None);
        }
        self.tsan_mutexes(page, finding);
    }

    pub(super) fn tsan_mutexes(&self, page: &mut Page, finding: &Finding) {
        for lock in &finding.locks {
            let (name, address) = (mutex(finding, lock.address), pointer(lock.address));
            page.put(
                Style::Strong,
                &format!("  Mutex {name} ({address}) created at:"),
            )
            .end();
            self.tsan_stack(page, &lock.created);
        }
    }
}
