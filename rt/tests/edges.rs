//! The edges that barriers make, and those that they must not.

use racewatch_rt::{Barrier, Config, Detector, Thread, arrive_in_phase};

fn threads<const N: usize>(detector: &Detector) -> [Thread<'_>; N] {
    [(); N].map(|()| detector.attach())
}

/// Whether a thread that is slow to leave the first round gets what a quick one did after that.
fn rounds_mix(mut barrier: Barrier) -> bool {
    let detector = Detector::new(Config::default());
    let [quick, slow] = &mut threads(&detector);
    let before = [quick.moment(), slow.moment()];
    let (first, late) = (barrier.arrive(quick), barrier.arrive(slow));
    barrier.leave(quick, first);
    let between = quick.moment();
    let second = barrier.arrive(quick);
    barrier.leave(slow, late);
    assert!(slow.is_after(before[0]) && quick.is_after(before[1]));
    let mixes = slow.is_after(between);

    let (before, late) = (slow.moment(), barrier.arrive(slow));
    barrier.leave(quick, second);
    barrier.leave(slow, late);
    assert!(slow.is_after(between) && quick.is_after(before));
    mixes
}

#[test]
fn a_barrier_keeps_its_rounds_apart_if_it_sees_all_of_them() {
    assert!(!rounds_mix(Barrier::new(2, false)));
    assert!(rounds_mix(Barrier::new(2, true)));
    assert!(rounds_mix(Barrier::default()));
}

#[test]
fn with_more_threads_than_a_round_takes_any_two_may_meet() {
    let (detector, mut barrier) = (Detector::new(Config::default()), Barrier::new(2, false));
    let mut threads = threads::<3>(&detector);
    let before = threads[2].moment();
    let [round, ..] = threads.each_mut().map(|thread| barrier.arrive(thread));
    barrier.leave(&mut threads[0], round);
    assert!(threads[0].is_after(before));
}

#[test]
fn only_the_last_arrival_of_a_phase_follows_the_others() {
    let detector = Detector::new(Config::default());
    let [first, second, last] = &mut threads(&detector);
    let before = [first.moment(), second.moment()];
    assert!(!arrive_in_phase(first, 0x1000, || false));
    assert!(!arrive_in_phase(second, 0x1000, || false));
    assert!(arrive_in_phase(last, 0x1000, || true));
    assert!(!second.is_after(before[0]));
    assert!(last.is_after(before[0]) && last.is_after(before[1]));
}
