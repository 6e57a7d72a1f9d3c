//! Keeps a new local's accesses from hitting on those of a dead one, whose line a report would show.
//!
//! That turns hits into misses, so each place in the code may do it only a few times. It gets them
//! when threads start, since no race has an earlier side from before the first.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

use racewatch_abi::entry::RENEWAL_SLOTS;

use super::context::with_thread;
use crate::sys::given::Given;

const TIMES: u8 = 32;
/// The most of a frame that is searched and renewed.
const LARGEST: usize = 1 << 18;

#[unsafe(export_name = "__racewatch_renewals")]
pub static LEFT: [AtomicU8; RENEWAL_SLOTS] = [const { AtomicU8::new(0) }; RENEWAL_SLOTS];

/// Comes before each spawn, and refills ever more rarely.
pub fn on_spawn() {
    static SPAWNS: AtomicUsize = AtomicUsize::new(1);
    if SPAWNS.fetch_add(1, Relaxed).is_power_of_two() {
        LEFT.iter().for_each(|left| left.store(TIMES, Relaxed));
    }
}

fn spend(slot: usize) {
    let left = &LEFT[slot % RENEWAL_SLOTS];
    left.store(left.load(Relaxed).saturating_sub(1), Relaxed);
}

pub extern "C" fn renew(start: usize, end: usize, slot: usize) {
    spend(slot);
    with_thread(|thread| thread.renew(start..end.min(start + LARGEST)));
}

/// For a function whose frame begins at `bottom`, and ends where its return address `pc` lies. Its
/// slot is the low bits of that.
pub fn renew_frame(pc: usize, bottom: Given<usize>) {
    spend(pc);
    with_thread(|thread| {
        let (start, stack) = (bottom.addr(), thread.stack());
        // The end of a coroutine's stack is not known, so none of it may be read.
        let room = if stack.contains(&start) {
            stack.end - start
        } else {
            0
        };
        let mut words = bottom.each(room.min(LARGEST) / size_of::<usize>());
        let top = words.find(|word| word.read_volatile() == pc);
        thread.renew(start..top.map_or(start + room.min(LARGEST), Given::addr));
    });
}
