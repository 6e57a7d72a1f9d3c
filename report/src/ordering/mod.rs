//! The orderings in a program's source: which one an atomic operation has, and how to change it.

mod scan;
mod tokens;

use std::collections::BTreeMap;
use std::fs;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use racewatch_abi::atomic::Order;
use racewatch_abi::reorder::Change;
use racewatch_events::AtomicKind;
use serde::{Deserialize, Serialize};

use crate::finding::OrderName;
use crate::frame::{Frame, Location, Stack};
use crate::source;
use scan::{Call, Scan, Written};

/// What stands before an order's name in C.
const C_PREFIXES: [&str; 2] = ["memory_order_", "__ATOMIC_"];
/// Through how many functions outside std an ordering may be passed on.
const WRAPPERS: usize = 3;
/// Parts of the names of the functions that take orderings.
const ATOMIC_NAMES: [&str; 9] = [
    "load",
    "store",
    "swap",
    "exchange",
    "fetch",
    "fence",
    "test_and_set",
    "atomic",
    "update",
];

/// These bind only the compiler, so the runtime cannot weaken them.
const COMPILER_FENCES: [&str; 2] = ["compiler_fence", "signal_fence"];

/// What an ordering is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Role {
    /// A compare-exchange that fails.
    Failure,
    Load,
    Store,
    Update,
    Fence,
}

impl Role {
    /// That of an operation's order.
    pub fn of(kind: AtomicKind) -> Self {
        match kind {
            AtomicKind::FailedCompareExchange => Self::Failure,
            AtomicKind::Load => Self::Load,
            AtomicKind::Store => Self::Store,
            _ => Self::Update,
        }
    }

    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Failure => "failed compare-exchange",
            Self::Load => "load",
            Self::Store => "store",
            Self::Update => "read-modify-write",
            Self::Fence => "fence",
        }
    }

    /// The orders that it can have. None comes before a weaker one.
    fn orders(self) -> &'static [Order] {
        use Order::*;
        match self {
            Self::Failure | Self::Load => &[Relaxed, Acquire, SeqCst],
            Self::Store => &[Relaxed, Release, SeqCst],
            Self::Update | Self::Fence => &[Relaxed, Acquire, Release, AcqRel, SeqCst],
        }
    }
}

/// One ordering.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// At the word that names the order, or at the call if none does. It has a line.
    pub frame: Frame,
    /// What it is of.
    pub role: Role,
    /// The order that it has in this run.
    #[serde(with = "OrderName")]
    pub order: Order,
    /// The function that it is an argument of, if a word names the order.
    pub call: Option<String>,
    /// Whether it is in Rust code that is only for tests.
    pub is_in_test: bool,
}

/// A word of the source, and what should stand in its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    /// The mark of its excerpt is the word.
    pub frame: Frame,
    /// The new word.
    pub new: String,
}

impl Edit {
    /// Whether both put the same word in the same place.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.frame.location, &self.new) == (&other.frame.location, &other.new)
    }
}

impl Site {
    /// Its file, line and column, which tell it from all others.
    pub fn place(&self) -> (&str, u32, Option<u32>) {
        let column = self.frame.location.as_ref().and_then(|it| it.column);
        (self.frame.file(), self.frame.line().unwrap_or(0), column)
    }

