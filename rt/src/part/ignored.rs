//! What a program asks the detector to look away from.

/// What a region ignores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ignore {
    /// Reads, writes and frees are neither checked nor remembered.
    Accesses,
    /// Atomics, fences and locks make no edge.
    Sync,
}

/// How many regions of each kind the thread is in.
#[derive(Default)]
pub(crate) struct Ignored([u32; 2]);

impl Ignored {
    pub(crate) fn begin(&mut self, what: Ignore) {
        self.0[what as usize] += 1;
    }

    pub(crate) fn end(&mut self, what: Ignore) {
        self.0[what as usize] = self.0[what as usize].saturating_sub(1);
    }

    #[inline(always)]
    pub(crate) fn has(&self, what: Ignore) -> bool {
        self.0[what as usize] > 0
    }

    #[inline(always)]
    pub(crate) fn has_any(&self) -> bool {
        self.0 != [0; 2]
    }
}
