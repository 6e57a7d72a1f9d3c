//! A thread's own [`Plane`]s, in which it records its reads of shared words.

use super::state::State;
use crate::epoch::ThreadId;
use crate::shadow::{Owner, Plane, Region, Shadow};

pub(super) struct OwnPlanes<'d> {
    shadow: Shadow<'d>,
    /// Which plane of each region is the thread's. It is 0 until the thread needs one.
    number: usize,
    pub(super) owner: Owner,
    /// Shows the number.
    state: State,
}

impl<'d> OwnPlanes<'d> {
    pub(super) fn new(shadow: Shadow<'d>, id: ThreadId, state: State) -> Self {
        Self {
            shadow,
            number: 0,
            owner: Owner::new(id),
            state,
        }
    }

    pub(super) fn move_to(&mut self, state: State) {
        self.state = state;
        state.plane.set(self.number);
    }

    /// The plane for the region of `address`, if the thread has one.
    #[inline(always)]
    pub(super) fn get(&self, address: usize) -> Option<&'d Plane> {
        self.of(self.shadow.existing_region(address)?)
    }

    #[inline(always)]
    pub(super) fn of<'r>(&self, region: &'r Region) -> Option<&'r Plane> {
        region.plane(self.number)
    }

    /// The plane for `region` and its number, unless all are taken.
    pub(super) fn provide<'r>(
        &mut self,
        region: &'r Region,
        first_tags: u16,
    ) -> Option<(&'r Plane, usize)> {
        if self.number == 0 {
            self.number = self.shadow.lend_planes()?;
            self.move_to(self.state);
        }
        Some((
            self.shadow.plane(region, self.number, first_tags),
            self.number,
        ))
    }
}

impl Drop for OwnPlanes<'_> {
    fn drop(&mut self) {
        if self.number != 0 {
            self.shadow.return_planes(self.number);
        }
    }
}