    /// An order as its language spells it.
    pub fn spell(&self, order: Order) -> &'static str {
        order.name(is_rust(self.frame.file()))
    }

    /// The orders that it could have and that promise less, weakest first.
    pub fn weaker(&self) -> impl DoubleEndedIterator<Item = Order> + use<> {
        let own = self.order;
        (self.role.orders().iter().copied()).filter(move |&it| it != own && own.includes(it))
    }

    /// Those that promise more, weakest first.
    pub fn stronger(&self) -> impl DoubleEndedIterator<Item = Order> + use<> {
        let own = self.order;
        (self.role.orders().iter().copied()).filter(move |&it| it != own && it.includes(own))
    }

    /// What makes the runtime give it `order`.
    pub fn change(&self, order: Order) -> Change {
        let (file, line, column) = self.place();
        let file = file.to_owned();
        Change {
            file,
            line,
            column,
            order,
        }
    }

    /// The order of the last of `changes` that is for it, or else its own.
    pub fn order_with(&self, changes: &[Change]) -> Order {
        let (file, line, column) = self.place();
        let change = changes.iter().rfind(|it| it.is_for(file, line, column));
        change.map_or(self.order, |it| it.order)
    }

    /// What gives it `order` in the source, if one word does.
    pub fn edit(&self, order: Order) -> Option<Edit> {
        let mut frame = self.call.as_ref().map(|_| self.frame.clone())?;
        source::add_excerpt(&mut frame);
        let excerpt = frame.excerpt.as_ref().filter(|it| !it.stale)?;
        let prefix = C_PREFIXES.iter().find(|&it| excerpt.marked.starts_with(it));
        let mut new = format!("{}{}", prefix.unwrap_or(&""), self.spell(order));
        if new.starts_with("__") {
            new.make_ascii_uppercase();
        } else if is_rust(frame.file()) && !excerpt.before.ends_with("::") {
            let imports = scan::scan(&read(frame.file()), true).imports;
            if !is_imported_beside(&imports, &excerpt.marked, &new) {
                new.insert_str(0, "core::sync::atomic::Ordering::");
            }
        }
        (new != excerpt.marked).then_some(Edit { frame, new })
    }

    /// The orderings other than relaxed ones that a file gives to what seem to be atomic operations.
    /// One that no word names has no column.
    pub fn all_in(file: &Path) -> Vec<Self> {
        let location = Location {
            file: file.to_string_lossy().into_owned(),
            line: None,
            column: None,
        };
        let frame = Frame {
            location: Some(location),
            ..Frame::default()
        };
        let scan = scan::scan(&read(frame.file()), is_rust(frame.file()));
        let is_atomic = |call: &&Call| {
            ATOMIC_NAMES.iter().any(|it| call.name.contains(it))
                && !COMPILER_FENCES.iter().any(|it| call.name.ends_with(it))
        };
        let mut sites = Vec::new();
        for call in scan.calls.iter().filter(is_atomic) {
            let written = call.written.iter().filter(|it| it.order != Order::Relaxed);
            let named =
                |it: &Written| site(&frame, &scan, Some((call, it)), Role::Update, it.order);
            sites.extend(written.map(named));
            if call.written.is_empty() {
                let mut frame = frame.clone();
                (frame.location.iter_mut()).for_each(|it| it.line = Some(call.line));
                let role = match &*call.name {
                    "atomic_load" => Role::Load,
                    "atomic_store" | "atomic_flag_clear" => Role::Store,
                    _ => Role::Update,
                };
                sites.push(site(&frame, &scan, None, role, Order::SeqCst));
            }
        }
        sites
    }
}

/// The paths, less their endings, of the modules that a Rust file declares only for tests.
pub fn test_modules(file: &Path) -> Vec<PathBuf> {
    let is_root = ["lib.rs", "main.rs", "mod.rs"]
        .iter()
        .any(|it| file.ends_with(it));
    let folder = match is_root {
        true => file.with_file_name(""),
        false => file.with_extension(""),
    };
    let file = file.to_string_lossy();
    let names = scan::scan(&read(&file), is_rust(&file)).test_modules;
    names.iter().map(|name| folder.join(name)).collect()
}

/// Whether `new` is in scope wherever `old` is.
fn is_imported_beside(imports: &[Vec<String>], old: &str, new: &str) -> bool {
    let has = |import: &[String], word: &str| import.iter().any(|it| it == word);
    let has_all = |import: &[String]| has(import, "Ordering") && has(import, "*");
    let mut sources = imports
        .iter()
        .filter(|it| has(it, old) || has_all(it))
        .peekable();
    sources.peek().is_some() && sources.all(|it| has(it, new) || has_all(it))
}

