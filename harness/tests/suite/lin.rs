//! `lin`, and all that it shares with `stm`. Failures here do not depend on the schedule.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use racewatch::proptest::collection::vec;
use racewatch::proptest::strategy::Strategy;
use racewatch::{Consistency, FailureKind, lin};

use crate::{Quick, assert_shows, panic_of};

#[test]
fn a_panic_fails_and_its_arguments_shrink() {
    let failure = lin(|| ())
        .op0("idle", |()| ())
        .op("sum", vec(0..1000u32, 0..9), |(), v| {
            assert!(v.iter().all(|&v| v < 700), "too big")
        })
        .quick()
        .check_fails();
    assert_eq!(
        (failure.kind(), failure.case()),
        (FailureKind::Panic, "sum([700])")
    );
    let drawn = "  prefix\n    sum([700]) panicked: \"too big\"\n";
    assert_shows(
        &failure,
        &[drawn, "panicked at harness/tests/suite/lin.rs:"],
    );
}

#[test]
fn arguments_that_must_agree_shrink_together() {
    let failure = lin(|| AtomicU32::new(0))
        .op("mark", 0..8u32, |marks, i| {
            _ = marks.fetch_or(1 << i, Relaxed)
        })
        .op("test", 0..8u32, |marks, i| {
            assert!(marks.load(Relaxed) & (1 << i) == 0)
        })
        .quick()
        .sequential()
        .check_fails();
    assert_eq!(failure.case(), "mark(0), test(0)");
}

#[test]
fn a_panic_can_be_a_result() {
    let pop = |stack: &Mutex<Vec<u8>>| {
        let top = stack.lock().unwrap().pop();
        top.expect("it is empty")
    };
    let spec = || {
        lin(Mutex::<Vec<u8>>::default)
            .op("push", 0..9u8, |stack, v| stack.lock().unwrap().push(v))
            .op0("pop", pop)
    };
    spec().may_panic().quick().check();
    assert_eq!(spec().quick().check_fails().case(), "pop()");
}

#[test]
fn panics_are_compared_by_their_messages() {
    let count = AtomicU32::new(0);
    let failure = lin(|| ())
        .op0("fail", move |()| -> u8 {
            panic!("{}", count.fetch_add(1, Relaxed))
        })
        .may_panic()
        .quick()
        .check_fails();
    assert_eq!(
        (failure.kind(), failure.case()),
        (FailureKind::WrongResults, "fail()")
    );
}

#[test]
fn a_result_can_be_ignored() {
    let spec = || {
        let count = AtomicU32::new(0);
        lin(|| ()).op0("next", move |()| count.fetch_add(1, Relaxed))
    };
    spec().ignore_result().quick().check();
    assert_shows(
        &spec().quick().check_fails(),
        &["No two commands ran at once"],
    );
}

#[test]
fn a_role_has_its_own_commands_and_handles() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let note = |what: &'static str| {
        let seen = seen.clone();
        move |handle: &mut Cell<u8>| {
            let thread = thread::current().name().map(str::to_owned);
            seen.lock()
                .unwrap()
                .push((what, handle.get(), thread.unwrap()));
        }
    };
    let deal = |dealt: &mut Cell<u8>| Cell::new(dealt.replace(dealt.get() + 1));
    lin(|| Cell::new(0))
        .role("owner", 1, deal)
        .op0("own", note("own"))
        .role("thief", 2, deal)
        .op0("steal", note("steal"))
        .prefix(0..=0)
        .suffix(0..=0)
        .stress()
        .quick()
        .check();
    let mut seen = seen.lock().unwrap();
    seen.sort();
    seen.dedup();
    let expected = [
        ("own", 0, "owner"),
        ("steal", 1, "thief 1"),
        ("steal", 2, "thief 2"),
    ];
    assert_eq!(
        *seen,
        expected.map(|(what, handle, name)| (what, handle, name.to_owned()))
    );
}

