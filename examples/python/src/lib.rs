//! A Python module with a counter that only the GIL guards.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pyo3::prelude::*;

#[pyclass(frozen)]
struct Tally {
    count: UnsafeCell<u64>,
    arrivals: AtomicU32,
}

// SAFETY: only while all who use the count hold the GIL, which `add_slowly` forgets.
unsafe impl Sync for Tally {}

impl Tally {
    /// Has two calls overlap, as slow work would.
    fn meet(&self, all: u32) {
        self.arrivals.fetch_add(1, Relaxed);
        while self.arrivals.load(Relaxed) < all {
            std::thread::yield_now();
        }
    }

    fn bump(&self) -> u64 {
        // SAFETY: as above.
        unsafe {
            *self.count.get() += 1;
            *self.count.get()
        }
    }
}

#[pymethods]
impl Tally {
    #[new]
    fn new() -> Self {
        Self {
            count: UnsafeCell::new(0),
            arrivals: AtomicU32::new(0),
        }
    }

    fn add(&self) -> u64 {
        self.bump()
    }

    fn add_slowly(&self, python: Python<'_>) {
        python.detach(|| {
            self.meet(2);
            self.bump();
            self.meet(4);
        });
    }
}

#[pymodule]
fn tally(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Tally>()
}
