//! Tells the detector what it cannot see. Outside `cargo racewatch` these compile to nothing.
//!
//! ```
//! use racewatch::annotate;
//! # let queue = 0;
//!
//! annotate::happens_before(&queue); // in the producer, before the assembly that publishes
//! annotate::happens_after(&queue); // in the consumer, once it has seen the item
//! ```

/// Calls the function of `racewatch.h` that has this name.
macro_rules! tell {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        #[cfg(racewatch)]
        {
            unsafe extern "C" {
                // The runtime takes a pointer as a name, and never follows it.
                safe fn $name($(_: $type),*);
            }
            $name($($argument),*);
        }
        #[cfg(not(racewatch))]
        {
            $(let _: $type = $argument;)*
        }
    }};
}

/// All that this thread has done happens before each later [`happens_after`] with this address.
///
/// The address is only a name. The edge lasts until the memory there is freed.
#[inline(always)]
pub fn happens_before<T: ?Sized>(address: *const T) {
    tell!(__tsan_release(address.cast() => *const u8));
}

/// All that this thread does next happens after each earlier [`happens_before`] with this address.
#[inline(always)]
pub fn happens_after<T: ?Sized>(address: *const T) {
    tell!(__tsan_acquire(address.cast() => *const u8));
}

/// Runs `region`, whose reads, writes and frees on this thread are not checked. Regions nest.
#[inline(always)]
pub fn ignore<R>(region: impl FnOnce() -> R) -> R {
    tell!(__tsan_ignore_thread_begin());
    let _end = Finally(|| tell!(__tsan_ignore_thread_end()));
    region()
}

/// Runs `region`, whose atomics, fences and locks on this thread make no happens-before edge.
///
/// This keeps a logger's lock, say, from hiding races. The region's accesses are not checked
/// either, since those that such a lock guards would seem to race.
#[inline(always)]
pub fn hide<R>(region: impl FnOnce() -> R) -> R {
    tell!(AnnotateIgnoreSyncBegin(0 => usize, 0 => i32));
    let _end = Finally(|| tell!(AnnotateIgnoreSyncEnd(0 => usize, 0 => i32)));
    ignore(region)
}

/// Ends a region also when it panics.
pub(crate) struct Finally<F: Fn()>(pub(crate) F);

impl<F: Fn()> Drop for Finally<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
    }
}
