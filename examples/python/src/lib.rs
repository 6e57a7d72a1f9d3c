//! A Python module with a counter that only the GIL guards.

use std::cell::UnsafeCell;
use std::sync::Barrier;

use pyo3::prelude::*;

#[pyclass(frozen)]
struct Tally {
    count: UnsafeCell<u64>,
    /// Has two calls overlap, as slow work would.
    both: Barrier,
}

// SAFETY: only while all who use the count hold the GIL, which `add_slowly` forgets.
unsafe impl Sync for Tally {}

impl Tally {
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
            both: Barrier::new(2),
        }
    }

    fn add(&self) -> u64 {
        self.bump()
    }

    fn add_slowly(&self, python: Python<'_>) {
        python.detach(|| {
            self.both.wait();
            self.bump();
            self.both.wait();
        });
    }
}

#[pymodule]
fn tally(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Tally>()
}
