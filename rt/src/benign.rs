//! The bytes whose races the program has declared benign.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::cell::Header;
use crate::detector::Detector;
use crate::shadow::{Shadow, WORD};

pub(crate) struct Benign {
    bytes: Range<usize>,
    /// The heap block that they lie in. Whatever is allocated there next is another object.
    block: Option<(usize, Header)>,
}

impl Benign {
    fn lasts(&self, shadow: Shadow) -> bool {
        (self.block).is_none_or(|(start, header)| shadow.header(start) == Some(header))
    }
}

impl Detector {
    pub(crate) fn declare_benign(&self, bytes: Range<usize>) {
        let (shadow, mut all) = (self.shadow(), self.benign.lock());
        all.retain(|benign| benign.lasts(shadow));
        if all.iter().all(|benign| benign.bytes != bytes) {
            let block = shadow.block_at(bytes.start, self.largest_block.load(Relaxed));
            all.push(Benign { bytes, block });
        }
    }

    /// The first address that is not benign, of those that lie a multiple of a word into `range`.
    pub(crate) fn first_harmful(&self, range: Range<usize>) -> Option<usize> {
        let (shadow, all) = (self.shadow(), self.benign.lock());
        let mut at = range.start;
        while let Some(benign) = (all.iter()).find(|it| it.bytes.contains(&at) && it.lasts(shadow))
        {
            at = at.checked_add((benign.bytes.end - at).checked_next_multiple_of(WORD)?)?;
        }
        (at < range.end).then_some(at)
    }
}
