//! Locks in a report: those that were held, a cycle in their order, and a wrong use of one.

use racewatch_events::Misuse;

use super::fold::{BRIEF, DETAILED};
use super::page::{Page, Style};
use super::threads::who;
use super::{Renderer, list};
use crate::finding::{Access, Finding, Hold, LockMisuse, LockStep};
use crate::frame::Stack;
use crate::name;

/// The most locks or places that a headline lists.
const MAX_LISTED: usize = 4;

/// Such as "lock 'queue_lock'", "lock 'pool'+40" or, if it is no global, "lock 1".
pub(super) fn lock(finding: &Finding, address: u64) -> String {
    match finding.lock(address).map(|lock| &lock.global) {
        Some(Some((global, 0))) => format!("lock '{}'", name::shorten(global)),
        Some(Some((global, offset))) => format!("lock '{}'+{offset}", name::shorten(global)),
        Some(None) => {
            let unnamed = finding.locks.iter().filter(|lock| lock.global.is_none());
            let before = unnamed.take_while(|lock| lock.address != address);
            format!("lock {}", before.count() + 1)
        }
        None => format!("the lock at {address:#x}"),
    }
}

fn hold(finding: &Finding, hold: Hold) -> String {
    let mode = if hold.exclusive { "" } else { " for reading" };
    lock(finding, hold.lock) + mode
}

/// Such as ", holding lock 1". That a side held none is only said if the other held some.
pub(super) fn holding(finding: &Finding, access: &Access) -> String {
    match access.locks.as_deref() {
        Some([]) | None if finding.locks.is_empty() => String::new(),
        None => ", whose locks are no longer known".to_owned(),
        Some([]) => ", holding no lock".to_owned(),
        Some(holds) => {
            let holds: Vec<_> = holds.iter().map(|&held| hold(finding, held)).collect();
            format!(", holding {}", list(&holds))
        }
    }
}

pub(super) fn brief_list(mut items: Vec<String>) -> String {
    if items.len() > MAX_LISTED {
        let rest = items.split_off(MAX_LISTED - 1);
        items.push(format!("{} more", rest.len()));
    }
    list(&items)
}

impl Renderer {
    fn place(&self, stack: &Stack) -> Option<String> {
        let frame = stack.own().or(stack.site())?;
        Some(self.places.in_brief(frame))
    }

    pub(super) fn cycle_headline(&self, finding: &Finding, steps: &[LockStep]) -> String {
        let locks = steps.iter().map(|step| lock(finding, step.held.lock));
        let mut places: Vec<_> = steps
            .iter()
            .filter_map(|s| self.place(&s.wanted_at))
            .collect();
        places.dedup();
        let headline = format!("lock-order inversion of {}", brief_list(locks.collect()));
        match places.is_empty() {
            true => headline,
            false => format!("{headline}, at {}", brief_list(places)),
        }
    }

    pub(super) fn misuse_headline(&self, finding: &Finding, misuse: &LockMisuse) -> String {
        let what = match misuse.kind {
            Misuse::DoubleLock => "double lock of a mutex",
            Misuse::BadUnlock => match &misuse.holder {
                Some((holder, _)) if *holder != misuse.thread => "unlock of another thread's mutex",
                _ => "unlock of a mutex that is not held",
            },
            Misuse::ReadLockOfWriteLocked => "read lock of a lock that is held for writing",
            Misuse::ReadUnlockOfWriteLocked => "read unlock of a lock that is held for writing",
            Misuse::DestroyLocked => "destruction of a lock that is held",
            Misuse::Invalid => "use of an uninitialised or destroyed mutex",
            Misuse::Held => "a lock is held where none may be",
        };
        match self.place(&misuse.stack) {
            Some(place) => format!("{what}, at {place}"),
            None => format!("{what}: {}", lock(finding, misuse.lock)),
        }
    }

    pub(super) fn cycle(&self, page: &mut Page, finding: &Finding, steps: &[LockStep]) {
        for step in steps {
            page.plain("  ").plain(&who(finding, step.thread));
            let wanted = format!(" asked for {}", hold(finding, step.wanted));
            page.put(Style::Error, &wanted).end();
            self.operation(page, &step.wanted_at, DETAILED, Style::Error);
            let held = format!("while it held {}", hold(finding, step.held));
            page.plain("  ")
                .put(Style::Warning, &held)
                .plain(", taken in")
                .end();
            self.operation(page, &step.held_at, BRIEF, Style::Warning);
            page.end();
        }
        page.plain("  threads that do this at the same time wait for each other for ever")
            .end();
    }

    pub(super) fn misuse(&self, page: &mut Page, finding: &Finding, misuse: &LockMisuse) {
        let verb = match misuse.kind {
            Misuse::DoubleLock => "locked",
            Misuse::BadUnlock => "unlocked",
            Misuse::ReadLockOfWriteLocked => "read-locked",
            Misuse::ReadUnlockOfWriteLocked => "read-unlocked",
            Misuse::DestroyLocked => "destroyed",
            Misuse::Invalid => "used",
            Misuse::Held => "should not have held",
        };
        page.plain("  ").plain(&who(finding, misuse.thread));
        let deed = format!(" {verb} {}", lock(finding, misuse.lock));
        page.put(Style::Error, &deed).end();
        self.operation(page, &misuse.stack, DETAILED, Style::Error);
        if let Some((holder, stack)) = &misuse.holder {
            let held = format!("while {} held it", who(finding, *holder));
            page.plain("  ")
                .put(Style::Warning, &held)
                .plain(", taken in")
                .end();
            self.operation(page, stack, DETAILED, Style::Warning);
        }
        page.end();
    }

    /// Says where each lock comes from that has no name.
    pub(super) fn locks(&self, page: &mut Page, finding: &Finding) {
        for unnamed in finding.locks.iter().filter(|lock| lock.global.is_none()) {
            let name = lock(finding, unnamed.address);
            page.plain(&format!("  {name} is at {:#x}", unnamed.address));
            match self.place(&unnamed.created) {
                Some(_) if self.full => {
                    page.plain(", and was created or first used in").end();
                    self.side_stack(page, &unnamed.created);
                }
                Some(place) => {
                    page.plain(", and was created or first used at ");
                    page.put(Style::Place, &place).end();
                }
                None => {
                    page.end();
                }
            }
        }
    }
}
