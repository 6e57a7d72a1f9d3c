//! Who the threads of a report are, and where they were spawned.

use racewatch_events::ThreadNumber;

use super::page::{Page, Style};
use super::{Renderer, list};
use crate::finding::{Finding, Thread};
use crate::frame::{Origin, Stack};
use crate::libtest;

/// Such as "the main thread" or "thread 2 'worker'".
pub(super) fn who(finding: &Finding, number: ThreadNumber) -> String {
    let name = finding.thread(number).and_then(|t| t.name.as_deref());
    match (number, name) {
        (0, _) => "the main thread".to_owned(),
        (_, Some(name)) => format!("thread {number} '{name}'"),
        (_, None) => format!("thread {number}"),
    }
}

impl Renderer {
    /// Tells of the threads that the report names; with full stacks, also of their ancestors.
    pub(super) fn spawns(&self, page: &mut Page, finding: &Finding) {
        let mut threads: Vec<&Thread> = finding.threads.iter().collect();
        threads.retain(|thread| self.full || finding.involves(thread.number));
        threads.sort_by_key(|thread| thread.number);
        threads.dedup_by_key(|thread| thread.number);
        for siblings in threads.chunk_by(|a, b| a.spawned == b.spawned) {
            let Some((parent, stack)) = &siblings[0].spawned else {
                continue;
            };
            page.plain(&format!("  {} spawned by ", subject(siblings)));
            if self.full {
                page.plain(&who(finding, *parent)).end();
                self.side_stack(page, stack);
            } else if libtest::is_harness_spawn(stack) {
                page.plain("the test harness").end();
            } else {
                page.plain(&who(finding, *parent));
                self.spawn_site(page, stack);
            }
        }
    }

    fn spawn_site(&self, page: &mut Page, stack: &Stack) {
        let frame = stack.own().or(stack.site());
        // A system library keeps no call stack, so the frame that called it is not known.
        if let Some(frame) = frame.filter(|frame| frame.is_std() && frame.location.is_none()) {
            page.plain(", through ").plain(frame.module_name());
        } else if let Some(frame) = frame {
            page.plain(" at ")
                .put(Style::Place, &self.places.in_brief(frame));
        }
        let site = stack.own().and(stack.site());
        if let Some(Origin::Dependency { package, .. }) = site.map(|site| &site.origin) {
            page.plain(", through ").plain(package);
        }
        page.end();
    }
}

/// Such as "threads 1 (finished) and 2 were".
fn subject(threads: &[&Thread]) -> String {
    let number = |thread: &&Thread| {
        let state = if thread.finished { " (finished)" } else { "" };
        format!("{}{state}", thread.number)
    };
    match &threads.iter().map(number).collect::<Vec<_>>()[..] {
        [only] => format!("thread {only} was"),
        several => format!("threads {} were", list(several)),
    }
}
