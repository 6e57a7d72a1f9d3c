//! Races in TSan's layout.

use std::ops::Range;

use racewatch_events::AccessKind;

use super::locks::mutex;
use super::{pointer, who};
use crate::finding::{Access, External, Finding, Memory, Object, Race};
use crate::frame::file_name;
use crate::text::Renderer;
use crate::text::page::{Page, Style};

/// TSan's shadow memory knows an access by its part in one word.
const WORD: u64 = 8;

pub(super) fn title(race: &Race) -> String {
    let is_on_vptr = matches!(
        race.current.kind,
        AccessKind::VptrRead | AccessKind::VptrWrite
    );
    let title = match (race.is_use_after_free(), is_on_vptr, &race.external) {
        (true, true, _) => "heap-use-after-free (virtual call vs free)",
        (true, false, _) => "heap-use-after-free",
        (false, true, _) => "data race on vptr (ctor/dtor vs virtual call)",
        (false, false, Some(External { object, header })) => {
            return header
                .clone()
                .unwrap_or_else(|| format!("race on {object}"));
        }
        (false, false, None) => "data race",
    };
    title.to_owned()
}

/// What the race is on, if the report tells: TSan forgets a block when it is freed.
pub(super) fn location(race: &Race) -> Option<&Memory> {
    (!race.has(&[AccessKind::Free])).then_some(&race.memory)
}

/// The bytes of an access in the word of the race. Blocks are allocated and freed by whole words.
fn part(race: &Race, access: &Access) -> Range<u64> {
    let word = race.address / WORD * WORD;
    let is_block = matches!(access.kind, AccessKind::Allocate | AccessKind::Free);
    match access.size.filter(|_| !is_block) {
        Some(size) => access.address.max(word)..(access.address + size as u64).min(word + WORD),
        None => word..word + WORD,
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
            let (address, thread) = (pointer(part(race, access).start), who(access.thread));
            let line = format!(
                "  {deed} at {address} by {thread}{}:",
                mutexes(finding, access)
            );
            page.put(Style::Gutter, &line).end();
            self.tsan_stack(page, &access.stack);
        }
        let object = race.external.as_ref().map(|external| &*external.object);
        if let Some(memory) = location(race) {
            self.tsan_location(page, memory, race.address, object);
        }
        self.tsan_mutexes(page, finding);
    }

    /// `object` is a library's name for what is at the address.
    pub(super) fn tsan_location(
        &self,
        page: &mut Page,
        memory: &Memory,
        address: u64,
        object: Option<&str>,
    ) {
        let start = |offset: &u64| pointer(address.wrapping_sub(*offset));
        let location = match memory {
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
                let object = object.unwrap_or("heap block");
                let (start, thread) = (start(offset), who(*thread));
                format!("{object} of size {size} at {start} allocated by {thread}:")
            }
            Memory::Stack(thread) => format!("stack of {}.", who(*thread)),
            Memory::ThreadLocal(thread) => format!("TLS of {}.", who(*thread)),
            Memory::Object { object, opened } => match (object, opened) {
                (Object::State(name), _) => format!("{name}, which libc keeps."),
                (_, Some((thread, _))) => format!("{object} created by {} at:", who(*thread)),
                (_, None) => format!("{object}."),
            },
            Memory::Module { .. } | Memory::Unknown => return,
        };
        page.put(Style::Warning, &format!("  Location is {location}"))
            .end();
        match memory.origin() {
            Some(stack) => self.tsan_stack(page, stack),
            None => {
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
    format!("{verb} of size {}", part(race, access).count())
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
