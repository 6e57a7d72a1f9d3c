//! Arguments that proptest alone would not shrink to the end.

use std::sync::Mutex;

use racewatch::lin;
use racewatch::proptest::collection::vec;
use racewatch::proptest::prelude::any;

use crate::Quick;

#[test]
fn a_key_that_three_commands_share_shrinks_in_all() {
    type Seen = Mutex<Vec<(char, u8)>>;
    let note = |seen: &Seen, letter, key| seen.lock().unwrap().push((letter, key));
    for seed in 0..5 {
        let failure = lin(Seen::default)
            .op("a", (0..6u8, 0..99u32), move |seen, (key, v)| {
                _ = (v > 40).then(|| note(seen, 'a', key))
            })
            .op("b", 0..6u8, move |seen, key| note(seen, 'b', key))
            .op("c", 0..6u8, |seen, key| {
                let seen = seen.lock().unwrap().clone();
                assert!(key < 2 || !seen.contains(&('a', key)) || !seen.contains(&('b', key)));
            })
            .sequential()
            .seed(seed)
            .check_fails();
        let mut calls: Vec<_> = failure.case().split("), ").collect();
        calls.sort_unstable();
        assert_eq!(calls, ["a(2, 41", "b(2", "c(2)"]);
    }
}

#[test]
fn a_number_shrinks_past_those_that_pass() {
    for seed in 0..5 {
        let spec = lin(|| ()).op("take", any::<i32>(), |(), v| assert_ne!(v.abs() % 10, 7));
        let failure = spec.quick().seed(seed).check_fails();
        assert_eq!(failure.case().replace('-', ""), "take(7)");
    }
}

#[test]
fn a_long_argument_shrinks_to_its_end_and_replays() {
    let spec = || lin(|| ()).op("take", vec(any::<u64>(), 20), |(), _| -> u8 { panic!() });
    let failure = spec().quick().check_fails();
    assert_eq!(failure.case(), format!("take({:?})", [0; 20]));
    assert!(failure.token().len() < 200, "{failure}");
    assert_eq!(
        spec().replay(failure.token()).check_fails().case(),
        failure.case()
    );
}
