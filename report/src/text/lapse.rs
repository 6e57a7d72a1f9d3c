//! Leaked threads, faults of signal handlers, regions that are not ended, and crashes.

use std::borrow::Cow;

use racewatch_abi::options::Format;
use racewatch_events::{Crash, LapseKind, ThreadNumber};

use super::fold::DETAILED;
use super::page::{Page, Style};
use super::threads::who;
use super::{Renderer, count};
use crate::finding::{Finding, Lapse};
use crate::frame::Stack;

/// Such as "SIGSEGV".
fn signal(number: impl TryInto<i32>) -> Cow<'static, str> {
    let number = number.try_into().unwrap_or(0);
    signal_hook::low_level::signal_name(number).map_or(format!("signal {number}").into(), Cow::from)
}

pub(super) fn tsan_title(kind: LapseKind) -> &'static str {
    match kind {
        LapseKind::ThreadLeak => "thread leak",
        LapseKind::SignalUnsafe => "signal-unsafe call inside of a signal",
        LapseKind::SpoiltErrno => "signal handler spoils errno",
        LapseKind::OpenRegion => "thread finished with ignores enabled",
    }
}

impl Renderer {
    pub(super) fn lapse_headline(&self, lapse: &Lapse) -> String {
        let (what, at) = match lapse.kind {
            LapseKind::ThreadLeak => ("thread leak", "spawned at"),
            LapseKind::SignalUnsafe => ("signal-unsafe call in a handler", "at"),
            LapseKind::SpoiltErrno => ("signal handler spoils errno", "at"),
            LapseKind::OpenRegion => ("a thread ends inside an ignore region", "begun at"),
        };
        match lapse.stack.own().or(lapse.stack.site()) {
            Some(frame) => format!("{what}, {at} {}", self.places.in_brief(frame)),
            None => what.to_owned(),
        }
    }

    pub(super) fn lapse(&self, page: &mut Page, finding: &Finding, lapse: &Lapse) {
        let signal = signal(lapse.number);
        let (deed, advice) = match lapse.kind {
            LapseKind::ThreadLeak => (
                " has ended, and was neither joined nor detached; it was spawned in".to_owned(),
                format!(
                    "{} from here kept the stack until the exit",
                    count(lapse.number.into(), "thread")
                ),
            ),
            LapseKind::SignalUnsafe => (
                format!(" used the allocator in its handler of {signal}"),
                "if the signal interrupts the allocator, this deadlocks or corrupts the heap"
                    .to_owned(),
            ),
            LapseKind::SpoiltErrno => (
                format!(" returned from its handler of {signal} with another errno"),
                "the interrupted code may be about to read it; save it first, and restore it last"
                    .to_owned(),
            ),
            LapseKind::OpenRegion => (
                " began a region here, and never ended it".to_owned(),
                "all that the thread did afterwards was ignored".to_owned(),
            ),
        };
        page.plain("  ").plain(&who(finding, lapse.thread));
        page.put(Style::Error, &deed).end();
        self.operation(page, &lapse.stack, DETAILED, Style::Error);
        page.end().plain("  ").plain(&advice).end();
    }

    /// A leak has no stack but that of its thread's spawn.
    pub(super) fn tsan_lapse(&self, page: &mut Page, lapse: &Lapse) {
        match lapse.kind {
            LapseKind::ThreadLeak => return,
            LapseKind::SignalUnsafe => {}
            LapseKind::SpoiltErrno => {
                page.plain(&format!("  Signal {} handler invoked at:", lapse.number))
                    .end();
            }
            LapseKind::OpenRegion => {
                page.plain("  Ignore was enabled at:").end();
            }
        }
        self.tsan_stack(page, &lapse.stack);
    }

    pub fn crash(&self, crash: &Crash, thread: ThreadNumber, stack: &Stack) -> String {
        let (mut page, name) = (Page::new(self.color), signal(crash.signal));
        if self.format == Format::Tsan {
            let (name, pid) = (name.trim_start_matches("SIG"), std::process::id());
            let (address, pc) = (crash.address.unwrap_or(0), crash.pc);
            page.plain("ThreadSanitizer:DEADLYSIGNAL").end();
            let error = format!(
                "=={pid}==ERROR: ThreadSanitizer: {name} on unknown address {address:#014x} \
                 (pc {pc:#014x} T{thread})"
            );
            page.put(Style::Error, &error).end();
            self.tsan_stack(&mut page, stack);
            page.plain("SUMMARY: ThreadSanitizer: ").plain(name);
            self.tsan_site(&mut page, stack);
        } else {
            let at = crash
                .address
                .map(|address| format!(" at address {address:#x}"));
            let who = match thread {
                0 => "the main thread".to_owned(),
                _ => format!("thread {thread}"),
            };
            page.end().put(Style::Error, "racewatch: ");
            let what = format!("{who} crashed with {name}{}", at.unwrap_or_default());
            page.put(Style::Strong, &what).end();
            self.stack(&mut page, stack, DETAILED, Style::Error);
        }
        page.end();
        page.finish()
    }
}
