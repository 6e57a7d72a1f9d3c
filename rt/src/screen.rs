//! Tells, before an access is recorded, whether its races may be kept out.
//!
//! One access stands for others: for those that hit its cell, and for those that it supersedes.
//! That is sound only if its race would be reported. So an access whose race may be kept out is
//! recorded *aside*, in an epoch that mirrors its thread's. Each [`Class`] has its own mirror, and
//! so an access stands only for others of its class.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use racewatch_events::Bearing;

use crate::zeroed::Zeroed;

/// Knows what is kept out. It is asked with no page of shadow memory locked.
pub trait Screen: Send + Sync {
    /// What a return address means. It is asked about once for each.
    fn bearing(&self, pc: usize) -> Bearing;

    /// Where the global starts that covers `address`.
    fn variable_at(&self, address: usize) -> Option<usize>;
}

/// What a [`Screen`] may keep out. What it may not costs nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screened {
    /// Races, by a rule or by the baseline.
    pub races: bool,
    /// Lock-order inversions, by a rule.
    pub inversions: bool,
    /// Lock-order inversions, by the baseline.
    pub known_inversions: bool,
}

/// Accesses that are recorded aside, and whose races with any third access have the same fate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class(pub(crate) u32);

impl Class {
    /// All their races are kept out. They are recorded only so that those can be counted.
    pub(crate) const HIDDEN: Self = Self(0);
    /// They are made by code on the built-in list.
    pub(crate) const LISTED: Self = Self(1);

    /// They are made by one line of the baseline.
    pub(crate) fn known(line: u16) -> Self {
        Self(2 + u32::from(line))
    }
}

const ENTRIES: usize = 1 << 20;
const PROBES: usize = 64;
/// Marks an answer as given. Below it are the flags, and below those the line.
const ANSWERED: u32 = 1 << 31;

/// The screen's answers, in a lock-free table that only grows.
struct Answers {
    pcs: Zeroed<[AtomicU64; ENTRIES]>,
    bearings: Zeroed<[AtomicU32; ENTRIES]>,
}

#[derive(Default)]
pub(crate) struct Screening {
    screen: OnceLock<(Box<dyn Screen>, Screened)>,
    answers: OnceLock<Answers>,
}

impl Screening {
    pub(crate) fn install(&self, screen: Box<dyn Screen>, screened: Screened) {
        self.screen.get_or_init(|| (screen, screened));
    }

    pub(crate) fn screened(&self) -> Screened {
        self.screen.get().map(|it| it.1).unwrap_or_default()
    }

    /// The global at `address`, if its name may decide whether a race is kept out.
    pub(crate) fn variable_at(&self, address: usize) -> Option<usize> {
        let (screen, _) = self.screen.get().filter(|it| it.1.races)?;
        screen.variable_at(address)
    }

    #[inline(always)]
    pub(crate) fn bearing(&self, pc: usize) -> Bearing {
        let at_home = self
            .answers
            .get()
            .and_then(|answers| answers.at_home(pc as u64));
        at_home.map_or_else(|| self.find_bearing(pc), decode)
    }

    #[inline(never)]
    fn find_bearing(&self, pc: usize) -> Bearing {
        let Some((screen, _)) = self.screen.get().filter(|_| pc != 0) else {
            return Bearing::default();
        };
        let answers = self.answers.get_or_init(|| Answers {
            pcs: Zeroed::new(),
            bearings: Zeroed::new(),
        });
        let Some(slot) = answers.slot(pc as u64) else {
            return screen.bearing(pc);
        };
        // Threads that ask at the same time get the same answer.
        if slot.load(Relaxed) == 0 {
            slot.store(encode(screen.bearing(pc)), Relaxed);
        }
        decode(slot.load(Relaxed))
    }
}

impl Answers {
    /// Neighbours in the code are neighbours in the table, and share its pages.
    #[inline(always)]
    fn home(pc: u64) -> usize {
        (pc >> 2) as usize % ENTRIES
    }

    /// The answer, if it is in the first place where it may be, as most are.
    #[inline(always)]
    fn at_home(&self, pc: u64) -> Option<u32> {
        let home = Self::home(pc);
        let bits = (self.pcs[home].load(Relaxed) == pc).then(|| self.bearings[home].load(Relaxed));
        bits.filter(|&bits| bits != 0)
    }

    fn slot(&self, pc: u64) -> Option<&AtomicU32> {
        let step = (pc.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44) as usize | 1;
        let mut indexes = (0..PROBES).map(|probe| (Self::home(pc) + probe * step) % ENTRIES);
        let is_own = |&index: &usize| match self.pcs[index].load(Relaxed) {
            0 => {
                let exchange = self.pcs[index].compare_exchange(0, pc, Relaxed, Relaxed);
                exchange.err().is_none_or(|found| found == pc)
            }
            found => found == pc,
        };
        Some(&self.bearings[indexes.find(is_own)?])
    }
}

fn encode(bearing: Bearing) -> u32 {
    let flags = [
        bearing.hides_races,
        bearing.hides_own_races,
        bearing.hides_races_of_libc,
        bearing.hides_inversions,
        bearing.is_libc,
        bearing.is_std,
        bearing.known_line.is_some(),
    ];
    let flags = (16..).zip(flags).map(|(at, flag)| u32::from(flag) << at);
    ANSWERED | flags.sum::<u32>() | u32::from(bearing.known_line.unwrap_or(0))
}

#[inline(always)]
fn decode(bits: u32) -> Bearing {
    let flag = |index: u32| bits >> (16 + index) & 1 != 0;
    Bearing {
        hides_races: flag(0),
        hides_own_races: flag(1),
        hides_races_of_libc: flag(2),
        hides_inversions: flag(3),
        is_libc: flag(4),
        is_std: flag(5),
        known_line: flag(6).then_some(bits as u16),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bearing_round_trips() {
        for bits in (0..128).map(|flags| ANSWERED | flags << 16 | (0xffff * (flags >> 6))) {
            assert_eq!(encode(decode(bits)), bits);
        }
    }
}