/// The source files that have been read.
#[derive(Default)]
pub(crate) struct Sources(BTreeMap<String, Scan>);

impl Sources {
    /// The ordering that has given `order` to the operation with this `stack`, unless it is std's own.
    pub fn locate(&mut self, stack: &Stack, role: Role, order: Order) -> Option<Site> {
        let (inside, outside) = stack.frames.split_at(stack.site_index()?);
        inside.iter().all(Frame::is_of_atomic).then_some(())?;
        let has_line =
            |frame: &&Frame| !frame.is_std() && !frame.generated && frame.line().is_some();
        let (mut unwritten, mut has_own_failure) = (None, false);
        for frame in outside.iter().take(1 + WRAPPERS).take_while(has_line) {
            let file = frame.file();
            let scan = self.0.entry(file.to_owned());
            let scan = scan.or_insert_with(|| scan::scan(&read(file), is_rust(file)));
            unwritten.get_or_insert_with(|| site(frame, scan, None, role, order));
            let Some(call) = call_of(frame, scan) else {
                continue;
            };
            let is_second = matches!(role, Role::Failure | Role::Load);
            let position = call.pair().map(|pair| pair[usize::from(is_second)]);
            let mut words =
                (call.written.iter()).filter(|it| position.is_none_or(|at| at == it.position));
            if position.is_some() && words.clone().next().is_none() {
                // A constant or a parameter stands there.
                has_own_failure |= !call.written.is_empty();
                continue;
            } else if role == Role::Failure && position.is_none() && call.written.len() == 1 {
                break;
            }
            // Which of two equal words a function passes on to this operation, we cannot tell.
            let fits = |it: &&Written| it.order == order;
            match (words.find(fits), words.find(fits)) {
                (Some(word), None) => {
                    return Some(site(frame, scan, Some((call, word)), role, order));
                }
                _ => break,
            }
        }
        // The place of the call stands for the order on success, from which C++ derives the other.
        unwritten.filter(|_| role != Role::Failure || has_own_failure)
    }
}

fn call_of<'s>(frame: &Frame, scan: &'s Scan) -> Option<&'s Call> {
    let location = frame.location.as_ref()?;
    let mut calls = scan
        .calls
        .iter()
        .filter(|it| Some(it.line) == location.line);
    match location.column {
        Some(column) => calls.find(|call| call.columns.contains(&column)),
        None => calls.next().filter(|_| calls.next().is_none()),
    }
}

fn site(
    frame: &Frame,
    scan: &Scan,
    written: Option<(&Call, &Written)>,
    role: Role,
    order: Order,
) -> Site {
    let mut frame = frame.clone();
    if let Some(location) = &mut frame.location {
        // A build in a folder of its own has several names for one header.
        if let Some(file) = real_path(&location.file) {
            location.file = file.to_string_lossy().into_owned();
        }
        if let Some((_, written)) = written {
            (location.line, location.column) = (Some(written.line), Some(written.column));
        }
    }
    let line = frame.line().unwrap_or(0);
    Site {
        frame,
        role,
        order,
        call: written.map(|(call, _)| call.name.clone()),
        is_in_test: scan.tests.iter().any(|lines| lines.contains(&line)),
    }
}

fn is_rust(file: &str) -> bool {
    file.ends_with(".rs")
}

/// libc's `realpath` allocates on the program's heap, and so can hide a use after free.
fn real_path(file: &str) -> Option<PathBuf> {
    let opened = fs::File::open(Some(file).filter(|it| Path::new(it).is_file())?).ok()?;
    fs::read_link(format!("/proc/thread-self/fd/{}", opened.as_raw_fd())).ok()
}

fn read(file: &str) -> String {
    // Opening a pipe could block for ever.
    let bytes = Path::new(file).is_file().then(|| fs::read(file).ok());
    String::from_utf8_lossy(&bytes.flatten().unwrap_or_default()).into_owned()
}
