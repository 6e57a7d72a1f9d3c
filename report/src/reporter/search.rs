//! The reporter's part in a schedule search, where a finding may be told later or never.

use std::path::Path;

use racewatch_events::{self as raw, RawStuck, TaskName, ThreadNumber};

use super::Reporter;
use crate::event::Event as Line;
use crate::finding::{Finding, Problem};
use crate::frame::Stack;
use crate::search::{Deed, Event, Halt, Schedule, Stop, task};
use crate::text::Renderer;
use crate::{builtin, source, suppress};

impl Reporter {
    /// The finding that a report is, unless it is kept out. Nothing is told or remembered.
    pub fn examine(&mut self, report: &raw::Report) -> Option<Finding> {
        let mut finding = self
            .is_wanted(report)
            .then(|| self.resolver.resolve(report))?;
        let is_kept_out = self.options.builtin_suppressions
            && builtin::entry_for(&finding).is_some()
            || self.suppressions.rule_for(&finding).is_some()
            || self.options.ignore_noninstrumented_modules
                && suppress::is_for_uninstrumented_module(&finding)
            || suppress::is_for_allocator(&finding)
            || self.suppressions.knows(&mut finding);
        source::add_excerpts(&mut finding);
        (!is_kept_out).then_some(finding)
    }

    /// The finding that threads are stuck.
    pub fn stuck(&mut self, stuck: &RawStuck) -> Finding {
        self.resolver.refresh();
        let stops = stuck.waits.iter().map(|wait| {
            let stack = self.place(std::slice::from_ref(&wait.stack));
            let deed = Deed::Waits(wait.cause, wait.other);
            Event::new(0, (wait.thread, None), deed, stack.clone()).stop(stack)
        });
        let mut stops: Vec<_> = stops.collect();
        if !stuck.tasks.is_empty() {
            // The others are the test harness's and the executors'.
            stops.retain(|stop| stop.stack.own().is_some() || stop.stack.task.is_some());
        }
        let tasks = stuck.tasks.iter();
        stops.extend(tasks.map(|task| Stop::of_task(task, self.place(&task.awaits))));
        stops.sort_by_key(|stop| stop.joins);
        let halt = Halt {
            stall: Some(stuck.stall),
            subject: String::new(),
            message: String::new(),
            stops,
        };
        let mut finding = self
            .resolver
            .finding(Problem::Halt(halt), &[], &stuck.threads);
        source::add_excerpts(&mut finding);
        finding
    }

    /// The finding that the closure of a search has failed.
    pub fn failed_closure(&mut self, test: &str) -> Finding {
        let failure = Finding::of_failure("", &format!("a search in {test}"), "", &[]);
        self.resolver.refresh();
        self.resolver.finding(failure.problem, &[], &[])
    }

    /// The event with this `number` in its story. A task that is not named is known by the stack.
    pub fn event(
        &mut self,
        number: u64,
        by: (ThreadNumber, Option<TaskName>),
        deed: Deed,
        at: &[raw::Stack],
    ) -> Event {
        if number == 0 {
            self.resolver.refresh();
        }
        Event::new(number, by, deed, self.place(at))
    }

    /// The one stack, or the best of those at which a task is pending.
    fn place(&mut self, stacks: &[raw::Stack]) -> Stack {
        let stacks = stacks.iter().map(|stack| self.resolver.stack(stack));
        let mut stack = task::innermost(stacks.collect());
        task::keep_to_task(&mut stack);
        stack
    }

    /// The report of a finding.
    pub fn render(&self, finding: &Finding) -> String {
        self.plain_renderer().report(finding)
    }

    /// Where a block was allocated.
    pub fn render_stack(&mut self, stack: &raw::Stack) -> String {
        self.resolver.refresh();
        let stack = self.resolver.stack(stack);
        self.plain_renderer().allocation(&stack)
    }

    /// The story of a schedule, to follow the report of its `finding`.
    pub fn render_schedule(&self, schedule: &Schedule, finding: Option<&Finding>) -> String {
        self.plain_renderer().story(schedule, finding)
    }

    pub(super) fn plain_renderer(&self) -> Renderer {
        let mut options = self.options.clone();
        options.color = racewatch_abi::options::Color::Never;
        let folder = std::env::current_dir();
        Renderer::new(&options, folder.as_deref().unwrap_or(Path::new("")))
    }

    /// Tells a finding. Unless `prints`, the program has shown it, and it is only counted.
    pub fn publish(&mut self, mut finding: Finding, prints: bool) {
        if prints {
            return self.tell(Line::Finding(Box::new(finding)));
        }
        finding.log = Some("the tests' output".to_owned());
        self.send(&Line::Finding(Box::new(finding)));
    }
}
