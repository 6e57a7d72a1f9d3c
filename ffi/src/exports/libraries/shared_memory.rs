//! A lock or semaphore in a shared mapping is one object at all its addresses. A word of ours stands
//! for it, for as long as its file is mapped.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use racewatch_rt::{File, SpinLock};

use crate::runtime::context::with_runtime;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    File(File),
    SystemV(c_int),
}

#[derive(Clone, Copy)]
struct Mapping {
    end: usize,
    source: Source,
    /// What to add to an address for its offset in the source.
    shift: usize,
}

struct Shared {
    /// By their starts.
    mappings: BTreeMap<usize, Mapping>,
    /// By their offsets.
    stand_ins: BTreeMap<Source, BTreeMap<usize, Box<usize>>>,
}

static SHARED: SpinLock<Shared> = SpinLock::new(Shared {
    mappings: BTreeMap::new(),
    stand_ins: BTreeMap::new(),
});
/// The start of the first mapping and the end of the last, or zeros.
static BOUNDS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
/// Counts the changes to the mappings.
static VERSION: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The last stretch between two mappings in which the thread has used an object, and the version then.
    static GAP: Cell<[usize; 3]> = const { Cell::new([0; 3]) };
}

#[inline(always)]
fn may_be_shared(range: Range<usize>) -> bool {
    range.start < BOUNDS[1].load(Relaxed) && range.end > BOUNDS[0].load(Relaxed)
}

fn change(change: impl FnOnce(&mut Shared)) {
    with_runtime(|_| {
        let mut shared = SHARED.lock();
        change(&mut shared);
        VERSION.fetch_add(1, Relaxed);
        let mappings = &shared.mappings;
        BOUNDS[0].store(mappings.keys().next().copied().unwrap_or(0), Relaxed);
        BOUNDS[1].store(
            mappings.values().next_back().map_or(0, |it| it.end),
            Relaxed,
        );
    });
}

pub fn mapped(Range { start, end }: Range<usize>, source: Source, offset: usize) {
    let shift = offset.wrapping_sub(start);
    change(|it| _ = it.mappings.insert(start, Mapping { end, source, shift }));
}

pub fn unmapping(range: Range<usize>) {
    if !may_be_shared(range.clone()) {
        return;
    }
    change(
        |Shared {
             mappings,
             stand_ins,
         }| {
            let before = mappings
                .range(..range.end)
                .rev()
                .map(|(&start, &it)| (start, it));
            let hit: Vec<_> = before.take_while(|it| it.1.end > range.start).collect();
            for (start, mapping) in hit {
                mappings.remove(&start);
                let parts = [start..range.start, range.end..mapping.end];
                for Range { start, end } in parts.into_iter().filter(|it| !it.is_empty()) {
                    mappings.insert(start, Mapping { end, ..mapping });
                }
                let is_gone = || mappings.values().all(|it| it.source != mapping.source);
                if stand_ins.contains_key(&mapping.source) && is_gone() {
                    stand_ins.remove(&mapping.source);
                }
            }
        },
    );
}

/// The address by which the detector knows the object at `address`.
#[inline(always)]
pub fn identity(address: usize) -> usize {
    #[cold]
    fn find(address: usize) -> Option<usize> {
        let [start, end, version] = GAP.get();
        if (start..end).contains(&address) && version == VERSION.load(Relaxed) {
            return None;
        }
        with_runtime(|inside| {
            let mut shared = SHARED.lock();
            let (_, &mapping) = shared.mappings.range(..=address).next_back()?;
            if address >= mapping.end {
                let (&next, _) = shared.mappings.range(address..).next()?;
                GAP.set([mapping.end, next, VERSION.load(Relaxed)]);
                return None;
            }
            let stand_ins = shared.stand_ins.entry(mapping.source).or_default();
            let word = stand_ins
                .entry(address.wrapping_add(mapping.shift))
                .or_insert_with(|| {
                    let word = Box::new(0);
                    let start = std::ptr::from_ref::<usize>(&word).addr();
                    inside.detector.forget(start..start + size_of::<usize>());
                    word
                });
            Some(std::ptr::from_ref::<usize>(word).addr())
        })?
    }
    match may_be_shared(address..address.wrapping_add(1)) {
        true => find(address).unwrap_or(address),
        false => address,
    }
}

intercept! {
    fn shmdt(start: usize) -> c_int = |real, _| {
        let end = with_runtime(|_| SHARED.lock().mappings.get(&start).map(|it| it.end));
        end.flatten().inspect(|&end| unmapping(start..end));
        real(start)
    };
}
