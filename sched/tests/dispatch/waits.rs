//! Who is woken, and when, where only the schedule's threads matter.

use std::collections::BTreeSet;

use racewatch_sched::{Barriers, Clock, LONGEST_WAIT, Woken};

use super::*;

/// What `test` gives under each schedule of a process.
fn outcomes<T: Ord>(threads: usize, rare: bool, test: impl Fn(&mut World) -> T) -> Vec<T> {
    let (mut search, mut all) = (Search::exhaustive(), BTreeSet::new());
    while let Some(mut token) = search.next_token() {
        (token.rules.rare_choices, token.rules.is_exhaustive) = (rare, false);
        let mut world = World::of(&token, Extent::Process, threads);
        all.insert(test(&mut world));
        search.learn(&world.scheduler.run.finish());
    }
    all.into_iter().collect()
}

#[test]
fn threads_that_all_wait_are_deadlocked_at_once() {
    let mut world = World::new(Extent::Process, 2);
    assert_eq!(world.wait(0, lock(None)), turn(1));
    assert_eq!(world.wait(1, lock(None)), DEADLOCK);
    assert_eq!(world.times(), [0, 0]);
}

#[test]
fn threads_that_wake_each_other_come_to_an_end() {
    let mut world = World::new(Extent::Process, 2);
    assert_eq!(world.wait(0, lock(None)), turn(1));
    assert_eq!(world.scheduler.wake(LOCK, u32::MAX, 1), 1);
    assert_eq!(world.end(1), turn(0));
    assert_eq!(world.scheduler.resume(0), Woken::Normally);
    assert!(!world.scheduler.rouse(0) && !world.scheduler.rouse(1));
    assert_eq!(world.end(0), Next::End(None));
}

#[test]
fn a_wake_up_needs_the_object_and_a_bit_of_the_mask() {
    let mut world = World::new(Extent::Process, 2);
    let mut wait = lock(None);
    wait.mask = 0b01;
    world.wait(0, wait);
    assert_eq!(world.scheduler.wake(LOCK + 4, u32::MAX, 1), 0);
    assert_eq!(world.scheduler.wake(LOCK, 0b10, 1), 0);
    assert_eq!(world.scheduler.wake(LOCK, 0b11, 1), 1);
}

#[test]
fn a_wake_up_goes_to_the_longest_waiting_or_to_any_other() {
    let left_waiting = |world: &mut World| {
        world.scheduler.wait(2, lock(None));
        world.step(0);
        world.scheduler.wait(1, lock(None));
        assert_eq!(world.scheduler.wake(LOCK, u32::MAX, 1), 1);
        let waits = world.scheduler.waits();
        waits.map(|(thread, _)| thread).collect::<Vec<_>>()
    };
    assert_eq!(left_waiting(&mut World::new(Extent::Process, 3)), [1]);
    assert_eq!(outcomes(3, true, left_waiting), [[1], [2]]);
}

#[test]
fn time_jumps_to_the_earliest_deadline() {
    let mut world = World::new(Extent::Process, 2);
    world.wait(0, lock(Some(5 * SECOND)));
    assert_eq!(world.wait(1, Wait::sleep(Some(9 * SECOND))), turn(0));
    assert_eq!(world.scheduler.resume(0), Woken::Late);
    assert_eq!(world.times(), [0, 5000]);
    assert_eq!(world.end(0), turn(1));
    assert_eq!(world.times(), [0, 9000]);
}

#[test]
fn time_runs_out_while_others_can_run_only_as_a_rare_choice() {
    let is_early = |world: &mut World| {
        if world.wait(0, lock(Some(SECOND))) == turn(1) {
            world.end(1);
        }
        assert_eq!(world.times(), [0, 1000]);
        world.scheduler.resume(0) == Woken::Early
    };
    assert_eq!(outcomes(2, true, is_early), [false, true]);
    assert_eq!(outcomes(2, false, is_early), [false]);
}

#[test]
fn a_watchdog_never_runs_out_while_another_can_run_and_short_timeouts_do_not_add_up_to_one() {
    let early_ones = |seconds: u64| {
        outcomes(2, true, |world| {
            let runs_out = |_: &u32| {
                let deadline = world.scheduler.time.after(seconds * SECOND);
                world.wait(0, lock(deadline)) == turn(0)
            };
            (0..9).take_while(runs_out).count()
        })
    };
    assert_eq!(early_ones(11), [0]);
    assert_eq!(early_ones(10), [0, 1]);
    assert_eq!(early_ones(3), [0, 1, 2, 3]);
}

#[test]
fn a_deadline_may_be_on_either_clock() {
    let time = Time::starting_at(MONOTONIC, REALTIME);
    assert_eq!(time.at(MONOTONIC + 7), Some(7));
    assert_eq!(time.at(REALTIME + 7), Some(7));
    assert_eq!(time.at(0), Some(0));
    assert_eq!(time.at(u64::MAX), None);
    assert_eq!(time.after(7), Some(7));
    assert_eq!(time.after(LONGEST_WAIT), None);
}

#[test]
fn a_loop_that_watches_the_clock_yields_and_gets_on() {
    let scheduler = &mut World::new(Extent::Process, 1).scheduler;
    let mut read = || scheduler.read_clock(0, Clock::Realtime);
    let readings: Vec<_> = (0..2560).map(|_| read()).collect();
    assert!(readings.is_sorted_by(|one, next| one.time < next.time));
    assert!(readings[0].time < REALTIME + MILLISECOND);
    assert!(readings[2559].time > REALTIME + SECOND);
    assert_eq!(readings.iter().filter(|it| it.yields).count(), 40);

    // After a wait, readings are quick again.
    scheduler.resume(0);
    let now = MONOTONIC + scheduler.time.now();
    assert_eq!(scheduler.read_clock(0, Clock::Monotonic).time, now + 1000);
}

#[test]
fn the_last_to_arrive_at_a_barrier_ends_its_round() {
    let mut barriers = Barriers::default();
    let arrivals = [(); 4].map(|()| (barriers.arrive(LOCK, 3), barriers.round(LOCK)));
    assert_eq!(
        arrivals,
        [(Some(0), 0), (Some(0), 0), (None, 1), (Some(1), 1)]
    );
}
