//! The accesses that one place in the source makes to neighbouring fields, at once.

use racewatch_abi::entry::{GROUP_MEMBERS, members};

use super::Thread;
use super::miss::kind;
use crate::cell::Cell;
use crate::part::checker::Checker;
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
        while let Some(first) = members(address, bits, SIZE).next() {
            if let Some(spot) = self.shadow.map().spot(first) {
                let (skipped, site) = (
                    bits.trailing_zeros(),
                    Site::of_call(pc, kind::<WRITE>(), SIZE),
                );
                bits = self.try_group::<WRITE, SIZE>(spot, bits >> skipped, site) << skipped;
            }
            if let Some(member) = members(address, bits, SIZE).next() {
                self.access_member::<WRITE>(member, SIZE, pc);
                bits &= bits - 1;
            }
        }
    }

    #[inline(never)]
    fn access_member<const WRITE: bool>(&mut self, address: usize, size: usize, pc: usize) {
        match WRITE {
            true => self.write(address, size, pc),
            false => self.read(address, size, pc),
        }
    }

    /// Does the members for as long as they lie in the page of the first, and are sure not to race.
    /// Returns the others.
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
        let Some(group) = self.log.group::<WRITE>(site, GROUP_MEMBERS) else {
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

/// Logs the members in the page of `address`, until `record` declines a word. Returns the others.
#[inline(always)]
fn each<'d, const SIZE: usize>(
    checker: &mut Checker<'d>,
    mut group: Group,
    address: usize,
    mut bits: u64,
    mut record: impl FnMut(&mut Checker<'d>, usize, Cell) -> bool,
) -> u64 {
    let last = (address | (PAGE - 1)) - (SIZE - 1);
    while let Some(member) = members(address, bits, SIZE).next().filter(|&it| it <= last) {
        let bytes = bytes_of(member, SIZE.min(WORD));
        // SAFETY: the group was made for as many members as there are bits.
        let new = unsafe { group.member(member, SIZE, bytes) };
        if !(0..SIZE.div_ceil(WORD)).all(|word| record(checker, member + word * WORD, new)) {
            break;
        }
        bits &= bits - 1;
    }
    bits
}
