// expect: race
// The built-in list knows this crate by its name. Its races hide none of those beside them.
#[path = "crossbeam_utils/atomic_cell.rs"]
mod atomic_cell;

use atomic_cell::{atomic_load, atomic_store};
use support::{Shared, black_box, in_turn};

static READ: Shared<[u64; 4]> = Shared::new([0; 4]);
static WRITTEN: Shared<[u64; 4]> = Shared::new([0; 4]);
static LISTED: Shared<[u64; 4]> = Shared::new([0; 4]);

fn main() {
    in_turn(
        || unsafe {
            black_box(atomic_load(READ.get()));
            black_box((*READ.get())[2]); // side A
            (*WRITTEN.get())[1] = 1; // side B
            black_box(WRITTEN.get());
            atomic_store(WRITTEN.get(), [2; 4]);
            atomic_store(LISTED.get(), [2; 4]);
        },
        || unsafe {
            atomic_store(READ.get(), [1; 4]); // side A
            black_box(atomic_load(WRITTEN.get())); // side B
            black_box(atomic_load(LISTED.get()));
        },
    );
}
