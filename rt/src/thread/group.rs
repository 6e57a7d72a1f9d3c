//! The accesses that one place in the source makes to neighbouring fields, at once.

use racewatch_abi::entry::members;

use super::Thread;
use super::miss::kind;
use crate::cell::Cell;
use crate::part::checker::Checker;
use crate::part::ignored::Ignore;
use crate::part::log::Group;
use crate::shadow::{PAGE, Spot, WORD, bytes_of};
use crate::site::Site;

impl<'d> Thread<'d> {
    /// Checks and records a plain access of `SIZE` bytes for each of the [`members`] of a group. Each
    /// is aligned, to its size or to a word.
    #[inline(always)]
    pub fn miss_group<const WRITE: bool, const SIZE: usize>(
        &mut self,
        address: usize,
        mut bits: u64,
        pc: usize,
    ) {
        let site = Site::of_call(pc, kind::<WRITE>(), SIZE);
        while let Some(first) = members(address, bits, SIZE).next() {
            let skipped = bits.trailing_zeros();
            // Those that lie in the page of the first.
            let near = (PAGE - first % PAGE) / SIZE;
            let near = bits >> skipped & !u64::MAX.checked_shl(near as u32).unwrap_or(0);
            let spot = self.shadow.map().spot(first).filter(|_| near != 0);
            let left = spot.map_or(near | 1, |it| self.try_group::<WRITE, SIZE>(it, near, site));
            bits &= !((near | 1) << skipped);
            if left != 0 {
                self.access_each::<WRITE>(first, left, SIZE, pc);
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
        site: Site,
    ) -> u64 {
        let Spot { address, region } = spot;
        let is_shared = !WRITE && spot.is_shared();
        if !is_shared {
            region.place(address).prefetch::<WRITE>();
        }
        let Some(group) = self.log.group::<WRITE>(site) else {
            return bits;
        };
        let checker = &mut self.checker;
        if !is_shared {
            let mut page = region.lock(address);
            return each::<SIZE>(
                checker,
                group,
                address,
                bits,
                #[inline(always)]
                |checker, at, new| checker.try_member(&mut page, at, new.plain::<WRITE>()),
            );
        }
        let Some(plane) = checker.plane_in(region) else {
            return bits;
        };
        each::<SIZE>(
            checker,
            group,
            address,
            bits,
            #[inline(always)]
            |checker, at, new| checker.try_shared_member(plane, at, new.plain::<false>()),
        )
    }
}

/// Logs the members, until `record` declines a word. Returns the others.
#[inline(always)]
fn each<'d, const SIZE: usize>(
    checker: &mut Checker<'d>,
    mut group: Group,
    address: usize,
    mut bits: u64,
    mut record: impl FnMut(&mut Checker<'d>, usize, Cell) -> bool,
) -> u64 {
    while let Some(member) = members(address, bits, SIZE).next() {
        let Some(new) = group.member(member, SIZE, bytes_of(member, SIZE.min(WORD))) else {
            break;
        };
        if !(0..SIZE.div_ceil(WORD)).all(|word| record(checker, member + word * WORD, new)) {
            break;
        }
        bits &= bits - 1;
    }
    bits
}
