//! The `depend` clauses of sibling tasks (OpenMP 5.2, 15.9.5).
//!
//! The tasks that name an address form groups, each of which follows the one before.

use std::collections::BTreeMap;

use super::team::Meeting;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dependence {
    In,
    /// `out` and `inout`. On the address 0, which is `omp_all_memory`, it is one on all.
    Out,
    /// `mutexinoutset`
    Exclusive,
    /// `inoutset`
    Set,
}

struct Groups {
    kind: Dependence,
    latest: Meeting,
    before: Option<Meeting>,
}

#[derive(Default)]
pub struct Dependences {
    addresses: BTreeMap<usize, Groups>,
    /// The last task that has named all memory.
    all: Option<Meeting>,
}

impl Dependences {
    /// Adds what a new task follows to `waits`, and returns what its end precedes.
    pub fn add(&mut self, address: usize, kind: Dependence, waits: &mut Vec<Meeting>) -> Meeting {
        if (address, kind) == (0, Dependence::Out) {
            let groups = std::mem::take(&mut self.addresses).into_values();
            waits.extend(groups.map(|it| it.latest).chain(self.all.take()));
            return self.all.insert(Meeting::default()).clone();
        }
        let groups = self.addresses.entry(address).or_insert_with(|| Groups {
            kind: Dependence::Out,
            latest: self.all.clone().unwrap_or_default(),
            before: None,
        });
        if kind != groups.kind || kind == Dependence::Out {
            (groups.kind, groups.before) = (kind, Some(std::mem::take(&mut groups.latest)));
        }
        waits.extend(groups.before.clone());
        // Such tasks exclude each other, as by a lock.
        waits.extend((kind == Dependence::Exclusive).then(|| groups.latest.clone()));
        groups.latest.clone()
    }
}
