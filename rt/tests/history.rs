//! What a report knows of the earlier access.

mod support;

use racewatch_events::{AccessKind, Memory, Race};
use racewatch_rt::{Config, Detector, Thread};
use support::TakeRaces;

const DATA: usize = 0x10_0000;
const ELSEWHERE: usize = 0x20_0000;

fn small_detector() -> Detector {
    Detector::new(Config {
        history_events: 1024,
        finished_history_bytes: 1 << 16,
        ..Config::default()
    })
}

/// Writes enough fresh words, from `first` on, to wrap the ring of a `small_detector`.
fn wrap_history(thread: &mut Thread, first: usize) {
    (0..3000).for_each(|word| thread.write(first + 8 * word, 8, 0x999));
}

fn race_of_write(thread: &mut Thread, address: usize, size: usize) -> Race {
    thread.write(address, size, 0x777);
    let [race] = thread.take_races().try_into().expect("one race");
    race
}

#[test]
fn adjacent_fields_keep_their_own_lines_for_ever() {
    for wrap in [false, true] {
        let detector = small_detector();
        let mut main = detector.attach();
        let mut child = main.spawn(0x1);
        let fields = [(0, 4, 0x110), (4, 2, 0x120), (6, 1, 0x130), (7, 1, 0x140)];
        for (offset, size, pc) in fields {
            child.write(DATA + offset, size, pc);
        }
        if wrap {
            wrap_history(&mut child, ELSEWHERE);
        }
        for (offset, size, pc) in fields {
            let previous = race_of_write(&mut main, DATA + offset, size).previous;
            assert_eq!(previous.stack.frames, [pc]);
            assert_eq!(previous.size, Some(size));
            assert_eq!((previous.stack.cut, previous.neighbour), (wrap, false));
        }
    }
}

#[test]
fn a_word_of_too_many_lines_is_told_apart_by_the_history_or_marked() {
    for wrap in [false, true] {
        let detector = small_detector();
        let mut main = detector.attach();
        let mut child = main.spawn(0x1);
        // Uses up the blends of the site 0x120.
        for other in 0..300 {
            child.write(DATA + 8 * other, 1, 0x5000 + 8 * other);
            child.write(DATA + 8 * other + 1, 1, 0x120);
        }
        if wrap {
            wrap_history(&mut child, ELSEWHERE);
        }
        let previous = race_of_write(&mut main, DATA + 8 * 299, 1).previous;
        let pc = if wrap { 0x120 } else { 0x5000 + 8 * 299 };
        assert_eq!(
            (previous.stack.frames, previous.neighbour),
            (vec![pc], wrap)
        );
    }
}

#[test]
fn a_helper_shows_the_caller_that_made_the_access() {
    let detector = small_detector();
    let mut main = detector.attach();
    let mut child = main.spawn(0x1);
    child.enter(0xa0);
    let calls = [(DATA, 0xb1), (DATA + 4, 0xb2), (DATA + 64, 0xb3)];
    for (address, caller) in calls {
        let depth = child.enter(caller);
        child.write(address, 4, 0xc0);
        child.leave(depth);
    }
    for (address, caller) in calls {
        let stack = race_of_write(&mut main, address, 4).previous.stack;
        assert_eq!((stack.frames, stack.cut), (vec![0xc0, caller, 0xa0], false));
    }
}

#[test]
fn frames_entered_long_ago_outlive_the_ring() {
    let detector = small_detector();
    let mut main = detector.attach();
    let mut child = main.spawn(0x1);
    child.enter(0xa0);
    child.enter(0xb0);
    wrap_history(&mut child, ELSEWHERE);
    child.write(DATA, 8, 0xc0);
    let stack = race_of_write(&mut main, DATA, 8).previous.stack;
    assert_eq!((stack.frames, stack.cut), (vec![0xc0, 0xb0, 0xa0], false));
}

#[test]
fn a_deep_stack_is_marked_as_cut() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let mut child = main.spawn(0x1);
    for level in 1..=100_000 {
        child.enter(level);
    }
    child.write(DATA, 8, 0xc0);
    let stack = race_of_write(&mut main, DATA, 8).previous.stack;
    assert_eq!(stack.frames[..3], [0xc0, 100_000, 99_999]);
    assert!(stack.cut);
}

#[test]
fn a_long_dead_thread_keeps_its_name_and_line() {
    let detector = small_detector();
    let mut main = detector.attach();
    let mut ghost = main.spawn(0x50);
    ghost.set_name("ghost");
    ghost.write(DATA, 8, 0xc0);
    ghost.finish();
    for _ in 0..1000 {
        let past = main.spawn(0x60).finish();
        main.acquire(&past);
    }
    let race = race_of_write(&mut main, DATA, 8);
    assert_eq!(race.previous.stack.frames, [0xc0]);
    assert!(race.previous.stack.cut);
    let ghost = &race.threads[1];
    assert_eq!((ghost.number, ghost.name.as_deref()), (1, Some("ghost")));
    assert_eq!(ghost.spawned.as_ref().unwrap().1.frames, [0x50]);
}

#[test]
fn the_middle_of_a_huge_block_leads_back_to_its_allocation() {
    let (start, size) = (0x1_0000_0010, 1 << 30);
    let detector = small_detector();
    let mut main = detector.attach();
    let mut child = main.spawn(0x1);
    child.enter(0xa0);
    child.allocate(start, size, 0xb0);
    let race = race_of_write(&mut main, start + size / 2, 8);
    assert_eq!(race.previous.kind, AccessKind::Allocate);
    assert_eq!(race.previous.size, Some(size));
    let Memory::Heap {
        start: found,
        stack,
        ..
    } = race.memory
    else {
        panic!("not a heap block: {race:?}");
    };
    assert_eq!((found, stack.frames), (start, vec![0xb0, 0xa0]));
}

#[test]
fn a_double_free_shows_the_first_free() {
    let detector = small_detector();
    let mut main = detector.attach();
    main.allocate(DATA, 24, 0xa0);
    for caller in [0xb1, 0xb2] {
        let depth = main.enter(caller);
        main.free(DATA, 0xc0);
        main.leave(depth);
    }
    let [race] = main.take_races().try_into().unwrap();
    assert_eq!(race.previous.stack.frames, [0xc0, 0xb1]);
    assert_eq!(race.current.stack.frames, [0xc0, 0xb2]);
}
