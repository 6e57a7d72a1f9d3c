//! The static data of the modelled libraries.
//!
//! A library finds that one of its local statics is ready by a plain load, which we do not see. So
//! what it makes for one has no past.

use std::ops::Range;

use racewatch_rt::{Ignore, SpinLock};

use super::hook::set_ignoring;
use crate::runtime::context::{Inside, with_runtime};

static OWN: SpinLock<Vec<Range<usize>>> = SpinLock::new(Vec::new());

/// It comes from inside the runtime.
pub fn add(addresses: impl Iterator<Item = Range<usize>>) {
    OWN.lock().extend(addresses);
}

pub fn keep_only(_: Inside, loaded: &[Range<usize>]) {
    (OWN.lock()).retain(|own| {
        loaded
            .iter()
            .any(|it| it.start <= own.start && own.end <= it.end)
    });
}

pub fn is_own(address: usize) -> bool {
    with_runtime(|_| OWN.lock().iter().any(|own| own.contains(&address))) == Some(true)
}

/// Comes before and after any local static is initialised.
pub fn set_initialising(guard: usize, is_initialising: bool) {
    if is_own(guard) {
        set_ignoring(&[Ignore::Accesses], is_initialising);
    }
}
