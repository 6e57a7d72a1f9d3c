//! `membarrier`, the heavy half of an asymmetric fence (P1202). The light half is a compiler barrier,
//! which leaves no trace in the code. So one is taken to stand beside each atomic operation.
//!
//! - What comes before a store happens before the `membarrier` of a thread that has loaded from there.
//! - What comes before a `membarrier` happens before a load from where its thread has stored since.
//!
//! Two light halves make no edge.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use racewatch_abi::atomic::Order;
use racewatch_rt::{Release, SpinLock};

use crate::runtime::context::{self, Inside, Thread, with_thread};
use crate::runtime::gate;

/// What the stores to one address have published.
#[derive(Default)]
struct Place {
    /// For a barrier that follows a load: all that came before them.
    stores: Release,
    /// For a load: what came before their threads' barriers.
    barriers: Release,
}

/// A thread's part.
#[derive(Default)]
struct Own {
    /// What its next barrier acquires.
    loaded: Release,
    /// What came before its last barrier.
    barred: Option<Release>,
}

const SHARDS: usize = 256;

static IS_USED: AtomicBool = AtomicBool::new(false);
static PLACES: [SpinLock<BTreeMap<usize, Place>>; SHARDS] =
    [const { SpinLock::new(BTreeMap::new()) }; SHARDS];
/// What the other threads had done when the program first showed that it uses the call.
static UNWATCHED: SpinLock<Option<Release>> = SpinLock::new(None);

thread_local! {
    /// It lies in our heap, so it is used and freed only inside the runtime.
    static OWN: ManuallyDrop<RefCell<Option<Box<Own>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

fn with_own(event: impl FnOnce(&mut Thread, &mut Own)) {
    with_thread(|thread| {
        if thread.synchronises() {
            OWN.with(|own| event(thread, own.borrow_mut().get_or_insert_default()));
        }
    });
}

pub fn thread_ends(_: Inside) {
    OWN.with(|own| own.take());
}

fn shard(address: usize) -> &'static SpinLock<BTreeMap<usize, Place>> {
    &PLACES[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SHARDS.ilog2())]
}

pub fn storing(address: usize) {
    if IS_USED.load(SeqCst) {
        with_own(|thread, own| {
            let mut places = shard(address).lock();
            let place = places.entry(address).or_default();
            thread.release(&mut place.stores);
            own.barred.as_ref().inspect(|past| place.barriers.add(past));
        });
    }
}

pub fn loaded(address: usize) {
    if IS_USED.load(SeqCst) {
        with_own(|thread, own| {
            if let Some(place) = shard(address).lock().get(&address) {
                own.loaded.add(&place.stores);
                thread.acquire(&place.barriers);
            }
        });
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
    with_own(|thread, own| {
        thread.acquire(UNWATCHED.lock().get_or_insert_default());
        thread.acquire(&std::mem::take(&mut own.loaded));
        thread.fence(Order::SeqCst);
        thread.release(own.barred.get_or_insert_default());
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
