//! The detector on real threads, and with many threads and epochs.

mod support;

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use racewatch_abi::atomic::Order;
use racewatch_rt::{Config, Detector, Effect, Thread};
use support::TakeRaces;

const DATA: usize = 0x10_0000;
const LOCK: usize = 0x8_0000;
const ROUNDS: usize = 20_000;
const SHARED_ROUNDS: usize = 4000;

/// Lets two threads make one access each at the same moment, round after round, each round to a
/// word of its own. Returns how many of the rounds were reported.
fn collide(threads: [Thread; 2], access: impl Fn(&mut Thread, usize, usize) + Sync) -> usize {
    collide_for(ROUNDS, threads, access)
}

fn collide_for<'d>(
    rounds: usize,
    threads: [Thread<'d>; 2],
    access: impl Fn(&mut Thread, usize, usize) + Sync,
) -> usize {
    let (arrivals, access) = (&AtomicUsize::new(0), &access);
    let run = move |side, mut thread: Thread<'d>| {
        let mut reported = Vec::new();
        for round in 0..rounds {
            // A stack for each round, since a race that recurs is not described each time.
            let depth = thread.enter(0x1000 + round);
            arrivals.fetch_add(1, Relaxed);
            // A thread that slept would come too late to collide.
            for spins in (0..).take_while(|_| arrivals.load(Relaxed) < 2 * (round + 1)) {
                match spins {
                    0..200 => std::hint::spin_loop(),
                    _ => std::thread::yield_now(),
                }
            }
            access(&mut thread, side, DATA + 8 * round);
            reported.push(!thread.take_races().is_empty());
            thread.leave(depth);
        }
        reported
    };
    let [first, second] = threads;
    std::thread::scope(|scope| {
        let first = scope.spawn(move || run(0, first));
        let second = run(1, second);
        let rounds = first.join().unwrap().into_iter().zip(second);
        rounds.filter(|(first, second)| first | second).count()
    })
}

fn read_or_write(thread: &mut Thread, side: usize, address: usize, size: usize) {
    match side {
        0 => thread.read(address, size, 0x10),
        _ => thread.write(address, size, 0x20),
    }
}

#[test]
fn simultaneous_accesses_are_all_reported() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let threads = [main.spawn(1), main.spawn(1)];
    let reported = collide(threads, |thread, side, word| {
        read_or_write(thread, side, word, 8)
    });
    assert_eq!(reported, ROUNDS);
}

#[test]
fn simultaneous_accesses_to_neighbouring_bytes_are_silent() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let threads = [main.spawn(1), main.spawn(1)];
    let halves = |thread: &mut Thread, side, word| read_or_write(thread, side, word + 4 * side, 4);
    assert_eq!(collide(threads, halves), 0);
}

/// Makes each word shared, and lets the reader read some bytes of it `before` the writer's time.
/// Then it reads `read` while the other writes `written`. Returns how many rounds were reported.
fn collide_shared(first_tags: u16, [before, read, written]: [Range<usize>; 3]) -> usize {
    let detector = Detector::new(Config {
        first_tags,
        ..Config::default()
    });
    let mut main = detector.attach();
    let [mut reader, mut first, mut second, mut writer] = [(); 4].map(|()| main.spawn(1));
    for (thread, bytes) in [
        (&mut first, 0..8),
        (&mut second, 0..8),
        (&mut reader, before),
    ] {
        for word in (0..SHARED_ROUNDS).map(|round| DATA + 8 * round) {
            thread.read(word + bytes.start, bytes.len(), 0x30);
        }
        thread.release_at(LOCK);
    }
    writer.acquire_at(LOCK);
    collide_for(SHARED_ROUNDS, [reader, writer], |thread, side, word| {
        let bytes = [&read, &written][side];
        read_or_write(thread, side, word + bytes.start, bytes.len());
    })
}

#[test]
fn a_write_meets_a_simultaneous_read_of_a_shared_word() {
    for first_tags in [0, 256] {
        // It is the reader's first, takes the place of its last, and displaces that.
        for (before, read) in [(0..0, 0..8), (0..8, 0..8), (0..8, 0..4), (0..4, 4..8)] {
            let reported = collide_shared(first_tags, [before, read.clone(), read]);
            assert_eq!(reported, SHARED_ROUNDS);
        }
    }
}

#[test]
fn a_write_beside_a_simultaneous_read_of_a_shared_word_is_silent() {
    for first_tags in [0, 256] {
        assert_eq!(collide_shared(first_tags, [0..8, 0..4, 4..8]), 0);
    }
}

