//! The accesses of a whole loop at once, and the memory of the pages that hit.

mod support;

use racewatch_abi::entry::Pattern;
use racewatch_events::AccessKind;
use racewatch_rt::{Config, Detector, Thread};
use support::TakeRaces;

/// Straddles two chunks, and starts and ends inside a page.
const START: usize = 0x11_0000 - 2000;
const END: usize = START + 4800;
const LOCK: usize = 0x8_0000;
const LOOP: usize = 0x10;
const DENSE: Pattern = Pattern {
    size: 4,
    run: 4,
    stride: 4,
};

fn read_all(thread: &mut Thread) {
    thread.sweep::<false>(START..END, DENSE, LOOP);
}

#[test]
fn a_sweep_races_on_the_bytes_of_its_pattern_alone() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let (mut reader, mut writer) = (main.spawn(1), main.spawn(1));
    let pattern = Pattern {
        size: 4,
        run: 20,
        stride: 48,
    };
    // Some pages hit already, so that the sweep goes on in the middle of a run.
    reader.read(START + 900, 1200, 0x30);
    reader.sweep::<false>(START..END - 28, pattern, LOOP);
    for address in (START - 8..END + 8).filter(|it| !(START + 900..START + 2100).contains(it)) {
        // A line for each byte, since a race that recurs is not described each time.
        writer.write(address, 1, 0x1000 + address % 0x1_0000);
        let earlier =
            |race: &racewatch_events::Race| (race.previous.stack.frames[0], race.previous.size);
        let found: Vec<_> = writer.take_races().iter().map(earlier).collect();
        let is_read = (START..END).contains(&address) && (address - START) % 48 < 20;
        assert_eq!(
            found,
            Vec::from_iter(is_read.then_some((LOOP, Some(4)))),
            "{address:#x}"
        );
    }
}

#[test]
fn a_repeated_sweep_is_recorded_again_after_a_release() {
    for again in [false, true] {
        let detector = Detector::new(Config::default());
        let mut main = detector.attach();
        let mut reader = main.spawn(1);
        (0..3).for_each(|_| read_all(&mut reader));
        reader.release_at(LOCK);
        if again {
            read_all(&mut reader);
        }
        main.acquire_at(LOCK);
        main.write(START + 2000, 8, 0x20);
        assert_eq!(main.take_races().len(), usize::from(again));
    }
}

#[test]
fn a_repeated_sweep_finds_a_free_in_between() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let inner = START + 2000..START + 4048;
    main.allocate(START, END - START, 0x20);
    main.sweep::<false>(inner.clone(), DENSE, LOOP);
    assert!(!main.has_reports());
    main.free(START, 0x30);
    main.sweep::<false>(inner, DENSE, LOOP);
    assert_eq!(main.take_races()[0].previous.kind, AccessKind::Free);
}

#[test]
fn a_repeated_sweep_is_recorded_in_memory_that_is_mapped_anew() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let mut reader = main.spawn(1);
    (0..2).for_each(|_| read_all(&mut reader));
    detector.forget(START..END);
    read_all(&mut reader);
    main.write(START + 2000, 8, 0x20);
    assert_eq!(main.take_races()[0].previous.stack.frames, [LOOP]);
}

#[test]
fn pages_that_hit_for_reads_are_still_written() {
    let detector = Detector::new(Config::default());
    let mut main = detector.attach();
    let mut child = main.spawn(1);
    (0..2).for_each(|_| read_all(&mut child));
    child.sweep::<true>(START..END, DENSE, 0x40);
    main.read(START + 2000, 8, 0x20);
    assert_eq!(main.take_races()[0].previous.stack.frames, [0x40]);
}
