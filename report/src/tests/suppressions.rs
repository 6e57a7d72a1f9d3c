use racewatch_events::Misuse;

use super::locks::{cycle, misuse, race_under_locks};
use super::*;
use crate::suppress::is_for_uninstrumented_module;
use crate::{Suppressions, name};

fn parse(text: &str) -> Result<Suppressions, String> {
    let mut suppressions = Suppressions::default();
    let outcome = suppressions.add_text("tsan.supp", text.as_bytes());
    outcome
        .map(|()| suppressions)
        .map_err(|error| error.to_string())
}

#[track_caller]
fn check(finding: &Finding, matching: &[&str], others: &[&str]) {
    for rule in matching {
        assert_eq!(parse(rule).unwrap().rule_for(finding), Some(*rule));
    }
    for rule in others {
        assert_eq!(parse(rule).unwrap().rule_for(finding), None);
    }
}

fn in_symbol(symbol: &str) -> Finding {
    let mut finding = race(&[&name::demangle(symbol)], &[]);
    race_of(&mut finding).current.stack.frames[0].symbol = Some(symbol.to_owned());
    finding
}

fn by_memcpy() -> Finding {
    let copy = [
        "racewatch_ffi::intercept::memory::memcpy",
        "pack @ ./z.c:1",
        "main",
    ];
    let mut finding = race(&copy, &["main"]);
    race_of(&mut finding).current.stack.frames[1].module = Some("/lib/libz.so.1".to_owned());
    finding
}

#[test]
fn patterns_match_parts_unless_they_are_anchored() {
    check(
        &race(&["queue_push_push @ ./src/queue.c:1"], &[]),
        &[
            "race:e_pu",
            "race:^queue",
            "race:push$",
            "race:^queue_push_push$",
            "race:q*e*h$",
            "race:*",
            "race:^*push*$",
            "race:src/queue.c",
            "race:target/app$",
        ],
        &[
            "race:^push",
            "race:queue$",
            "race:^queue_push$",
            "race:push*queue",
            "race:^queue_push*push_push$",
            "race:Queue",
            "race:^$",
        ],
    );
}

#[test]
fn each_type_has_its_findings_and_its_stacks() {
    let others = [
        "mutex:*",
        "deadlock:*",
        "thread:*",
        "signal:*",
        "race:new_row",
        "race:^main$",
    ];
    check(
        &race_under_locks(),
        &["race:evict", "race:insert", "race_top:insert"],
        &others,
    );
    check(
        &cycle(),
        &["deadlock:evict", "deadlock:^table$"],
        &["race:*", "race_top:*", "mutex:*"],
    );
    check(
        &misuse(Misuse::BadUnlock),
        &["mutex:insert"],
        &["race:*", "deadlock:*"],
    );
    check(
        &by_memcpy(),
        &[
            "race:^memcpy$",
            "race_top:memcpy",
            "race:libz.so",
            "called_from_lib:libz.so",
        ],
        &[
            "race_top:pack",
            "called_from_lib:target/app",
            "race:racewatch_ffi",
        ],
    );
    let mut on_global = race(&["f"], &["g"]);
    let (name, module) = ("hits".to_owned(), String::new());
    race_of(&mut on_global).memory = Memory::Global {
        name,
        module,
        start: 0,
        size: 4,
        offset: 0,
    };
    check(&on_global, &["race:^hits$"], &["race_top:hits"]);
}

#[test]
fn the_caller_of_libc_is_known_also_from_a_cut_stack() {
    check(&race(&["f", "cut"], &[]), &["called_from_lib:app"], &[]);
    check(
        &race(&["f"], &["f", "g", "cut"]),
        &[],
        &["called_from_lib:app"],
    );
    for (frame, dropped) in [(1, true), (2, false)] {
        let mut finding = by_memcpy();
        race_of(&mut finding).current.stack.frames[frame].uninstrumented = true;
        assert_eq!(is_for_uninstrumented_module(&finding), dropped);
    }
}

#[test]
fn names_match_as_any_tool_has_spelled_them() {
    let legacy =
        "_ZN54_$LT$app..Pool$LT$T$GT$$u20$as$u20$core..ops..Drop$GT$4drop17h0123456789abcdefE";
    let rules = [
        "race:^<app::Pool<T> as core::ops::Drop>::drop$",
        "race:Drop>::drop::h0123456789abcdef",
        "race:^_$LT$app..Pool$LT$T$GT$$u20$as$u20$core..ops..Drop$GT$::drop::h",
        "race:app..Pool*Drop$GT$",
        "race:app::Pool::drop",
        "race:^_ZN54*4drop",
    ];
    check(&in_symbol(legacy), &rules, &["race:app..Queue"]);
    let v0 = "_RNvMCs1234_3appINtB2_4PoolhE4push";
    let rules = [
        "race:<app::Pool<u8>>::push",
        "race:app::Pool::push",
        "race:app..Pool$LT$*$GT$::push",
    ];
    check(&in_symbol(v0), &rules, &["race:app::Pool::pop"]);
    let rules = [
        "race:^void ns::put<int>(int)$",
        "race:^ns::put<",
        "race:^ns::put$",
    ];
    check(&in_symbol("_ZN2ns3putIiEEvT_"), &rules, &[]);
}