/// In each round one side has used an atomic before, in an epoch that the other knows, and does so
/// again while that one writes it.
fn collide_with_hot(rounds: usize, operation: impl Fn(&mut Thread, usize) + Sync) -> usize {
    let detector = Detector::new(Config {
        hot_after: 0,
        ..Config::default()
    });
    let mut main = detector.attach();
    let [mut user, writer] = [(); 2].map(|()| main.spawn(1));
    let handover = |word: usize| word - DATA + LOCK;
    let prepare = |user: &mut Thread, word| {
        operation(user, word);
        user.release_at(handover(word));
    };
    prepare(&mut user, DATA);
    collide_for(rounds, [user, writer], |thread, side, word| {
        if side == 0 {
            operation(thread, word);
            prepare(thread, word + 8);
        } else {
            thread.acquire_at(handover(word));
            thread.write(word, 8, 0x20);
        }
    })
}

#[test]
fn a_write_meets_a_simultaneous_load_of_a_hot_atomic() {
    let load = |thread: &mut Thread, word| thread.atomic_load(word, 8, 0x10, Order::Acquire, || ());
    assert_eq!(collide_with_hot(ROUNDS, load), ROUNDS);
}

#[test]
fn a_write_meets_a_simultaneous_update_of_a_hot_atomic() {
    let effect = || ((), Effect::Update(Order::Relaxed));
    let update = |thread: &mut Thread, word| thread.atomic(word, 8, 0x10, effect);
    assert_eq!(collide_with_hot(ROUNDS / 4, update), ROUNDS / 4);
}

/// Makes each word a tally, and lets the first thread count there in an epoch that the second knows.
fn threads_at_tallies(detector: &Detector) -> [Thread<'_>; 2] {
    let mut main = detector.attach();
    let [mut first, mut counter, mut other] = [(); 3].map(|()| main.spawn(1));
    for word in (0..SHARED_ROUNDS).map(|round| DATA + 8 * round) {
        first.atomic(word, 8, 0x30, || ((), Effect::Update(Order::Relaxed)));
        assert!(
            counter
                .try_tally((word, 8), 0x30, || (), |_| None)
                .is_some()
        );
    }
    first.release_at(LOCK);
    counter.release_at(LOCK);
    other.acquire_at(LOCK);
    [counter, other]
}

fn count<T>(thread: &mut Thread, word: usize, operation: impl Fn() -> T) -> T {
    let effect = || (operation(), Effect::Update(Order::Relaxed));
    (thread.try_tally((word, 8), 0x10, &operation, |_| None))
        .unwrap_or_else(|| thread.atomic(word, 8, 0x10, effect))
}

fn never_hot() -> Detector {
    Detector::new(Config {
        hot_after: u8::MAX,
        ..Config::default()
    })
}

#[test]
fn a_plain_access_meets_a_simultaneous_change_of_a_tally() {
    for writes in [0, 1] {
        let detector = never_hot();
        let access = |thread: &mut Thread, side, word| match side {
            0 => count(thread, word, || ()),
            _ => read_or_write(thread, writes, word, 8),
        };
        let reported = collide_for(SHARED_ROUNDS, threads_at_tallies(&detector), access);
        assert_eq!(reported, SHARED_ROUNDS);
    }
}

/// A fence after the change acquires a simultaneous release exactly if the change has read it.
#[test]
fn a_change_of_a_tally_gathers_only_the_release_that_it_reads() {
    const MESSAGE: usize = 0x40_0000;
    let detector = never_hot();
    let values: Vec<_> = (0..SHARED_ROUNDS).map(|_| AtomicUsize::new(0)).collect();
    let came_first = AtomicUsize::new(0);
    let access = |thread: &mut Thread, side, word: usize| {
        let value = &values[(word - DATA) / 8];
        let add = || value.fetch_add(1, SeqCst);
        if side == 1 {
            thread.write(MESSAGE + word, 8, 0x20);
            thread.atomic(word, 8, 0x20, || (add(), Effect::Update(Order::Release)));
        } else {
            came_first.fetch_add(usize::from(count(thread, word, add) == 0), Relaxed);
            thread.fence(Order::Acquire);
            thread.read(MESSAGE + word, 8, 0x10);
        }
    };
    let reported = collide_for(SHARED_ROUNDS, threads_at_tallies(&detector), access);
    assert_eq!(reported, came_first.into_inner());
}

