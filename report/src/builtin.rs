//! The races that a few popular crates make on purpose.
//!
//! Each is a volatile read that may be torn, and whose value is thrown away if it was. Rust has no
//! atomic access of any size to write that with. An entry names the code of both sides, from the
//! access outwards, so a race in code that these crates merely call never matches.

use racewatch_events::AccessKind;

use crate::finding::{Access, Finding};
use crate::frame::{Frame, Origin};
use crate::name;

struct Entry {
    /// What the summary calls it.
    name: &'static str,
    package: &'static str,
    read: Side,
    write: Side,
}

/// Functions are given by the end of their path, and a final `*` stands for anything.
struct Side {
    /// The functions of `core`, one of which makes the access.
    primitives: &'static [&'static str],
    /// Whether the package's code may also make the access without any of them.
    direct: bool,
    /// The package's frames, innermost first, each with its alternatives.
    callers: &'static [&'static [&'static str]],
}

const LIST: &[Entry] = &[
    // A thief reads a slot before it claims the task. If the owner has meanwhile come round the
    // ring and is writing that slot, the thief's compare-exchange fails and it forgets the value.
    Entry {
        name: "crossbeam-deque's speculative read of a slot",
        package: "crossbeam-deque",
        read: Side {
            primitives: &["read_volatile"],
            direct: false,
            callers: &[&["Buffer::read"], &["Stealer::steal*"]],
        },
        write: Side {
            primitives: &["write_volatile"],
            direct: false,
            callers: &[&["Buffer::write"]],
        },
    },
    // A value too large for an atomic is read without the lock. If the lock's stamp has changed
    // afterwards, the value is dropped and read again under the lock.
    Entry {
        name: "crossbeam-utils' optimistic read of an AtomicCell",
        package: "crossbeam-utils",
        read: Side {
            primitives: &["read_volatile"],
            direct: false,
            callers: &[&["atomic_cell::atomic_load"]],
        },
        write: Side {
            primitives: &["ptr::write", "ptr::replace", "mem::replace"],
            direct: true,
            callers: &[&[
                "atomic_cell::atomic_store",
                "atomic_cell::atomic_swap",
                "atomic_cell::atomic_compare_exchange_weak",
                "AtomicCell::fetch_*",
            ]],
        },
    },
];

/// The name of the entry that keeps this finding out.
pub(crate) fn entry_for(finding: &Finding) -> Option<&'static str> {
    let race = finding.race()?;
    let (read, write) = match (race.current.kind, race.previous.kind) {
        (AccessKind::Read, AccessKind::Write) => (&race.current, &race.previous),
        (AccessKind::Write, AccessKind::Read) => (&race.previous, &race.current),
        _ => return None,
    };
    // Only a side that reaches the package shows that the memory is the package's.
    read.stack.site_index().or(write.stack.site_index())?;
    let mut entries = LIST.iter();
    let entry = entries.find(|entry| {
        entry.read.matches(entry.package, read) && entry.write.matches(entry.package, write)
    })?;
    Some(entry.name)
}

impl Side {
    /// A stack that was cut matches if all that is left of it does.
    fn matches(&self, package: &str, access: &Access) -> bool {
        let stack = &access.stack;
        let site = stack.site_index().unwrap_or(stack.frames.len());
        let (in_std, callers) = stack.frames.split_at(site);
        let by_primitive = in_std.iter().any(|frame| is_one_of(frame, self.primitives));
        // Once the history is gone, an access inside std is known by the call that led there.
        let directly = (self.direct || stack.cut && in_std.is_empty()) && !callers.is_empty();
        (by_primitive || directly)
            && (stack.cut || callers.len() >= self.callers.len())
            && (callers.iter().zip(self.callers))
                .all(|(frame, names)| is_in(frame, package) && is_one_of(frame, names))
    }
}

/// Goes by the folder, or by the crate's name for a copy that the user has patched in.
fn is_in(frame: &Frame, package: &str) -> bool {
    let by_folder = matches!(&frame.origin, Origin::Dependency { package: folder, .. }
        if folder.strip_prefix(package).is_some_and(|rest| rest.starts_with("-0.")));
    by_folder || name::segments(frame.name()).first() == Some(&package.replace('-', "_"))
}

/// Compares as much of the path as the frame has: with line tables alone, only the last part.
fn is_one_of(frame: &Frame, patterns: &[&str]) -> bool {
    let path = name::segments(frame.name());
    let matches = |(part, pattern): (&String, &str)| match pattern.strip_suffix('*') {
        Some(prefix) => part.starts_with(prefix),
        None => part == pattern,
    };
    let ends_with = |pattern: &&str| path.iter().rev().zip(pattern.rsplit("::")).all(matches);
    !path.is_empty() && patterns.iter().any(ends_with)
}
