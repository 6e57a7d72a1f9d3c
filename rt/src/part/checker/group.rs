//! The shortcuts for the members of a group that lie in one page. Each goes on for as long as they
//! are sure not to race, and returns the bits of the others.

use racewatch_abi::entry::members;

use super::Checker;
use crate::cell::Cell;
use crate::shadow::{PAGE, Page, Plane, ReadCell, Region, WORD, bytes_of};

/// An address, and a bit for each member from there on.
type Group = (usize, u64);

impl Checker<'_> {
    /// `new` is the access to a whole word.
    #[inline(always)]
    pub(crate) fn record_members<const WRITE: bool, const SIZE: usize>(
        &mut self,
        page: Page,
        (address, mut bits): Group,
        new: Cell,
    ) -> u64 {
        if SIZE >= WORD {
            let mut known = ReadCell::EMPTY.last_if(true);
            // The members before the first word with a spill.
            let spilled = if WRITE {
                page.spilled() >> (address % PAGE / WORD)
            } else {
                0
            };
            let simple = match spilled {
                0 => bits,
                _ => bits & !(u64::MAX << (spilled.trailing_zeros() as usize * WORD / SIZE)),
            };
            let record = |at, new| self.try_whole::<WRITE>(page.word_at(at), &mut known, new);
            bits = bits & !simple | each::<SIZE>((address, simple), new, record);
            if bits == 0 {
                return 0;
            }
        }
        self.record_ordinary_members::<WRITE, SIZE>(page, (address, bits), new)
    }

    #[inline(never)]
    fn record_ordinary_members<const WRITE: bool, const SIZE: usize>(
        &mut self,
        mut page: Page,
        group: Group,
        new: Cell,
    ) -> u64 {
        each::<SIZE>(
            group,
            new,
            #[inline(always)]
            |at, new| self.try_member(&mut page, at, new.plain::<WRITE>()),
        )
    }

    /// [`record_members`](Self::record_members) for reads of words that are shared.
    #[inline(always)]
    pub(crate) fn read_shared_members<const SIZE: usize>(
        &mut self,
        region: &Region,
        (address, mut bits): Group,
        new: Cell,
    ) -> u64 {
        let Some(plane) = self.plane_in(region) else {
            return bits;
        };
        let renewal = (SIZE >= WORD).then(|| plane.renewal(address, self.planes.owner, new));
        if let Some(renewal) = renewal.flatten() {
            bits = each::<SIZE>((address, bits), new, |at, _| renewal.apply(at));
            if bits == 0 {
                return 0;
            }
        }
        self.read_members_in::<SIZE>(plane, (address, bits), new)
    }

    #[inline(never)]
    fn read_members_in<const SIZE: usize>(
        &mut self,
        plane: &Plane,
        group: Group,
        new: Cell,
    ) -> u64 {
        each::<SIZE>(
            group,
            new,
            #[inline(always)]
            |at, new| self.try_shared_member(plane, at, new.plain::<false>()),
        )
    }
}

/// Gives `record` the access to each word of each member, until it declines one.
#[inline(always)]
fn each<const SIZE: usize>(
    (address, mut bits): Group,
    new: Cell,
    mut record: impl FnMut(usize, Cell) -> bool,
) -> u64 {
    while let Some(member) = members(address, bits, SIZE).next() {
        let new = new.with_bytes(bytes_of(member, SIZE.min(WORD)));
        if !(0..SIZE.div_ceil(WORD)).all(|word| record(member + word * WORD, new)) {
            break;
        }
        bits &= bits - 1;
    }
    bits
}