#[test]
fn a_write_is_met_while_its_cells_are_given_back() {
    const CHUNK: usize = 1 << 16;
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let [mut giver, writer] = [(); 2].map(|()| main.spawn(1));
    let rounds = 100;
    let chunk = |round| DATA + round * CHUNK;
    for round in 0..rounds {
        // Page by page, so that all of them are touched. The whole write then sets the fill.
        giver.write(chunk(round), CHUNK - 1, 0x10);
        giver.release_at(LOCK);
        giver.write(chunk(round), CHUNK, 0x10);
    }
    let access = |thread: &mut Thread, side, word| {
        let round = (word - DATA) / 8;
        if side == 0 {
            return detector.give_back(chunk(round)..chunk(round + 1));
        }
        // The rounds come at ever later points of the other side's work.
        (0..round * round).for_each(|_| std::hint::spin_loop());
        thread.write(chunk(round), CHUNK, 0x20);
    };
    assert_eq!(collide_for(rounds, [giver, writer], access), rounds);
}

#[test]
fn a_load_without_a_lock_acquires_from_the_store_that_it_reads() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let (mut writer, flag) = (main.spawn(1), &AtomicUsize::new(0));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for round in 1..=ROUNDS {
                writer.write(DATA + 8 * round, 8, 0x10);
                let store = || (flag.store(round, SeqCst), Effect::Store(Order::Release));
                writer.atomic(LOCK, 8, 0x20, store);
            }
        });
        let mut round = 0;
        while round < ROUNDS {
            round = main.atomic_load(LOCK, 8, 0x30, Order::Acquire, || flag.load(SeqCst));
            main.read(DATA + 8 * round, 8, 0x40);
        }
        assert!(!main.has_reports());
    });
}

#[test]
fn a_stray_user_of_a_hot_atomic_outlasts_many_others() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    for number in 1..=2000 {
        let mut user = main.spawn(1);
        user.atomic(DATA, 8, 0x10, || ((), Effect::Update(Order::Relaxed)));
        let past = user.finish();
        if number != 123 {
            main.acquire(&past);
        }
    }
    main.write(DATA, 8, 0x20);
    let [race] = main.take_races().try_into().unwrap();
    assert_eq!(race.previous.thread, 123);
}

#[test]
fn a_stray_poller_of_a_hot_atomic_outlasts_many_others() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    for number in 1..=200 {
        let mut poller = main.spawn(1);
        for _ in 0..20 {
            poller.release_at(LOCK);
            poller.atomic_load(DATA, 8, 0x10, Order::Relaxed, || ());
        }
        // It knows all but the last load.
        main.acquire_at(LOCK);
        let past = poller.finish();
        if number != 123 {
            main.acquire(&past);
        }
    }
    main.write(DATA, 8, 0x20);
    let [race] = main.take_races().try_into().unwrap();
    assert_eq!(race.previous.thread, 123);
}

#[test]
fn one_stray_reader_among_five_thousand_live_ones_is_found() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let mut readers: Vec<_> = (0..5000).map(|_| main.spawn(1)).collect();
    for (reader, number) in readers.iter_mut().zip(1..) {
        reader.read(DATA, 8, 0x10);
        if number != 1234 {
            reader.release_at(LOCK);
        }
    }
    main.acquire_at(LOCK);
    main.write(DATA, 8, 0x20);
    let races = main.take_races();
    let earlier: Vec<_> = races.iter().map(|race| race.previous.thread).collect();
    assert_eq!(earlier, [1234]);
}

#[test]
fn a_race_outlasts_many_threads_that_are_never_joined() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    main.spawn(1).write(DATA, 8, 0x10);
    for _ in 0..100_000 {
        let mut child = main.spawn(1);
        child.write(DATA + 8, 8, 0x20);
        child.atomic(LOCK, 8, 0x30, || ((), Effect::Update(Order::Release)));
        assert!(!child.has_reports());
        child.finish();
        main.atomic(LOCK, 8, 0x40, || ((), Effect::Load(Order::Acquire)));
    }
    main.write(DATA, 16, 0x50);
    let [race] = main.take_races().try_into().unwrap();
    assert_eq!((race.previous.thread, race.address), (1, DATA));
}

/// Takes about a minute with `--release`.
#[test]
#[ignore = "slow"]
fn a_race_outlasts_a_billion_releases() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let mut child = main.spawn(1);
    child.write(DATA + 8, 8, 0x10);
    child.release_at(LOCK);
    child.write(DATA, 8, 0x20);
    main.acquire_at(LOCK);
    (0..1_000_000_000).for_each(|_| child.fence(Order::Release));
    main.write(DATA, 16, 0x30);
    let [race] = main.take_races().try_into().unwrap();
    assert_eq!(race.previous.stack.frames, [0x20]);
}
