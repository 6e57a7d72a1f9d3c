//! Finds the heap blocks that a schedule has left behind, and that nothing points to.
//!
//! A block that outlives its schedule may belong to a static, to the test that searches, or to a
//! thread outside. So memory is scanned from those, and any word that points into a block keeps it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use racewatch_events::{Memory, Stack, ThreadNumber};
use racewatch_rt::Detector;

use crate::sys::memory::{OwnMemory, mappings};
use crate::sys::{glibc, module};
use crate::turns::outsiders;

/// The addresses at which a block can lie.
const HEAP: Range<usize> = 1 << 16..1 << 47;
/// A call whose blocks were in use so often is looked at ever more seldom.
const SCANS: u64 = 8;

/// The blocks that a schedule has allocated, by their start, each with its thread.
pub type Blocks = BTreeMap<usize, ThreadNumber>;

pub struct Leak {
    pub size: usize,
    pub stack: Stack,
    /// How many more blocks are lost.
    pub others: usize,
}

/// How often each call has left a block behind, in one search.
#[derive(Default)]
pub struct Survivors(BTreeMap<Vec<usize>, u64>);

/// What is wrong with the blocks that a schedule has left.
pub enum Fate {
    /// One is kept only by words that the schedule was not seen to write. They may be stale.
    Doubtful,
    /// The first that is lost.
    Lost(Leak),
}

impl Survivors {
    /// Returns whether a scan is due for one of the `calls`.
    fn count(&mut self, calls: BTreeSet<Vec<usize>>) -> bool {
        let mut is_due = false;
        for call in calls {
            let count = self.0.entry(call).or_default();
            *count += 1;
            is_due |= *count <= SCANS || count.is_power_of_two();
        }
        is_due
    }

    /// Scans for `blocks`, if that is due. `first` is the schedule's first thread, and the caller's
    /// frames lie above `frame`. A repeat of a schedule is always scanned, and does not count.
    pub fn find(
        &mut self,
        detector: &Detector,
        (blocks, first): (&Blocks, ThreadNumber),
        frame: usize,
        is_repeat: bool,
    ) -> Option<Fate> {
        let is_live = |&start: &usize| detector.live_block_at(start) == Some(start);
        let describe = |(&start, &own): (&usize, &ThreadNumber)| match detector.heap_at(start)? {
            Memory::Heap {
                size,
                thread,
                stack,
                ..
            } if thread == own => Some((start, (size, stack))),
            _ => None,
        };
        let live = blocks.iter().filter(|(start, _)| is_live(start));
        let mut left: BTreeMap<_, _> = live.filter_map(describe).collect();
        let is_due = match is_repeat {
            true => !left.is_empty(),
            false => self.count(left.values().map(|it| it.1.frames.clone()).collect()),
        };
        is_due.then_some(())?;
        let ends = left.iter().map(|(&start, it)| (start, start + it.0.max(1)));
        let mut doubted = Ranges(ends.collect());
        scan(detector, frame, |address, word| {
            if let Some(block) = doubted.start_of(word) {
                left.remove(&block);
                if detector.may_be_written_since(address, first) {
                    doubted.0.remove(&block);
                }
            }
            doubted.0.is_empty()
        })?;
        // A thread outside may have freed one meanwhile.
        left.retain(|start, _| is_live(start));
        let Some(others) = left.len().checked_sub(1) else {
            return doubted.0.keys().any(is_live).then_some(Fate::Doubtful);
        };
        // The runs that simplify it must find it again.
        left.values().for_each(|it| _ = self.0.remove(&it.1.frames));
        let (size, stack) = left
            .into_values()
            .min_by(|a, b| a.1.frames.cmp(&b.1.frames))?;
        Some(Fate::Lost(Leak {
            size,
            stack,
            others,
        }))
    }
}

/// Shows the address and the value of each word that can be reached, until that `is_enough`.
fn scan(
    detector: &Detector,
    frame: usize,
    mut is_enough: impl FnMut(usize, usize) -> bool,
) -> Option<()> {
    let (memory, mut roots, mut modules) = (OwnMemory::open()?, Vec::new(), Vec::new());
    module::each(|it| {
        roots.extend(it.variables());
        modules.push(it.addresses());
    });
    let mut own = Vec::new();
    for (id, [stack, locals]) in detector.living_threads() {
        if stack.contains(&frame) {
            // Below it lies what the runtime knows of the blocks.
            own = vec![locals, frame..stack.end];
        } else if !outsiders::is_insider(id as i32) {
            roots.extend([stack, locals]);
        }
    }
    // To look an address up takes as long as it is far from the start of a block. A backtrace alone
    // leaves a million pointers into large blocks, and into the program's file.
    let (mut seen, files) = (Ranges::default(), mapped_files()?);
    let block_at = |word| {
        let start = detector.live_block_at(word)?;
        Some(start..start + detector.block_size(start).unwrap_or(0))
    };
    let libc = module::of_libc();
    // Nearest first: what a closure keeps is seldom far from a root.
    let mut to_do = VecDeque::from([own, roots].concat());
    while let Some(range) = to_do.pop_front() {
        for (address, word) in memory.words(range) {
            // The top bits of a pointer may hold a tag.
            let word = word % (2 * HEAP.end);
            let is_mallocs =
                || block_at(word).is_some_and(|it| glibc::may_name_next_chunk(word, it));
            let may_be_heap = HEAP.contains(&word)
                && !files.has(word)
                && !modules.iter().any(|it| it.contains(&word));
            if !may_be_heap || libc.contains(&address) && is_mallocs() {
                continue;
            }
            if is_enough(address, word) {
                return Some(());
            }
            let block = (!seen.has(word)).then(|| block_at(word)).flatten();
            to_do.extend(block.filter(|it| seen.0.insert(it.start, it.end).is_none()));
        }
    }
    Some(())
}

/// The ends of ranges that do not overlap, by their starts.
#[derive(Default)]
struct Ranges(BTreeMap<usize, usize>);

impl Ranges {
    fn start_of(&self, address: usize) -> Option<usize> {
        let (&start, &end) = self.0.range(..=address).next_back()?;
        (address < end).then_some(start)
    }

    fn has(&self, address: usize) -> bool {
        self.start_of(address).is_some()
    }
}

/// Those that cannot be written, and so hold no heap.
fn mapped_files() -> Option<Ranges> {
    let files = (mappings()?.into_iter()).filter(|it| it.has_file && !it.may_write);
    let ends = files.map(|it| (it.addresses.start, it.addresses.end));
    Some(Ranges(ends.collect()))
}
