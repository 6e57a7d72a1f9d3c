//! The report of one finding.

use racewatch_events::AccessKind;

use super::fold::{BRIEF, Budget, DETAILED};
use super::locks::holding;
use super::page::{Page, Style};
use super::search::STACKS;
use super::stack::INDENT;
use super::threads::{who, who_at};
use super::{Renderer, count, list};
use crate::finding::{Access, Finding, Memory, Object, Problem, Race};
use crate::frame::Stack;

const CUT: &str = "… the stack is cut here; a larger history_size (0 to 7) in RACEWATCH_OPTIONS \
                   keeps more";
const NEIGHBOUR: &str = "note: this may be the stack of the thread's access to another byte of the \
                         same 8-byte word; a larger history_size tells them apart";
const NO_LINES: &str = "note: code that is built with debug data (-g) gets source lines here";
const VPTR: &str = "a constructor or destructor sets the vptr before its body runs, so that body is \
                    too late to wait for other threads";

impl Renderer {
    /// The whole report, between empty lines.
    pub(super) fn own_report(&self, finding: &Finding) -> String {
        self.captioned_report(finding).0
    }

    /// The same, and the line that introduces each of the finding's operations.
    pub fn captioned_report(&self, finding: &Finding) -> (String, Vec<String>) {
        let mut whole = Page::new(self.color);
        let page = &mut whole;
        page.end().put(Style::Error, "racewatch: ");
        page.put(Style::Strong, &self.headline(finding)).end().end();
        match &finding.problem {
            Problem::Race(race) => {
                self.access(page, finding, &race.current, "", Style::Error);
                self.access(page, finding, &race.previous, "earlier ", Style::Warning);
                self.cause(page, finding, race);
                self.remedies(page, finding.remedies(), &finding.edits());
                self.memory(page, finding, race);
            }
            Problem::LockCycle(steps) => self.cycle(page, finding, steps),
            Problem::LockMisuse(misuse) => self.misuse(page, finding, misuse),
            Problem::Lapse(lapse) => self.lapse(page, finding, lapse),
            Problem::Halt(halt) => {
                self.halt(page, finding, halt);
                self.remedies(page, finding.remedies(), &finding.edits());
            }
        }
        self.locks(page, finding);
        self.task_spawns(page, finding, if self.full { usize::MAX } else { STACKS });
        self.spawns(page, finding);
        self.tests(page, finding);
        unseen(page, finding);
        if lacks_debug_data(finding) {
            page.plain("  ").put(Style::Faint, NO_LINES).end();
        }
        if self.identifies {
            identify(page, finding);
        }
        if let Some(schedule) = &finding.schedule {
            self.schedule(page.end(), schedule);
        }
        page.end();
        let captions = std::mem::take(&mut whole.captions);
        (whole.finish(), captions)
    }

    /// The line that says what the memory is.
    pub fn memory_sentence(&self, finding: &Finding, race: &Race) -> String {
        let mut page = Page::new(self.color);
        self.memory(&mut page, finding, race);
        let text = page.finish();
        text.lines().next().unwrap_or_default().trim().to_owned()
    }

    fn access(
        &self,
        page: &mut Page,
        finding: &Finding,
        access: &Access,
        when: &str,
        style: Style,
    ) {
        let kept = finding.race().and_then(Race::object);
        let kind = match access.kind {
            AccessKind::Read if kept.is_some() => "use",
            AccessKind::Allocate if kept.is_some() => "opening or first use",
            AccessKind::Free if kept.is_some() => "close",
            AccessKind::Write if matches!(kept, Some(Object::Descriptor(_))) => "close",
            AccessKind::Write if kept.is_some() => "change",
            AccessKind::VptrRead => "virtual call's read",
            AccessKind::VptrWrite => "constructor's or destructor's write",
            AccessKind::ExternalRead => "read",
            AccessKind::ExternalWrite => "change",
            AccessKind::Read => "read",
            AccessKind::Write => "write",
            AccessKind::AtomicRead => "atomic read",
            AccessKind::AtomicWrite => "atomic write",
            AccessKind::Allocate => "allocation or first write",
            AccessKind::Free => "free",
        };
        page.plain("  ").put(style, &format!("{when}{kind}"));
        if let Some(kept) = kept {
            page.plain(&format!(" of {kept}"));
        } else if let Some(object) = object(finding, access) {
            page.plain(" of ").plain(object);
        } else if let Some(size) = access.size {
            page.plain(" of ").plain(&count(size as u64, "byte"));
        }
        page.plain(" by ")
            .plain(&who_at(finding, access.thread, &access.stack));
        page.plain(&holding(finding, access)).end();
        self.operation(page, &access.stack, DETAILED, style);
        if access.neighbour {
            page.plain(INDENT).put(Style::Warning, NEIGHBOUR).end();
        }
        page.end();
    }

