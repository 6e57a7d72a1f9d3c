//! Reports in ThreadSanitizer's layout, for the scripts that read it.

mod locks;
mod race;
mod stack;

use racewatch_events::{LapseKind, ThreadNumber};

use super::Renderer;
use super::page::{Page, Style};
use crate::finding::{Finding, Lapse, Memory, Problem};

const RULE: &str = "==================";

impl Renderer {
    pub(super) fn tsan_report(&self, finding: &Finding) -> String {
        let mut whole = Page::new(self.color);
        let page = &mut whole;
        let title = match &finding.problem {
            Problem::Race(race) => &race::title(race),
            Problem::LockCycle(_) => "lock-order-inversion (potential deadlock)",
            Problem::LockMisuse(misuse) => locks::title(misuse.kind),
            Problem::Lapse(lapse) => super::lapse::tsan_title(lapse.kind),
            // ThreadSanitizer has no such report.
            Problem::Halt(_) => return self.own_report(finding),
        };
        page.plain(RULE).end();
        let warning = format!("WARNING: ThreadSanitizer: {title} (pid={})", finding.pid);
        page.put(Style::Error, &warning).end();
        match &finding.problem {
            Problem::Race(race) => self.tsan_race(page, finding, race),
            Problem::LockCycle(steps) => self.tsan_cycle(page, finding, steps),
            Problem::LockMisuse(misuse) => self.tsan_misuse(page, finding, misuse),
            Problem::Lapse(lapse) => self.tsan_lapse(page, lapse),
            Problem::Halt(_) => {}
        }
        self.tsan_threads(page, finding);
        if let Problem::Lapse(Lapse {
            kind: LapseKind::ThreadLeak,
            number: count @ 2..,
            ..
        }) = finding.problem
        {
            page.plain(&format!("  And {} more similar thread leaks.", count - 1))
                .end()
                .end();
        }
        super::report::unseen(page, finding);
        if self.print_summary {
            page.plain("SUMMARY: ThreadSanitizer: ").plain(title);
            if let Some((_, stack)) = finding.operations().first() {
                self.tsan_site(page, stack);
            }
            page.end();
        }
        page.plain(RULE).end();
        if let Some(schedule) = &finding.schedule {
            self.schedule(page, schedule);
        }
        whole.finish()
    }

    fn tsan_threads(&self, page: &mut Page, finding: &Finding) {
        let (mut numbers, memory) = match &finding.problem {
            Problem::Race(race) => (
                race.accesses().map(|it| it.thread).into(),
                race::location(race),
            ),
            Problem::LockCycle(steps) => (steps.iter().map(|step| step.thread).collect(), None),
            Problem::LockMisuse(misuse) => (Vec::new(), locks::location(misuse)),
            Problem::Lapse(lapse) if lapse.kind == LapseKind::ThreadLeak => {
                (vec![lapse.thread], None)
            }
            Problem::Lapse(_) | Problem::Halt(_) => return,
        };
        numbers.extend(memory.and_then(Memory::owner));
        let mut told = std::collections::BTreeSet::new();
        numbers.retain(|&number| told.insert(number));
        for thread in numbers.into_iter().filter_map(|n| finding.thread(n)) {
            let Some((parent, stack)) = &thread.spawned else {
                continue;
            };
            let name = thread.name.as_ref().map(|name| format!(" '{name}'"));
            let state = if thread.finished {
                "finished"
            } else {
                "running"
            };
            let line = format!(
                "  Thread T{}{} (tid={}, {state}) created by {} at:",
                thread.number,
                name.unwrap_or_default(),
                thread.system_id,
                who(*parent)
            );
            page.put(Style::Place, &line).end();
            self.tsan_stack(page, stack);
        }
    }
}

fn who(thread: ThreadNumber) -> String {
    match thread {
        0 => "main thread".to_owned(),
        _ => format!("thread T{thread}"),
    }
}

fn pointer(address: u64) -> String {
    format!("{address:#014x}")
}
