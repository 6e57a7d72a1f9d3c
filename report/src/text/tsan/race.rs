//! Races in TSan's layout.

use super::locks::mutex;
use super::{pointer, who};
use crate::finding::{Access, Finding, Memory, Race};
use crate::frame::file_name;
use crate::raw::AccessKind;
use crate::text::Renderer;
use crate::text::page::{Page, Style};

pub(super) fn title(race: &Race) -> &str {
    match (race.is_use_after_free(), race.is_on_vptr(), &race.external) {
        (true, true, _) => "heap-use-after-free (virtual call vs free)",
        (true, false, _) => "heap-use-after-free",
        (false, true, _) => "data race on vptr (ctor/dtor vs virtual call)",
        (false, false, Some(external)) => {
            (external.header.as_deref()).unwrap_or("race on external object")
        }
        (false, false, None) => "data race",
    }
}

impl Renderer {
    pub(super) fn tsan_race(&self, page: &mut Page, finding: &Finding, race: &Race) {
        for (access, earlier) in [(&race.current, false), (&race.previous, true)] {
            let mut deed = deed(race, access);
            match earlier {
                true => deed.insert_str(0, "Previous "),
                false => deed[..1].make_ascii_uppercase(),
            }
            let (address, thread) = (pointer(race.address), who(access.thread));
            let line = format!(
                "  {deed} at {address} by {thread}{}:",
                mutexes(finding, access)
            );
            page.put(Style::Gutter, &line).end();
            self.tsan_stack(page, &access.stack);
        }
        self.tsan_location(page, race);
        self.tsan_mutexes(page, finding);
    }

    fn tsan_location(&self, page: &mut Page, race: &Race) {
        let start = |offset: &u64| pointer(race.address.wrapping_sub(*offset));
        let location = match &race.memory {
            Memory::Global {
                name,
                module,
                start: in_file,
                size,
                offset,
            } => {
                let module = file_name(module);
                let start = start(offset);
                format!("global '{name}' of size {size} at {start} ({module}+{in_file:#x})")
            }
            Memory::Heap {
                size,
                offset,
                thread,
                ..
            } => {
                let external = race.external.as_ref();
                let object = external.map_or("heap block", |external| &external.object);
                let (start, thread) = (start(offset), who(*thread));
                format!("{object} of size {size} at {start} allocated by {thread}:")
            }
            Memory::Stack(thread) => format!("stack of {}.", who(*thread)),
            Memory::ThreadLocal(thread) => format!("TLS of {}.", who(*thread)),
            Memory::Module { .. } | Memory::Unknown => return,
        };
        page.put(Style::Warning, &format!("  Location is {location}"))
            .end();
        match &race.memory {
            Memory::Heap { stack, .. } => self.tsan_stack(page, stack),
            _ => {
                page.end();
            }
        }
    }
}

/// Such as "atomic read of size 4". It starts with an ASCII letter.
fn deed(race: &Race, access: &Access) -> String {
    use AccessKind::*;
    let external = race.external.as_ref();
    let object = external.map_or("external object", |external| &external.object);
    let verb = match access.kind {
        ExternalRead => return format!("read-only access of {object}"),
        ExternalWrite => return format!("modifying access of {object}"),
        Read | VptrRead => "read",
        Write | VptrWrite | Allocate | Free => "write",
        AtomicRead => "atomic read",
        AtomicWrite => "atomic write",
    };
    // TSan gives a range a word at a time.
    format!("{verb} of size {}", access.size.unwrap_or(8))
}

fn mutexes(finding: &Finding, access: &Access) -> String {
    let holds = access.locks.iter().flatten().map(|hold| {
        let mode = if hold.exclusive { "write" } else { "read" };
        format!("{mode} {}", mutex(finding, hold.lock))
    });
    match holds.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => none,
        holds => format!(" (mutexes: {holds})"),
    }
}