#[test]
fn the_summary_follows_the_lengths_and_the_weights() {
    let summary = lin(|| ())
        .op0("often", |()| ())
        .weight(9)
        .op0("seldom", |()| ())
        .op0("never", |()| ())
        .weight(0)
        .threads(5)
        .prefix(3..=3)
        .branch(2..=2)
        .suffix(7..=7)
        .quick()
        .tries(2)
        .check();
    let [(_, often), (_, seldom), (_, 0)] = summary.commands[..] else {
        panic!("{summary}");
    };
    assert_eq!(
        (summary.cases, summary.tries, often + seldom),
        (20, 40, 20 * (3 + 5 * 2 + 7))
    );
    assert!((20..60).contains(&seldom), "{summary}");
    assert_shows(
        &summary,
        &["20 cases passed in 40 tries", "\n  never        0   0.0%"],
    );
}

#[test]
fn a_seed_fixes_the_cases() {
    let commands = |seed| {
        let spec = lin(|| ()).op0("a", |()| ()).op0("b", |()| ());
        spec.quick().tries(1).seed(seed).check().commands
    };
    assert_eq!(commands(1), commands(1));
    assert_ne!(commands(1), commands(2));
}

#[test]
fn time_limits_end_the_search_and_the_shrinking() {
    let idle = lin(|| ()).op0("idle", |()| ()).quick().cases(u64::MAX);
    let summary = idle.tries(u64::MAX).time_limit(Duration::ZERO).check();
    assert_eq!((summary.cases, summary.tries), (1, 1));
    let failing = lin(|| ()).op0("fail", |()| -> u8 { panic!() }).quick();
    let failure = failing.shrink_time_limit(Duration::ZERO).check_fails();
    assert!(failure.commands() > 1);
    assert_shows(&failure, &["until the time ran out"]);
}

/// Every order fits until the last command, which fits none.
#[test]
fn long_cases_need_a_state_and_say_so() {
    let spec = || {
        let systems = AtomicU32::new(0);
        lin(move || systems.fetch_add(1, Relaxed) == 0)
            .op0("idle", |_| ())
            .weight(20)
            .op0("is_first", |&is_first| is_first)
            .threads(3)
            .prefix(0..=0)
            .branch(10..=10)
            .consistency(Consistency::Sequential)
            .quick()
            .cases(1)
            .tries(1)
            .shrink_time_limit(Duration::ZERO)
    };
    assert_eq!(
        spec().state(|_| ()).check_fails().kind(),
        FailureKind::WrongResults
    );
    assert_eq!(spec().check().undecided, 1);
}

#[test]
fn users_text_stays_text() {
    let failure = lin(|| ())
        .op0("\x1b[2J\n#\0", |()| -> u8 {
            panic!("\x1b[31m{}", "é".repeat(5000))
        })
        .quick()
        .check_fails();
    assert!(!failure.to_string().contains(['\x1b', '\0']), "{failure:?}");
    assert_shows(&failure, &[r"\u{1b}[2J\n#\0() panicked", "éé…"]);
}

#[test]
fn descriptions_that_make_no_sense_are_refused() {
    let idle = || lin(|| ()).op0("idle", |()| ()).quick();
    let never = (0..9u8).prop_filter("never", |_| false);
    for (message, expected) in [
        (
            panic_of(|| idle().op0("idle", |()| ())),
            "two operations are named \"idle\"",
        ),
        (
            panic_of(|| idle().weight(0).check()),
            "\"branch 1\" has no operation",
        ),
        (
            panic_of(|| idle().threads(0).check()),
            "there must be a thread",
        ),
        (
            panic_of(|| idle().branch(0..=1001)),
            "1001 commands are more than 1000",
        ),
        (panic_of(|| idle().tries(0)), "at least one try"),
        (
            panic_of(|| idle().role("r", 0, |()| ())),
            "at least one thread",
        ),
        (
            panic_of(|| lin(|| ()).role("r", 1, |()| ()).check()),
            "\"r\" has no operation",
        ),
        (panic_of(|| idle().check_fails()), "a failure was expected"),
        (
            panic_of(|| {
                lin(|| ())
                    .op("a", never, |(), _| ())
                    .quick()
                    .cases(1)
                    .check()
            }),
            "no case had a command",
        ),
    ] {
        assert_shows(&message, &[expected]);
    }
}
