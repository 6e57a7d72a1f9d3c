// expect: use-after-free
// shows: use-after-free
// omits: also a data race

use support::*;

fn main() {
    let mut block = Some(Box::new([7_u64; 8]));
    let stale = black_box(&raw const block.as_ref().unwrap()[5]);
    if !fixed() {
        drop(block.take()); // side A
    }
    black_box(unsafe { *stale }); // side A
}