#[test]
fn the_line_for_a_closure_outlasts_its_number_and_spares_its_siblings() {
    // The source is absent, so the line is known by its number.
    let (line, all) = (
        "race_top:^app::mail::{closure}@1$",
        "race_top:^app::mail::{closure}$",
    );
    for closure in ["{{closure}}", "{closure#0}", "{closure#12}"] {
        let finding = race(&[&format!("app::mail::{closure} @ ./a.rs:1")], &[]);
        assert_eq!(finding.suppression().as_deref(), Some(line));
        let spelt_out = format!("race:^app::mail::{closure}$");
        check(&finding, &[line, all, &spelt_out], &["race:^app::mail$"]);
        let sibling = race(&[&format!("app::mail::{closure} @ ./a.rs:2")], &[]);
        check(&sibling, &[all], &[line]);
    }
    check(&race(&["app::mail @ ./a.rs:1"], &[]), &[], &[line]);
}

#[test]
fn the_line_for_an_inlined_lambda_does_not_match_those_of_std() {
    const PUSH: &str = "push_back @ /usr/include/c++/12/bits/stl_vector.h:1";
    const INVOKE: &str = "operator() @ /usr/include/c++/12/bits/std_thread.h:2";
    let mut finding = race(&[PUSH, "operator() @ ./q.cpp:3", INVOKE], &[]);
    race_of(&mut finding).current.stack.frames[1].inlined = true;
    // The source is absent, so the line is known by its number.
    let line = "race:^q.cpp:operator()@3$";
    assert_eq!(finding.suppression().as_deref(), Some(line));
    let (all, other) = ("race:^q.cpp:operator()$", "race:^q.cpp:operator()@4$");
    check(&finding, &[line, all], &[other]);
    let not_inlined = race(&[PUSH, "main::$_0::operator()() const @ ./q.cpp:3"], &[]);
    check(&not_inlined, &[line], &[]);
    check(&race(&["deposit() @ ./q.cpp:9", INVOKE], &[]), &[], &[line]);
}

#[test]
fn a_number_sign_within_a_name_starts_no_comment() {
    let finding = race(&["main::{lambda()#1}::operator()() const @ ./q.cpp:3"], &[]);
    check(&finding, &["race:{lambda()#1}"], &["race:{lambda()#2}"]);
}

#[test]
fn untidy_files_read_like_clean_ones() {
    for text in [
        "\u{feff}race:^evict$\r\n",
        "# racewatch-suppressions: 1\n\n \t\n  race : ^evict$ \t",
        "race:^evict$ # why: it is only a count\nrace:other\t#",
        "# a note: 2\rrace:other\rrace:^evict$\r",
    ] {
        let suppressions = parse(text).unwrap();
        assert_eq!(
            suppressions.rule_for(&race_under_locks()),
            Some("race:^evict$"),
            "{text:?}"
        );
    }
}

#[test]
fn an_error_names_the_file_and_the_line() {
    for (text, message) in [
        (
            "# c\r\n\r\nevict\x1b",
            r#"tsan.supp:3: expected type:pattern, found "evict\u{1b}""#,
        ),
        (
            "leak:f",
            "tsan.supp:1: unknown type \"leak\"; the types are race, race_top, mutex, deadlock, called_from_lib, thread, signal",
        ),
        (
            "race:",
            "tsan.supp:1: the pattern is empty; write race:* to match everything",
        ),
        (
            "#racewatch-suppressions:2",
            r#"tsan.supp:1: the suppressions are in format "2", and this racewatch reads format 1"#,
        ),
    ] {
        assert_eq!(parse(text).unwrap_err(), message);
    }
}

#[test]
fn what_libc_does_for_an_allocator_is_told_by_its_folder() {
    let by = |file: &str| {
        let clear = [
            "racewatch_ffi::intercept::memory::memset",
            &format!("f @ {file}:1"),
        ];
        crate::suppress::is_for_allocator(&race(&clear, &["main"]))
    };
    assert!(by("dep/libmimalloc-sys-0.1.49/c_src/init.c"));
    assert!(by(
        "./target/build/tikv-jemalloc-sys-0f3a/out/build/src/tsd.c"
    ));
    assert!(!by("dep/libmimalloc-sys-0.1.49/src/lib.rs"));
    assert!(!by("./jemalloc-system/a.c"));
}
