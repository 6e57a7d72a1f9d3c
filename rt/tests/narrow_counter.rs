//! The laps of the epochs, brought near by a narrow counter.

mod support;

use racewatch_abi::atomic::Order;
use racewatch_rt::{Config, Detector, Release, Thread};
use support::TakeRaces;

const DATA: usize = 0x10_0000;
const LOCK: usize = 0x8_0000;
const BITS: u32 = 14;
/// Enough for several laps.
const MANY: usize = 5 << BITS;

fn narrow() -> Detector {
    Detector::new(Config {
        epoch_bits: BITS,
        ..Config::default()
    })
}

/// Runs `step` so many times, and begins the laps that are due.
fn go_on<'d>(
    detector: &Detector,
    thread: &mut Thread<'d>,
    times: usize,
    step: fn(&mut Thread<'d>, usize),
) {
    let mut laps = 0;
    for time in 0..times {
        step(thread, time);
        if detector.is_lap_due() {
            detector.begin_lap();
            thread.enter_lap();
            laps += 1;
        }
    }
    assert!(laps > 3);
}

fn release(thread: &mut Thread, _: usize) {
    thread.fence(Order::Release);
}

/// Two threads write two words, of which only the second races. `between` comes between them.
fn race_across(between: impl FnOnce(&Detector, &mut Thread)) {
    let detector = narrow();
    let mut main = detector.attach();
    let mut child = main.spawn(1);
    child.write(DATA, 8, 0x10);
    child.release_at(LOCK);
    child.write(DATA + 8, 8, 0x20);
    main.acquire_at(LOCK);
    between(&detector, &mut main);
    main.write(DATA, 16, 0x30);
    let [race] = main.take_races().try_into().unwrap();
    assert_eq!(
        (race.previous.thread, race.previous.stack.frames),
        (1, vec![0x20])
    );
}

#[test]
fn a_race_outlasts_laps_of_releases() {
    race_across(|detector, main| go_on(detector, main, MANY, release));
}

#[test]
fn a_race_outlasts_laps_of_threads() {
    let spawn = |main: &mut Thread, _| drop(main.spawn(1).finish());
    race_across(|detector, main| go_on(detector, main, MANY / 256, spawn));
}

#[test]
fn an_old_release_is_not_taken_for_the_new_epoch_of_its_number() {
    let detector = narrow();
    let mut main = detector.attach();
    let (mut child, mut old) = (main.spawn(1), Release::default());
    child.write(DATA, 8, 0x10);
    // No cell names the block of the release, so it goes to the main thread.
    (0..256).for_each(|time| release(&mut child, time));
    child.release(&mut old);
    child.finish();
    detector.begin_lap();
    main.enter_lap();
    (0..1 << (BITS - 1)).for_each(|time| release(&mut main, time));
    main.acquire(&old);
    main.write(DATA, 8, 0x20);
    assert!(main.take_races().is_empty());
}

#[test]
fn a_thread_that_slept_through_laps_keeps_its_number() {
    let detector = narrow();
    let mut main = detector.attach();
    let mut sleeper = main.spawn(1);
    go_on(&detector, &mut main, MANY, release);
    sleeper.enter_lap();
    sleeper.write(DATA, 8, 0x10);
    main.write(DATA, 8, 0x20);
    let [race] = main.take_races().try_into().unwrap();
    assert_eq!([race.previous.thread, race.current.thread], [1, 0]);
}

#[test]
#[should_panic(expected = "out of epochs: memory holds")]
fn a_run_ends_whose_memory_names_nearly_all_blocks() {
    let detector = narrow();
    go_on(&detector, &mut detector.attach(), MANY, |thread, time| {
        thread.write(DATA + 8 * time, 8, 0x10);
        release(thread, time);
    });
}
