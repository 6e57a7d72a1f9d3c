//! The waker in a `Context` of the program's std, which need not be the std that we were built with.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::given::Given;
use super::module;

/// A `Context` starts with a reference to its waker, and the same again as a local waker.
pub type Context = [Given<Waker>; 2];

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Waker {
    /// `clone`, `wake`, `wake_by_ref` and `drop`. Rust's convention passes a pointer as C's does.
    table: Given<extern "C" fn(usize)>,
    pub data: usize,
}

impl Waker {
    /// Gives nothing if the context is not laid out as we expect.
    pub fn of(context: Given<Context>) -> Option<Self> {
        static KNOWN_TABLE: AtomicUsize = AtomicUsize::new(0);
        let [waker, local] = context.get()?;
        let waker = Some(waker).filter(|it| it.addr() == local.addr())?.get()?;
        let table = waker.table.addr();
        if table != KNOWN_TABLE.load(Relaxed) {
            module::at(table, |_| KNOWN_TABLE.store(table, Relaxed))?;
        }
        Some(waker)
    }

    /// Runs the program's code, so the thread must be outside the runtime.
    pub fn wake_by_ref(self) {
        self.table.at(2).read()(self.data);
    }
}
