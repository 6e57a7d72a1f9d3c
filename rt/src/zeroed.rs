//! Large tables that cost memory only where they are used.

use std::marker::PhantomData;
use std::ops::Deref;

use bytemuck::Zeroable;
use memmap2::{MmapOptions, MmapRaw};

/// A `T` in fresh, zeroed pages. Its destructor does not run.
pub(crate) struct Zeroed<T>(MmapRaw, PhantomData<T>);

impl<T: Zeroable> Zeroed<T> {
    pub(crate) fn new() -> Self {
        let size = size_of::<T>();
        let table = match MmapOptions::new().len(size).no_reserve_swap().map_anon() {
            Ok(pages) => Self(pages.into(), PhantomData),
            Err(error) => panic!(
                "cannot map {} MiB of shadow memory: {error}; raise `ulimit -v`, or run on less data",
                size >> 20
            ),
        };
        crate::kernel::keep_sparse::<T>(&table);
        table
    }
}

impl<T> Deref for Zeroed<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the pages are aligned and large enough, began as a valid `T`, and live as long as
        // `self`.
        unsafe { &*self.0.as_ptr().cast() }
    }
}