    /// The stack of an access or of an operation on a lock.
    pub(super) fn operation(&self, page: &mut Page, stack: &Stack, budget: Budget, style: Style) {
        page.caption();
        self.stack(page, stack, budget, style);
        if stack.cut {
            page.plain(INDENT).put(Style::Warning, CUT).end();
        }
    }

    fn memory(&self, page: &mut Page, finding: &Finding, race: &Race) {
        let part = |offset: u64| match offset {
            0 => "at the start of".to_owned(),
            _ => format!("{} into", count(offset, "byte")),
        };
        let whole = |size| race.current.size.is_some_and(|own| own as u64 == size);
        let is = |offset, size| match offset {
            0 if whole(size) => "is".to_owned(),
            _ => format!("is {}", part(offset)),
        };
        page.plain(match race.object() {
            Some(_) => "  the object ",
            None => "  the memory ",
        });
        match &race.memory {
            Memory::Object { object, opened } => {
                page.plain("is ").put(Style::Strong, &object.to_string());
                page.plain(&match (object, opened) {
                    (Object::State(_), _) => ", which libc keeps once for all threads".to_owned(),
                    (_, Some((thread, _))) => format!(", opened by {}", who(finding, *thread)),
                    (_, None) => ", whose opening was not seen".to_owned(),
                })
            }
            Memory::Global {
                name, size, offset, ..
            } => {
                page.plain(&format!("{} the global ", is(*offset, *size)));
                page.put(Style::Strong, name);
                page.plain(&format!(" ({})", count(*size, "byte")))
            }
            Memory::Heap {
                size,
                offset,
                thread,
                ..
            } => page.plain(&format!(
                "{} a heap block of {}, allocated by {}",
                is(*offset, *size),
                count(*size, "byte"),
                who(finding, *thread)
            )),
            Memory::Stack(thread) => {
                page.plain(&format!("is on the stack of {}", who(finding, *thread)))
            }
            Memory::ThreadLocal(thread) => {
                page.plain(&format!("is a thread-local of {}", who(finding, *thread)))
            }
            Memory::Module { path, offset } => {
                let module = self.places.module(path);
                page.plain(&format!(
                    "is static data without a symbol, at {module}+{offset:#x}"
                ))
            }
            Memory::Unknown => page.plain(&format!(
                "is at {:#x}, in no known heap block, stack or global",
                race.address
            )),
        };
        page.end();
        if let Some(stack) = race.memory.origin() {
            self.side_stack(page, stack);
        }
        if race.is_on_vptr() && !race.is_use_after_free() {
            page.plain("  ").plain(VPTR).end();
        }
    }

    pub(super) fn side_stack(&self, page: &mut Page, stack: &Stack) {
        self.stack(page, stack, BRIEF, Style::Gutter);
        if stack.cut {
            let cut = "… the stack is cut here";
            page.plain(INDENT).put(Style::Faint, cut).end();
        }
    }

    fn tests(&self, page: &mut Page, finding: &Finding) {
        let certain = finding.tests.iter().filter(|test| test.certain);
        let names: Vec<_> = certain.map(|test| &test.name).collect();
        if !names.is_empty() {
            let noun = if names.len() == 1 { "test" } else { "tests" };
            page.plain(&format!("  found in {noun} "));
            page.put(Style::Strong, &list(&names)).end();
        }
    }
}

fn identify(page: &mut Page, finding: &Finding) {
    let mut line = format!("fingerprint {}", finding.fingerprint());
    if let Some(suppression) = finding.suppression() {
        line += &format!("; suppress with {suppression}");
    }
    page.plain("  ").put(Style::Faint, &line).end();
}

fn lacks_debug_data(finding: &Finding) -> bool {
    let mut stacks = finding.operations().into_iter().map(|side| side.1);
    stacks.any(|stack| {
        stack.site_index().is_some() && stack.frames.iter().all(|f| f.location.is_none())
    })
}

/// What the access was made to, if that says more than its size.
fn object<'a>(finding: &'a Finding, access: &Access) -> Option<&'a str> {
    match access.kind {
        AccessKind::VptrRead | AccessKind::VptrWrite => Some("the vptr"),
        AccessKind::ExternalRead | AccessKind::ExternalWrite => {
            let external = finding.race()?.external.as_ref();
            Some(external.map_or("a library's object", |external| &external.object))
        }
        _ => None,
    }
}

/// Names the code that may have ordered the accesses unseen, and says what to do.
pub(super) fn unseen(page: &mut Page, finding: &Finding) {
    if let Some(race) = finding.race().filter(|race| !race.unseen.is_empty()) {
        let names = race.unseen.join(", ");
        page.plain("  ")
            .put(Style::Warning, &format!("not instrumented: {names}. "));
        page.plain("If only atomics in there order these accesses, this report is false.")
            .end();
        page.plain(
            "  Then build that code with `racewatch cc`, or put RACEWATCH_HAPPENS_BEFORE and",
        );
        page.plain(" _AFTER of racewatch.h around its calls.").end();
    }
}
