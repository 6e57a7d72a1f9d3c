//! The accesses that one place in the source makes to neighbouring fields, at once.

use racewatch_abi::entry::members;

use super::Thread;
use super::miss::kind;
use crate::hint::rare;
use crate::part::ignored::Ignore;
use crate::shadow::{PAGE, Spot};
use crate::site::Site;

impl<'d> Thread<'d> {
    /// Checks and records a plain access of `SIZE` bytes for each of the [`members`] of a group. Each
    /// is aligned, to its size or to a word.
    #[inline(always)]
    pub fn miss_group<const WRITE: bool, const SIZE: usize>(
        &mut self,
        address: usize,
        bits: u64,
        pc: usize,
    ) {
        let length = (u64::BITS - (bits | 1).leading_zeros()) as usize * SIZE;
        if address % PAGE + length > PAGE {
            rare();
            return self.miss_across_pages::<WRITE, SIZE>(address, bits, pc);
        }
        let left = match self.shadow.map().spot(address) {
            Some(spot) => self.try_group::<WRITE, SIZE>(spot, bits, pc),
            None => bits,
        };
        if left != 0 {
            rare();
            self.access_each::<WRITE>(address, left, SIZE, pc);
        }
    }

    #[inline(never)]
    fn miss_across_pages<const WRITE: bool, const SIZE: usize>(
        &mut self,
        address: usize,
        mut bits: u64,
        pc: usize,
    ) {
        while let Some(first) = members(address, bits, SIZE).next() {
            let skipped = bits.trailing_zeros();
            // Those that lie in the page of the first.
            let near = (PAGE - first % PAGE) / SIZE;
            let near = bits >> skipped & !u64::MAX.checked_shl(near as u32).unwrap_or(0);
            bits &= !((near | 1) << skipped);
            match near {
                0 => self.access_each::<WRITE>(first, 1, SIZE, pc),
                _ => self.miss_group::<WRITE, SIZE>(first, near, pc),
            }
        }
    }

    #[inline(never)]
    fn access_each<const WRITE: bool>(&mut self, first: usize, bits: u64, size: usize, pc: usize) {
        for address in members(first, bits, size) {
            match WRITE {
                true => self.write(address, size, pc),
                false => self.read(address, size, pc),
            }
        }
        if !self.ignored.has(Ignore::Accesses) {
            self.log.open_short_way();
        }
    }

    /// Does members that lie in one page, for as long as they are sure not to race. Returns the others.
    #[inline(always)]
    fn try_group<const WRITE: bool, const SIZE: usize>(
        &mut self,
        spot: Spot<'d>,
        bits: u64,
        pc: usize,
    ) -> u64 {
        let Spot { address, region } = spot;
        let is_shared = !WRITE && spot.is_shared();
        if !is_shared {
            region.place(address).prefetch::<WRITE>();
        }
        let site = Site::of_call(pc, kind::<WRITE>(), SIZE);
        let Some(new) = self.log.group::<WRITE>(site, address, bits, SIZE) else {
            return bits;
        };
        let (group, checker) = ((address, bits), &mut self.checker);
        match is_shared {
            true => checker.read_shared_members::<SIZE>(region, group, new),
            false => checker.record_members::<WRITE, SIZE>(region.lock(address), group, new),
        }
    }
}
