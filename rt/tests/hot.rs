//! Hot records: locks in them against locks in their pages, and their reuse on real threads.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use racewatch_abi::atomic::Order;
use racewatch_events::{Hold, Report};
use racewatch_rt::{Config, Detector, Effect, LockTraits, Thread};

const BLOCK: usize = 0x10_0010;
const DATA: usize = 0x20_0000;
const LOCKS: usize = 3;
const THREADS: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Takes the lock, touches what it guards, and gives it up.
    Guarded(bool),
    Take(bool),
    Give(bool),
    Touch(bool),
    /// Of the lock's own first byte.
    Read,
    Assign,
    Create,
    Destroy,
    Reallocate,
}

fn step() -> impl Strategy<Value = Step> {
    let exclusive = || prop::bool::weighted(0.7);
    prop_oneof![
        60 => exclusive().prop_map(Step::Guarded),
        4 => exclusive().prop_map(Step::Take),
        4 => exclusive().prop_map(Step::Give),
        1 => exclusive().prop_map(Step::Touch),
        6 => Just(Step::Read),
        1 => Just(Step::Assign),
        1 => Just(Step::Create),
        1 => Just(Step::Destroy),
        1 => Just(Step::Reallocate),
    ]
}

fn perform(thread: &mut Thread, number: usize, traits: LockTraits, step: Step) {
    let lock = BLOCK + 40 * number;
    let hold = |exclusive| Hold { lock, exclusive };
    match step {
        Step::Guarded(it) => {
            for step in [Step::Take(it), Step::Touch(it), Step::Give(it)] {
                perform(thread, number, traits, step);
            }
        }
        Step::Take(it) => {
            thread.want_lock(hold(it), traits, 0x10);
            thread.take_lock(hold(it), traits, 1, 0x10);
        }
        Step::Give(it) => _ = thread.give_lock(hold(it), traits, false, 0x20),
        Step::Touch(true) => thread.write(DATA + 8 * number, 8, 0x30),
        Step::Touch(false) => thread.read(DATA + 8 * number, 8, 0x40),
        Step::Read => thread.read(lock, 1, 0x50),
        Step::Assign => thread.miss::<true>(lock, 8, 0x60),
        Step::Create => thread.create_lock(lock, traits, 0x70),
        Step::Destroy => thread.destroy_lock(lock, traits, 0x80),
        Step::Reallocate => {
            thread.free(BLOCK, 0x90);
            thread.allocate(BLOCK, 40 * LOCKS, 0xa0);
        }
    }
}

/// What each step finds, up to the first race: after that the records may differ.
fn findings(hot_after: u8, traits: LockTraits, steps: &[(usize, usize, Step)]) -> Vec<String> {
    let detector = Detector::new(Config {
        hot_after,
        ..Config::default()
    });
    let mut main = detector.attach();
    main.allocate(BLOCK, 40 * LOCKS, 0xa0);
    let mut threads = [(); THREADS].map(|()| main.spawn(1));
    let mut found = Vec::new();
    for (time, &(thread, lock, step)) in steps.iter().enumerate() {
        perform(&mut threads[thread], lock, traits, step);
        for report in threads[thread].take_reports() {
            if let Report::Race(race) = report {
                found.push(format!("{time}: a race, under {:?}", race.current.locks));
                return found;
            }
            found.push(format!("{time}: {report:?}"));
        }
    }
    found
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_hot_lock_finds_what_one_in_its_page_finds(
        steps in prop::collection::vec((0..THREADS, 0..LOCKS, step()), 0..120),
        hot_after in prop::sample::select(&[0, 2, 250][..]),
        [native, reentrant]: [bool; 2],
    ) {
        let traits = LockTraits { native, reentrant, ..LockTraits::default() };
        prop_assert_eq!(findings(hot_after, traits, &steps), findings(u8::MAX, traits, &steps));
    }
}

/// A spin lock's record is cooled all the time, and passes to its neighbours and back, while other
/// threads have passes for it and find it in the directory.
#[test]
fn an_atomic_keeps_its_edges_while_its_record_serves_others() {
    const FLAG: usize = 0x30_0000;
    let detector = Detector::new(Config {
        hot_after: 0,
        ..Config::default()
    });
    let (mut main, flag) = (detector.attach(), &AtomicBool::new(false));
    let run = |number: usize, mut thread: Thread| {
        let own = FLAG + 8 * (1 + number);
        for round in 0..5_000 {
            let take = || (flag.swap(true, SeqCst), Effect::Update(Order::Acquire));
            while thread.atomic(FLAG, 8, 0x10, take) {
                thread.atomic_load(FLAG, 8, 0x20, Order::Relaxed, || flag.load(SeqCst));
                std::thread::yield_now();
            }
            thread.write(DATA, 8, 0x30);
            let give = || (flag.store(false, SeqCst), Effect::Store(Order::Release));
            thread.atomic(FLAG, 8, 0x40, give);
            if round % 3 == number {
                thread.atomic_load(FLAG, 4, 0x50, Order::Relaxed, || ());
                thread.atomic(own, 8, 0x60, || ((), Effect::Store(Order::Relaxed)));
                thread.miss::<true>(own, 8, 0x70);
            }
        }
        assert_eq!(thread.take_reports().len(), 0);
    };
    std::thread::scope(|scope| {
        for number in 0..3 {
            let thread = main.spawn(1);
            scope.spawn(move || run(number, thread));
        }
    });
    main.write(FLAG, 8, 0x80);
    assert!(main.has_reports());
}
