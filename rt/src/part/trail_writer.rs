//! Writes a thread's atomic operations into its [`Trail`](crate::trail::Trail).

use super::log::Log;
use super::synchronize::Fences;
use super::view::View;
use crate::allowance::Loan;
use crate::detector::Detector;
use crate::trail::{CALLERS, OwnTicks, Step, Ticks, Transfer};

/// A load that finds nothing new costs one unit of the allowance, and any other step this many.
const STEP_COST: u64 = 16;
/// A thread gets its steps in so many parts, and is sure of the first.
const PARTS: u64 = 8;
const POLLS: usize = 32;

pub(crate) struct TrailWriter<'d> {
    ticks: &'d Ticks,
    /// At 0 the trail has ended, and an atomic operation pays only for this test.
    allowance: u64,
    /// The steps of one part, and those beyond the first part.
    part: u64,
    loan: Loan,
    /// The last step of some places in the code, so that a loop that polls several atomics adds none.
    last: [Mark; POLLS],
    /// The very last, with its pc for its place. A loop that polls one atomic then needs no hash.
    latest: (usize, u64, usize, u64),
    /// The position in the history of the last write.
    written_at: usize,
}

/// The address, tick, place and value of a step. A load takes its tick late, so the tick alone does
/// not show that it has read something new.
type Mark = (usize, u64, u32, u64);

/// Tells apart the callers of std's atomics, also where those are not inlined.
#[inline(always)]
fn place_of(log: &Log, pc: usize) -> u32 {
    (log.stack.hash(pc, 3) >> 32) as u32
}

#[inline(always)]
fn slot_of(address: usize, place: u32) -> usize {
    ((address as u32 ^ place).wrapping_mul(0x9e37_79b9) >> 16) as usize % POLLS
}

impl<'d> TrailWriter<'d> {
    pub(crate) fn new(detector: &'d Detector) -> Self {
        let part = detector.config.trailed_atomics.div_ceil(PARTS);
        Self {
            ticks: &detector.ticks,
            allowance: part.saturating_mul(STEP_COST),
            part,
            loan: detector.trail_steps.loan(),
            last: [(0, 0, 0, 0); POLLS],
            latest: (0, 0, 0, 0),
            written_at: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn have_room(&self) -> bool {
        self.allowance > 0
    }

    /// Pays for a load, and says so, if it is the last step again and leaves the trail some room.
    #[inline(always)]
    pub(crate) fn repeats(
        &mut self,
        address: usize,
        own: &OwnTicks,
        pc: usize,
        value: u64,
    ) -> bool {
        let repeats = (self.latest.0, self.latest.2, self.latest.3) == (address, pc, value)
            && self.latest.1 == self.ticks.take(address, false, Some(own))
            && self.allowance > 1;
        if repeats {
            self.allowance -= 1;
        }
        repeats
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn add(
        &mut self,
        view: &View,
        log: &Log,
        fences: &Fences,
        (address, own): (usize, Option<&OwnTicks>),
        pc: usize,
        transfer: Transfer,
    ) {
        let tick = self.ticks.take(address, transfer.kind.writes(), own);
        self.latest = (address, tick, pc, transfer.old);
        let place = place_of(log, pc);
        let step = (address, tick, place, transfer.old);
        let is_new = std::mem::replace(&mut self.last[slot_of(address, place)], step) != step;
        let cost = if is_new { STEP_COST } else { 1 };
        self.allowance = self.allowance.saturating_sub(cost);
        let position = log.recorder.position();
        if is_new {
            let mut callers = [0; CALLERS];
            (callers.iter_mut().zip(log.stack.callers(CALLERS).0)).for_each(|(to, pc)| *to = pc);
            log.recorder.trail().push(Step {
                address,
                transfer,
                tick,
                position,
                written_at: self.written_at,
                place,
                published: fences.published(view, transfer.order),
                acquire_fences: fences.acquire_fences(),
                pc,
                callers,
            });
            if transfer.kind.writes() {
                self.written_at = position;
            }
        }
        if self.allowance == 0 {
            let has_all = self.loan.units() as u64 == (PARTS - 1) * self.part;
            match !has_all && self.loan.grow(self.part as usize) {
                true => self.allowance = self.part.saturating_mul(STEP_COST),
                false => log.recorder.trail().ended_at = Some(position),
            }
        }
    }
}
