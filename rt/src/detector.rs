//! What the threads of one program share.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use racewatch_events::{Memory, ThreadNumber};

use crate::allowance::Allowance;
use crate::benign::Benign;
use crate::depot::Depot;
use crate::epoch::{Epoch, Epochs, ThreadId};
use crate::lock::Order;
use crate::rank;
use crate::registry::Registry;
use crate::screen::{Screen, Screened, Screening};
use crate::shadow::hot::Directory;
use crate::shadow::{Map, PAGE, Regions, Shadow, WORD};
use crate::site::Sites;
use crate::spin::SpinLock;
use crate::trail::Ticks;
use crate::zeroed::Zeroed;

/// The living threads' rings hold about so many whole histories more than each is sure of.
const FULL_HISTORIES: usize = 8;
/// For how many whole trails the living threads have steps, beyond those that each is sure of.
const FULL_TRAILS: usize = 2;

/// What a user can choose.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// How many events a thread's ring holds: a power of two, 16 or more. Each takes 16 bytes.
    pub history_events: usize,
    /// How many bytes the rings of finished threads may take up together.
    pub finished_history_bytes: usize,
    /// Whether to look for orders of locking that can deadlock.
    pub lock_order: bool,
    /// After how many operations at the latest an atomic gets a record of its own. 255 is never.
    pub hot_after: u8,
    /// How many of its first atomic operations a thread adds to its trail, to explain races. Each
    /// is sure of an eighth.
    pub trailed_atomics: u64,
    /// How many different reads a plane keeps as tags, however few pages it has.
    pub first_tags: u16,
    /// The width of the counter of epochs, 10 to 32. Tests narrow it, to come to its end.
    pub epoch_bits: u32,
    /// Is called, maybe under a lock, by the threads that find [a lap due](Detector::is_lap_due).
    pub on_lap_due: fn(),
}

impl Config {
    /// The default sizes, doubled `steps` times.
    pub fn with_history_size(steps: u32) -> Self {
        Self {
            history_events: 1 << 16 << steps,
            finished_history_bytes: 24 << 20 << steps,
            lock_order: true,
            hot_after: 250,
            trailed_atomics: 1 << 16,
            first_tags: 256,
            epoch_bits: 32,
            on_lap_due: || {},
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::with_history_size(0)
    }
}

enum MapStorage {
    Own(Zeroed<Map>),
    Given(&'static Map),
}

/// The race detector of one program.
pub struct Detector {
    map: MapStorage,
    regions: Regions,
    pub(crate) config: Config,
    pub(crate) epochs: Epochs,
    pub(crate) sites: Sites,
    pub(crate) depot: Depot,
    pub(crate) history_events: Allowance,
    pub(crate) trail_steps: Allowance,
    pub(crate) registry: SpinLock<Registry, rank::Registry>,
    pub(crate) hot: Directory,
    pub(crate) order: Order,
    pub(crate) ticks: Ticks,
    pub(crate) benign: SpinLock<Vec<Benign>, rank::Benign>,
    pub(crate) screening: Screening,
    /// Bounds the search for the block that holds an address.
    pub(crate) largest_block: AtomicUsize,
    /// How often [`forget`](Self::forget) was called.
    pub(crate) forgettings: AtomicUsize,
}

impl Detector {
    /// A detector with shadow memory of its own.
    pub fn new(config: Config) -> Self {
        Self::build(config, MapStorage::Own(Zeroed::new()))
    }

    /// A detector whose shadow memory instrumented code can find through `map`.
    ///
    /// # Safety
    ///
    /// `map` must be all zeros, and never be given to another detector. It must not be used
    /// once the detector is dropped.
    pub unsafe fn with_map(config: Config, map: &'static Map) -> Self {
        crate::kernel::keep_sparse(map);
        Self::build(config, MapStorage::Given(map))
    }

    fn build(config: Config, map: MapStorage) -> Self {
        Self {
            map,
            regions: Regions::default(),
            config,
            epochs: Epochs::new(config.epoch_bits, config.on_lap_due),
            sites: Sites::new(),
            depot: Depot::default(),
            history_events: Allowance::new(FULL_HISTORIES * config.history_events),
            trail_steps: Allowance::new(
                FULL_TRAILS.saturating_mul(config.trailed_atomics as usize),
            ),
            registry: SpinLock::new(Registry::new(config.finished_history_bytes)),
            hot: Directory::new(config.hot_after),
            order: Order::default(),
            ticks: Ticks::new(),
            benign: SpinLock::default(),
            screening: Screening::default(),
            largest_block: AtomicUsize::new(0),
            forgettings: AtomicUsize::new(0),
        }
    }

    /// Says what is kept out, so that it hides nothing else. It comes once, before the first thread.
    pub fn set_screen(&self, screen: Box<dyn Screen>, screened: Screened) {
        self.screening.install(screen, screened);
    }

    pub(crate) fn shadow(&self) -> Shadow<'_> {
        let map = match &self.map {
            MapStorage::Own(map) => map,
            MapStorage::Given(map) => *map,
        };
        // SAFETY: the map is this detector's alone.
        unsafe { Shadow::new(map, &self.regions) }
    }

