//! The search for lock-order cycles, against trying every sequence of dependencies.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use racewatch_events::{Hold, Report};
use racewatch_rt::{Config, Detector, LockTraits, Thread};

/// Takes the locks, outermost first, and gives them up. Returns the cycles that this closes.
fn nest(thread: &mut Thread, holds: &[Hold]) -> Vec<Vec<(Hold, Hold)>> {
    let traits = LockTraits::default();
    for &hold in holds {
        thread.want_lock(hold, traits, 1);
        thread.take_lock(hold, traits, 1, 2);
    }
    for &hold in holds {
        thread.give_lock(hold, traits, false, 3);
    }
    let cycle = |report| match report {
        Report::LockCycle(cycle) => cycle.steps.iter().map(|s| (s.held, s.wanted)).collect(),
        other => panic!("not a cycle: {other:?}"),
    };
    thread.take_reports().into_iter().map(cycle).collect()
}

fn excludes(a: &Hold, b: &Hold) -> bool {
    a.lock == b.lock && (a.exclusive || b.exclusive)
}

/// Whether `path` can be continued to a deadlock. A dependency asks for its last lock.
fn deadlocks<'a>(path: &mut Vec<&'a [Hold]>, all: &[&'a [Hold]]) -> bool {
    let held = |dependency: &'a [Hold]| &dependency[..dependency.len() - 1];
    let waits_for = |waiter: &[Hold], other| {
        let wanted = waiter[waiter.len() - 1];
        held(other).iter().any(|hold| excludes(hold, &wanted))
    };
    let last = path[path.len() - 1];
    if path.len() > 1 && waits_for(last, path[0]) {
        return true;
    }
    all.iter().any(|&next| {
        let is_gate = |hold| {
            path.iter()
                .flat_map(|&step| held(step))
                .any(|h| excludes(h, hold))
        };
        if path.contains(&next) || !waits_for(last, next) || held(next).iter().any(is_gate) {
            return false;
        }
        path.push(next);
        let found = deadlocks(path, all);
        path.pop();
        found
    })
}

fn nesting() -> impl Strategy<Value = Vec<Hold>> {
    let locks = prop::sample::subsequence((1..8_usize).collect::<Vec<_>>(), 2..=3).prop_shuffle();
    (locks, prop::array::uniform3(prop::bool::weighted(0.8))).prop_map(|(locks, modes)| {
        let hold = |(number, exclusive)| Hold {
            lock: 64 * number,
            exclusive,
        };
        locks.into_iter().zip(modes).map(hold).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reports_when_a_deadlock_first_becomes_possible(nests in prop::collection::vec(nesting(), 12)) {
        let detector = Detector::new(Config::default());
        let mut thread = detector.attach();
        let mut all = Vec::new();
        for holds in &nests {
            all.extend((2..=holds.len()).map(|length| &holds[..length]));
            let cycles = nest(&mut thread, holds);
            let possible = all.iter().any(|&first| deadlocks(&mut vec![first], &all));
            prop_assert_eq!(!cycles.is_empty(), possible);
            for cycle in &cycles {
                for (step, next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
                    prop_assert!(excludes(&step.1, &next.0));
                }
            }
            if possible {
                break;
            }
        }
    }
}

#[test]
fn a_cycle_through_one_of_thousands_of_held_locks_is_found() {
    let hold = |number: usize| Hold {
        lock: 64 * number,
        exclusive: true,
    };
    let detector = Detector::new(Config::default());
    let mut thread = detector.attach();
    let many: Vec<_> = (1..=2000).map(hold).collect();
    assert!(nest(&mut thread, &many).is_empty());
    assert!(nest(&mut thread, &[hold(1), hold(1500), hold(700)]).is_empty());
    let cycles = nest(&mut thread, &[hold(1500), hold(700)]);
    assert_eq!(cycles, [[(hold(700), hold(1500)), (hold(1500), hold(700))]]);
}
