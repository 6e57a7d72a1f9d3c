//! What a program asks the detector to look away from.

use super::log::Log;
use crate::depot::StackId;

/// Set in the count of `Sync` regions during a private call, whose atomics take the same detour.
const PRIVATE: u32 = 1 << 31;

/// How many frames of a region's start are kept.
const REGION_FRAMES: usize = 16;

/// What a region ignores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ignore {
    /// Reads, writes and frees are neither checked nor remembered.
    Accesses,
    /// Atomics, fences and locks make no edge.
    Sync,
}

#[derive(Default)]
pub(crate) struct Ignored {
    /// How many regions of each kind the thread is in.
    depths: [u32; 2],
    /// How many of those are the program's own, and where the outermost began.
    opened: [Option<(u32, StackId)>; 2],
}

impl Ignored {
    pub(crate) fn open(&mut self, what: Ignore, log: &mut Log, pc: usize) {
        self.opened[what as usize]
            .get_or_insert_with(|| (0, log.keep_stack(pc, REGION_FRAMES)))
            .0 += 1;
        self.begin(what, log);
    }

    pub(crate) fn close(&mut self, what: Ignore) {
        if let Some((count, start)) = self.opened[what as usize] {
            self.opened[what as usize] = (count > 1).then_some((count - 1, start));
            self.end(what);
        }
    }

    pub(crate) fn outermost(&self) -> Option<StackId> {
        self.opened.iter().flatten().map(|it| it.1).next()
    }

    pub(crate) fn begin(&mut self, what: Ignore, log: &mut Log) {
        if what == Ignore::Accesses {
            // That way does not ask.
            log.recorder.close_short_way();
        }
        self.depths[what as usize] += 1;
    }

    pub(crate) fn end(&mut self, what: Ignore) {
        self.depths[what as usize] -= u32::from(self.has(what));
    }

    /// Takes on the regions of `other`, but stays in a private call. Returns those that it had.
    pub(crate) fn exchange(&mut self, other: Self, log: &mut Log) -> Self {
        log.recorder.close_short_way();
        let old = std::mem::replace(self, other);
        self.set_private(old.depth(Ignore::Sync) & PRIVATE != 0);
        old
    }

    pub(crate) fn set_private(&mut self, is_private: bool) {
        let depth = &mut self.depths[Ignore::Sync as usize];
        *depth = *depth & !PRIVATE | (u32::from(is_private) * PRIVATE);
    }

    pub(crate) fn depth(&self, what: Ignore) -> u32 {
        self.depths[what as usize]
    }

    #[inline(always)]
    pub(crate) fn has(&self, what: Ignore) -> bool {
        self.depths[what as usize] & !PRIVATE > 0
    }

    #[inline(always)]
    pub(crate) fn has_any(&self) -> bool {
        self.depths != [0; 2]
    }
}