    /// Names a thread, unless `name` is only the start of the name that it has.
    pub fn set_short_name(&self, thread: ThreadNumber, name: &str) {
        let mut registry = self.registry.lock();
        let known = &mut registry.record(ThreadId(thread)).name;
        let cut = name.trim_end_matches(char::REPLACEMENT_CHARACTER);
        if !known.as_ref().is_some_and(|known| known.starts_with(cut)) {
            *known = Some(name.into());
        }
    }

    /// Forgets all about memory that is mapped anew, or whose allocation no thread can be charged
    /// with. The range is widened to whole words.
    pub fn forget(&self, range: Range<usize>) {
        self.forgettings.fetch_add(1, Relaxed);
        let start = range.start - range.start % WORD;
        self.shadow()
            .forget(start..range.end.next_multiple_of(WORD));
    }

    /// Frees the shadow memory of a range that the program has given back to the system. Nothing is
    /// forgotten, so it succeeds only where the range was last written, freed or forgotten whole.
    pub fn give_back(&self, range: Range<usize>) {
        self.shadow().give_back(range);
    }

    /// Where the thread had its stack, if it has finished and libc had allocated that.
    pub fn stack_of_finished(&self, thread: u32) -> Option<Range<usize>> {
        let mut registry = self.registry.lock();
        let record = registry.record(ThreadId(thread));
        (record.finished && !record.is_stack_supplied && !record.stack.is_empty())
            .then(|| record.stack.clone())
    }

    /// Says that no thread will acquire what this one's [`finish`](crate::Thread::finish) returns.
    pub fn forsake(&self, thread: ThreadNumber) {
        self.registry.lock().record(ThreadId(thread)).is_forsaken = true;
    }

    /// Whether the accesses of `epoch` can never happen before those of another thread.
    pub(crate) fn is_forsaken(&self, epoch: Epoch) -> bool {
        let mut registry = self.registry.lock();
        let record = registry.record(self.epochs.owner(epoch));
        record.is_forsaken && record.end == (self.epochs.alias(epoch), epoch)
    }

    /// Whether the numbers of epochs run low.
    pub fn is_lap_due(&self) -> bool {
        self.epochs.is_lap_due()
    }

    /// Makes a lap due at the next block of epochs, for a test. Returns the number of the present one.
    pub fn hasten_lap(&self) -> u32 {
        self.epochs.hasten_lap().get()
    }

    /// Hands out again the numbers of epochs that nothing in memory names. No thread may be in the
    /// middle of an event, and each must then [enter the lap](crate::Thread::enter_lap).
    pub fn begin_lap(&self) {
        let is_alive = |thread| !self.registry.lock().record(thread).finished;
        (self.epochs).begin_lap(|kept| self.shadow().census(|it| kept.add(it)), is_alive);
    }

    /// The kernel's id for the thread, or 0 if it has none.
    pub fn system_id(&self, thread: ThreadNumber) -> u32 {
        self.registry.lock().record(ThreadId(thread)).system_id
    }

    /// The size that was asked for the heap block at `start`, if a thread allocated it.
    pub fn block_size(&self, start: usize) -> Option<usize> {
        Some(self.shadow().header(start)?.size)
    }

    /// The start of the heap block that holds `address`, unless it has been freed.
    pub fn live_block_at(&self, address: usize) -> Option<usize> {
        let shadow = self.shadow();
        let (start, _) = shadow.block_at(address, self.largest_block.load(Relaxed))?;
        let first = shadow.lock(start).word(start / WORD).write().get();
        (!first.is_freed()).then_some(start)
    }

    /// Whether `first` or a later thread may have written the word at `address`.
    pub fn may_be_written_since(&self, address: usize, first: ThreadNumber) -> bool {
        let page = self.shadow().lock(address);
        let write = page.word_at(address).write().get();
        page.complex() >> (address % PAGE / WORD) & 1 != 0
            || !write.is_empty() && self.epochs.owner(write.epoch()).0 >= first
    }

    /// What lies at an address.
    pub fn memory_at(&self, address: usize) -> Memory {
        let of_thread = |finished| self.registry.lock().memory_at(address, finished);
        // A finished thread's stack may have become heap since.
        (of_thread(false).or_else(|| self.heap_at(address)))
            .or_else(|| of_thread(true))
            .unwrap_or(Memory::Other)
    }

    /// The same, if that is a heap block.
    pub fn heap_at(&self, address: usize) -> Option<Memory> {
        let largest = self.largest_block.load(Relaxed);
        let (start, header) = self.shadow().block_at(address, largest)?;
        Some(Memory::Heap {
            start,
            size: header.size,
            thread: self.epochs.owner(header.epoch).0,
            stack: self.depot.get(header.stack),
        })
    }

    /// The stack and the thread-local storage of each thread that has not finished, by its system id.
    pub fn living_threads(&self) -> Vec<(u32, [Range<usize>; 2])> {
        self.registry.lock().living()
    }

    /// Says which limit has cost precision, if one has.
    pub fn lost_precision(&self) -> Option<&'static str> {
        self.sites.overflowed().then_some(
            "the program ran more than about 700,000 different memory instructions; \
             races are still found, but an earlier access may lack its source line",
        )
    }
}
