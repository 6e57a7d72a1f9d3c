//! Who the threads of a report are, and where they were spawned.

use racewatch_events::{TaskName, ThreadNumber};

use super::page::{Page, Style};
use super::{Renderer, list};
use crate::finding::{Finding, Thread};
use crate::frame::{Origin, Stack, Task};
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

/// Such as "task 3 on thread 2", for who has this stack.
pub(super) fn who_at(finding: &Finding, number: ThreadNumber, stack: &Stack) -> String {
    match &stack.task {
        Some(task) => format!("{} on {}", task.name, who(finding, number)),
        None => who(finding, number),
    }
}

impl Renderer {
    /// Tells where the tasks were spawned that made the finding's operations.
    pub(super) fn task_spawns(&self, page: &mut Page, finding: &Finding, most: usize) {
        let stacks = finding.operations().into_iter().take(most);
        let mut tasks: Vec<&Task> = stacks.filter_map(|it| it.1.task.as_deref()).collect();
        tasks.retain(|task| task.name != TaskName::Main);
        tasks.sort_by_key(|task| task.name);
        tasks.dedup_by_key(|task| (task.name, &task.spawned));
        for task in tasks {
            page.plain(&format!("  {} was spawned", task.name));
            let frame = task.spawned.own().or(task.spawned.site());
            match frame.filter(|frame| frame.is_user() && !self.full) {
                Some(frame) => {
                    let place = self.places.in_brief(frame);
                    page.plain(" at ").put(Style::Place, &place).end();
                }
                None => self.side_stack(page.plain(" in").end(), &task.spawned),
            }
        }
    }

    /// Tells of the threads that the report names; with full stacks, also of their ancestors.
    pub(super) fn spawns(&self, page: &mut Page, finding: &Finding) {
        let mut threads: Vec<&Thread> = finding.threads.iter().collect();
        threads.retain(|thread| self.full || finding.involves(thread.number));
        let only_polls = |thread: &Thread| {
            let mut own = finding
                .operations()
                .into_iter()
                .filter(|it| it.0 == thread.number);
            own.next().is_some_and(|first| first.1.task.is_some())
                && own.all(|it| it.1.task.is_some())
        };
        threads.retain(|thread| self.full || !only_polls(thread));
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
