//! `membarrier`, the heavy half of an asymmetric fence (P1202). The light half is a compiler barrier,
//! which leaves no trace in the code. So one is taken to stand beside each atomic operation.
//!
//! - What comes before a store happens before the `membarrier` of a thread that has loaded from there.
//! - What comes before a `membarrier` happens before a load from where its thread has stored since.
//!
//! Two light halves make no edge. Addresses with the same hash count as one.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use racewatch_abi::atomic::Order;
use racewatch_rt::{Release, SpinLock};

use crate::runtime::context::{self, with_thread};
use crate::runtime::gate;

const PLACES: usize = 1024;

struct Place {
    stores: SpinLock<Option<Release>>,
    /// A thread has stored here after its `membarrier`.
    follows_barrier: AtomicBool,
}

static IS_USED: AtomicBool = AtomicBool::new(false);
static ALL: [Place; PLACES] = [const {
    Place {
        stores: SpinLock::new(None),
        follows_barrier: AtomicBool::new(false),
    }
}; PLACES];
/// What has come before the barriers.
static BARRIERS: SpinLock<Option<Release>> = SpinLock::new(None);
/// What the other threads had done when the program first showed that it uses the call.
static UNWATCHED: SpinLock<Option<Release>> = SpinLock::new(None);

thread_local! {
    /// A bit for each place that the thread has loaded from since its last barrier.
    static LOADED: [Cell<u64>; PLACES / 64] = const { [const { Cell::new(0) }; PLACES / 64] };
    static HAS_BARRED: Cell<bool> = const { Cell::new(false) };
}

fn place_of(address: usize) -> usize {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - PLACES.ilog2())
}

pub fn storing(address: usize) {
    if IS_USED.load(SeqCst) {
        let place = &ALL[place_of(address)];
        with_thread(|thread| {
            if thread.synchronises() {
                thread.release(place.stores.lock().get_or_insert_default());
                place.follows_barrier.fetch_or(HAS_BARRED.get(), SeqCst);
            }
        });
    }
}

pub fn loaded(address: usize) {
    if IS_USED.load(SeqCst) {
        let place = place_of(address);
        LOADED.with(|bits| bits[place / 64].set(bits[place / 64].get() | 1 << (place % 64)));
        if ALL[place].follows_barrier.load(SeqCst) {
            with_thread(|thread| thread.acquire(BARRIERS.lock().get_or_insert_default()));
        }
    }
}

/// The commands of `linux/membarrier.h` that register, and those that are a barrier.
const REGISTERING: c_int = 1 << 2 | 1 << 4 | 1 << 6 | 1 << 8;
const BARRING: c_int = 1 << 0 | 1 << 1 | 1 << 3 | 1 << 5 | 1 << 7;

/// Comes after a call has succeeded.
pub fn called(command: c_int) {
    if command & (REGISTERING | BARRING) != 0 && !IS_USED.load(SeqCst) {
        start_watching();
    }
    if command & BARRING == 0 {
        return;
    }
    HAS_BARRED.set(true);
    with_thread(|thread| {
        thread.acquire(UNWATCHED.lock().get_or_insert_default());
        let loaded = LOADED.with(|bits| bits.each_ref().map(Cell::take));
        for place in (0..PLACES).filter(|place| loaded[place / 64] >> (place % 64) & 1 != 0) {
            thread.acquire(ALL[place].stores.lock().get_or_insert_default());
        }
        thread.fence(Order::SeqCst);
        thread.release(BARRIERS.lock().get_or_insert_default());
    });
}

fn start_watching() {
    if context::current().is_busy() {
        return;
    }
    gate::close();
    super::atomics::watch();
    if !IS_USED.swap(true, SeqCst) {
        for other in gate::others() {
            // SAFETY: it is null or a leaked box, which nobody uses while the gate is closed.
            if let Some(other) = unsafe { other.thread().as_mut() } {
                other.release(UNWATCHED.lock().get_or_insert_default());
            }
        }
    }
    gate::open();
}
