//! Plain accesses whose races are kept out. What such a race can do to the program is still a failure,
//! so in later schedules each of them is a step.

use racewatch_events::Race;
use racewatch_rt::Release;
use racewatch_sched::Operation;

use super::member::member;
use super::state::State;
use super::world::is_on;
use crate::runtime::context::{Thread, with_runtime, with_thread};
use crate::sys::kernel::PAGE;
use crate::sys::module;

/// The most such steps of a schedule. A long loop would otherwise seem to make no progress.
const STEPS: u32 = 10_000;

/// The same wherever the module is loaded. The thread must be inside the runtime.
fn site_of(pc: usize) -> Option<u32> {
    module::at(pc, |module| (pc - module.base) as u32)
}

/// If it is reported, the search ends, and no later schedule has them.
pub(super) fn note(state: &mut State, race: &Race) {
    let sides = [&race.current, &race.previous].into_iter();
    let sites = sides.filter_map(|side| site_of(*side.stack.frames.first()?));
    sites.for_each(|site| state.scheduler.run.note_race(site));
}

/// Lets `record` tell the detector of an access. While any site is a step, all of a member's accesses
/// that fail the hit test come here.
#[inline(always)]
pub fn check<const WRITE: bool>(address: usize, pc: usize, record: impl FnOnce(&mut Thread)) {
    let is_step = is_on() && step(address, WRITE, pc).is_some();
    with_thread(record);
    if is_step {
        begin_epoch();
    }
}

#[cold]
#[inline(never)]
fn step(address: usize, writes: bool, pc: usize) -> Option<()> {
    let member = member()?;
    if writes {
        super::writes::note(address);
    }
    let sites = &member.world().sites;
    // Modules start at pages, so most accesses need no look for theirs.
    sites.iter().find(|&&it| it as usize % PAGE == pc % PAGE)?;
    with_runtime(|_| site_of(pc))?.filter(|site| sites.contains(site))?;
    let has_room = member.with(|state, _| {
        state.racing_steps += u32::from(state.racing_steps <= STEPS);
        state.racing_steps <= STEPS
    });
    has_room?.then_some(())?;
    if writes {
        return member.step(Operation::Write(address), pc);
    }
    member.step(Operation::Read(address), pc)?;
    member.with(|state, _| state.scheduler.idled(member.index()))
}

/// So that the next access to the same bytes fails the hit test too.
#[cold]
#[inline(never)]
fn begin_epoch() {
    with_thread(|thread| thread.release(&mut Release::default()));
}
