//! Keeps a lock-order inversion that is kept out from standing for one that is not.

use rustc_hash::FxHashMap;

use crate::depot::StackId;
use crate::detector::Detector;

/// Tells apart the stacks of one dependency whose inversions may have different fates.
#[derive(Default)]
pub(crate) struct Variants(FxHashMap<StackId, u64>);

impl Variants {
    /// It may ask the screen, so no lock may be held.
    pub(crate) fn of(&mut self, detector: &Detector, stack: StackId) -> u64 {
        *self.0.entry(stack).or_insert_with(|| {
            match detector.screening.screened().known_inversions {
                _ if hides(detector, stack) => 1,
                true => 2 + u64::from(stack.0),
                false => 0,
            }
        })
    }
}

/// Whether some inversions may be kept out.
pub(crate) fn is_screened(detector: &Detector) -> bool {
    let screened = detector.screening.screened();
    screened.inversions || screened.known_inversions
}

/// Whether a rule keeps out the inversions with this stack.
pub(crate) fn hides(detector: &Detector, stack: StackId) -> bool {
    let screening = &detector.screening;
    let hides = |&pc: &usize| screening.bearing(pc).hides_inversions;
    screening.screened().inversions && detector.depot.get(stack).frames.iter().any(hides)
}
