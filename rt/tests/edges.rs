//! The edges that barriers and descriptors make, and those that they must not.

use racewatch_rt::Descriptor::{self, File, Nameless, Silent, Socket};
use racewatch_rt::{Barrier, Channels, Config, Detector, Thread, arrive_in_phase};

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

const ENDS: [Descriptor; 2] = [Socket((1, 1)), Socket((1, 2))];
const EVENTS: [Descriptor; 2] = [Nameless(3), Nameless(4)];
/// It may be a copy of either eventfd.
const COPY: Descriptor = Nameless(5);

/// Whether what one thread does before `send` happens before what another does after `receive`.
fn orders(
    send: impl FnOnce(&mut Channels, &mut Thread),
    receive: impl FnOnce(&mut Channels, &mut Thread),
) -> bool {
    let (detector, mut channels) = (Detector::new(Config::default()), Channels::new());
    channels.add_pair((1, 1), (1, 2));
    channels.add_event(3);
    channels.add_event(4);
    let [sender, receiver] = &mut threads(&detector);
    let before = sender.moment();
    send(&mut channels, sender);
    receive(&mut channels, receiver);
    receiver.is_after(before)
}

#[test]
fn a_write_happens_before_the_reads_that_may_get_its_data() {
    let table = [
        (File((0, 1)), File((0, 1)), true),
        (File((0, 1)), File((0, 2)), false),
        (File((0, 1)), File((2, 1)), false),
        (ENDS[0], ENDS[1], true),
        (ENDS[1], ENDS[0], true),
        (ENDS[0], ENDS[0], false),
        (ENDS[0], Socket((1, 3)), false),
        (Socket((1, 3)), Socket((1, 4)), true),
        (EVENTS[0], EVENTS[0], true),
        (EVENTS[0], EVENTS[1], false),
        (EVENTS[0], COPY, true),
        (COPY, EVENTS[0], true),
        (COPY, COPY, true),
        (Silent, Silent, false),
    ];
    for (row, (to, from, expected)) in table.into_iter().enumerate() {
        let found = orders(|it, one| it.write(one, to), |it, one| it.read(one, from));
        assert_eq!(found, expected, "row {row}");
    }
}

#[test]
fn epoll_passes_on_registrations_and_eventfds() {
    let hear = |it: &mut Channels, one: &mut Thread| it.hear(one, Nameless(6));
    assert!(orders(Channels::register, hear));
    assert!(orders(|it, one| it.write(one, EVENTS[0]), hear));
    assert!(!orders(|it, one| it.write(one, File((0, 2))), hear));
    assert!(!orders(Channels::register, |it, one| it.read(one, EVENTS[0])));
}

#[test]
fn a_number_that_is_used_again_has_the_edges_of_its_new_file() {
    let write = |it: &mut Channels, one: &mut Thread| it.write(one, EVENTS[0]);
    assert!(!orders(write, |it, one| {
        it.add_event(3);
        it.read(one, EVENTS[0]);
    }));
    assert!(orders(write, |it, one| {
        it.retire(4);
        it.read(one, EVENTS[1]);
    }));
}

#[test]
fn a_request_is_submitted_before_its_own_completion() {
    let submit = |it: &mut Channels, one: &mut Thread| it.submit(one, 8);
    assert!(orders(submit, |it, one| it.complete(one, 8)));
    assert!(!orders(submit, |it, one| it.complete(one, 16)));
}
