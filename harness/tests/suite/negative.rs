//! Broken structures, which must be caught, shrunk and replayed.

use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};

use racewatch::{Consistency, FailureKind, Mode, Spec, lin};

use crate::{Quick, assert_shows, broken};

fn on_seeds<S, K, H, L>(
    seeds: u64,
    spec: fn() -> Spec<S, K, H, L>,
    kind: FailureKind,
    most: usize,
) {
    for seed in 0..seeds {
        let failure = spec().seed(seed).run().expect_err("it is broken");
        assert_eq!(failure.kind(), kind, "{failure}");
        assert!(failure.commands() <= most, "{failure}");
        for other_seed in 100..102 {
            // With one try, a schedule that did not replay would seldom be found again.
            let replay = spec().seed(other_seed).tries(1).replay(failure.token());
            let again = replay.run().expect_err("it replays");
            assert_eq!((again.kind(), again.case()), (kind, failure.case()));
        }
    }
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn the_map_on_twenty_seeds() {
    on_seeds(20, broken::map, FailureKind::Race, 4);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn the_counter_on_twenty_seeds() {
    on_seeds(20, broken::counter, FailureKind::WrongResults, 3);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn the_stack_on_twenty_seeds() {
    on_seeds(20, broken::stack::<false>, FailureKind::WrongResults, 4);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_lost_wake_up_on_two_seeds() {
    on_seeds(2, broken::flag::<false>, FailureKind::Deadlock, 2);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_race_is_marked_and_reported_though_no_result_is_checked() {
    let failure = broken::map().stress().seed(1).check_fails();
    assert_eq!(failure.to_string().matches("<== RACE, thread ").count(), 2);
    assert!(
        !failure.to_string().contains("racewatch::run::"),
        "{failure}"
    );
    let parts = [
        "under searched schedules",
        "data race between",
        "earlier",
        "broken/map.rs:",
    ];
    assert_shows(&failure, &parts);
    assert_shows(
        &failure,
        &["replay: RACEWATCH_CASE=c2:", " cargo racewatch test "],
    );
}

#[test]
fn a_lost_update_is_drawn() {
    let failure = broken::counter().seed(1).cases(10_000).check_fails();
    assert_eq!(failure.kind(), FailureKind::WrongResults);
    let mode = if cfg!(racewatch) {
        Mode::Search
    } else {
        Mode::RealThreads
    };
    let name = "-- --exact negative::a_lost_update_is_drawn";
    assert_shows(
        &failure,
        &[
            "  in parallel\n    branch 1",
            "| branch 2\n",
            &mode.to_string(),
            name,
        ],
    );
    // On real threads, how far it shrinks is up to the machine.
    if mode == Mode::Search {
        let branches = "    add(1) -> () | add(1) -> ()\n\n  suffix\n    get() -> 1\n";
        assert_shows(&failure, &[branches, "get() returns 2 on one thread"]);
    }
}

#[test]
fn stress_checks_no_results() {
    broken::counter().stress().quick().check();
}

fn flags() -> Spec<[AtomicBool; 2]> {
    lin(<[AtomicBool; 2]>::default)
        .op("set", 0..2usize, |flags, i| flags[i].store(true, Release))
        .op("get", 0..2usize, |flags, i| flags[i].load(Acquire))
        .prefix(0..=0)
        .seed(1)
        .build()
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn full_staleness_shows_stale_reads_and_then_store_buffering() {
    let stale = flags().full_staleness().check_fails();
    assert_eq!(
        (stale.kind(), stale.commands()),
        (FailureKind::WrongResults, 2)
    );
    // A stale read alone is sequentially consistent.
    let buffered = flags()
        .full_staleness()
        .consistency(Consistency::Sequential)
        .check_fails();
    assert_eq!(
        (buffered.kind(), buffered.commands()),
        (FailureKind::WrongResults, 4)
    );
}
