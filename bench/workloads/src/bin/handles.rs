//! Threads clone and drop `Arc`s that they pick at random from a large table, as from a cache.

use std::sync::Arc;

const ENTRIES: usize = 16384;
const BATCHES: usize = 1024;
const LOOKUPS: usize = 1000;

fn main() {
    workloads::run_threaded(|scale, threads| {
        let table: Vec<_> = (0..ENTRIES as u64).map(Arc::new).collect();
        workloads::deal(threads, BATCHES * scale, |batches| {
            let mut sum = 0;
            for mut rng in batches.map(workloads::job_rng) {
                for _ in 0..LOOKUPS {
                    sum += *Arc::clone(&table[rng.usize(..ENTRIES)]);
                }
            }
            sum
        })
    });
}
