use racewatch_events::Misuse;

use super::locks::{cycle, misuse};
use super::*;
use crate::source::split;
use crate::{Baseline, Suppressions};

const READ: &str = "core::ptr::read @ std/core/src/ptr/mod.rs:1:1";
const PUSH: (&str, &str) = ("app::Queue<T>::push @ ./src/queue.rs:7:9", "  *len += 1;");
const POP: (&str, &str) = ("app::pop::{{closure}} @ ./src/lib.rs:9:5", "let n = *len;");

/// Each side is a frame, and the text of its line.
fn between(sides: [(&str, &str); 2]) -> Finding {
    let mut finding = race(&[sides[0].0], &[sides[1].0]);
    for (stack, (_, line)) in finding.problem.stacks_mut().0.into_iter().zip(sides) {
        stack.frames[0].excerpt = Some(split(line.as_bytes(), Some(3)));
    }
    finding
}

#[test]
fn a_fingerprint_outlasts_unrelated_changes() {
    // Users have stored this value.
    let known = "bd9619d9f2d5f072";
    for sides in [
        [PUSH, POP],
        [POP, PUSH],
        [
            ("<app::Queue<u8>>::push @ /ci/src/queue.rs:70:2", PUSH.1),
            POP,
        ],
        [(PUSH.0, "\t*len+=1; // one more"), POP],
        [(PUSH.0, "*len += 1;// one more"), POP],
        [PUSH, ("app::pop::{closure#3} @ ./src/lib.rs:1:1", POP.1)],
    ] {
        assert_eq!(between(sides).fingerprint(), known, "{sides:?}");
    }
    for sides in [
        [PUSH, PUSH],
        [(PUSH.0, "*head += 1;"), POP],
        [("app::Stack<T>::push @ ./src/queue.rs:7:9", PUSH.1), POP],
    ] {
        assert_ne!(between(sides).fingerprint(), known, "{sides:?}");
    }
    let mut freed = between([PUSH, POP]);
    race_of(&mut freed).previous.kind = AccessKind::Free;
    assert_ne!(freed.fingerprint(), known);
}

#[test]
fn a_sysroot_is_std_in_reports_and_still_the_site_of_fingerprints() {
    let toolchain = tempfile::tempdir().unwrap();
    let headers = toolchain.path().join("x86_64-linux-musl/include");
    std::fs::create_dir_all(&headers).unwrap();
    let copy_in = |folder: &str| {
        let inner = format!("memcpy @ {folder}/bits/string_fortified.h:29:10");
        let mut finding = race(&[&inner, "save @ ./db.c:7:3"], &["load @ ./db.c:9:3"]);
        let frames = &mut race_of(&mut finding).current.stack.frames;
        frames[0].excerpt = Some(split(b"return copy(to, from);", None));
        frames[1].excerpt = Some(split(b"memcpy(row, new, size);", None));
        let site = finding.race().unwrap().current.stack.site().unwrap();
        (site.name().to_owned(), finding.fingerprint())
    };
    let (site, fingerprint) = copy_in(headers.to_str().unwrap());
    assert_eq!(site, "memcpy");
    for header in ["features.h", "stdio.h", "unistd.h"] {
        std::fs::write(headers.join(header), "").unwrap();
    }
    for folder in [
        headers.to_str().unwrap(),
        "/opt/conda/bin/../x86_64-conda-linux-gnu/sysroot/usr/include",
        "/opt/gcc/lib64/gcc/x86_64-linux/16/include",
    ] {
        assert_eq!(copy_in(folder), ("save".to_owned(), fingerprint.clone()));
    }
}

#[test]
fn a_fingerprint_outlasts_inlining_new_versions_and_moved_doctests() {
    let of = |frame| between([(frame, "x = 1;"), POP]).fingerprint();
    for [before, after] in [
        [
            "ns::A<int>::set(int) @ ./a.h:1",
            "ns::A<char>::set(char) @ ./a.h:1",
        ],
        [
            "main::{lambda()#2}::operator()() const @ ./a.h:1",
            "operator() @ ./a.h:1",
        ],
        [
            "a::f @ dep/a-1.0.0/src/x.rs:1",
            "a::f @ dep/a-1.1.0/src/x.rs:5",
        ],
        [
            "rust_out::main::_doctest_main_src_lib_rs_8_0 @ src/lib.rs:3",
            "rust_out::main::_doctest_main_src_lib_rs_90_0 @ src/lib.rs:3",
        ],
    ] {
        assert_eq!(of(before), of(after), "{before}");
    }
    assert_ne!(of("Hits::add() @ ./a.h:1"), of("Misses::add() @ ./a.h:2"));
}

#[test]
fn the_offered_suppression_is_narrow_and_works() {
    let (main, work) = ("main @ ./a.c:1", "ns::work<int>(int) @ ./a.cpp:2");
    let mut stripped = race(&["f"], &[]);
    race_of(&mut stripped).current.stack.frames[0].function = None;
    for (finding, line) in [
        (between([PUSH, POP]), "race_top:^app::Queue::push$"),
        (race(&[READ, main], &[READ, work]), "race:^ns::work$"),
        (race(&[READ, work], &[main]), "race_top:^main$"),
        (race(&[work, "cut"], &[]), "race:^ns::work$"),
        (stripped, "race_top:app$"),
        (cycle(), "deadlock:^evict$"),
        (misuse(Misuse::BadUnlock), "mutex:^evict$"),
    ] {
        assert_eq!(finding.suppression().as_deref(), Some(line));
        let mut suppressions = Suppressions::default();
        suppressions.add_text("", line.as_bytes()).unwrap();
        assert_eq!(suppressions.rule_for(&finding), Some(line));
    }
    assert_eq!(race(&[], &[]).suppression(), None);
}

#[test]
fn a_baseline_holds_the_found_and_the_known() {
    let (old, new) = (between([PUSH, POP]), between([PUSH, PUSH]));
    let entry = format!(r#"[{{"fingerprint": "{}"}}]"#, old.fingerprint());
    for text in [
        format!(r#"{{"version": 1, "known": {entry}}}"#),
        format!("\u{feff}{{\"version\": 1,\r\n\"known\": [], \"findings\": {entry}, \"more\": 1}}"),
    ] {
        let mut suppressions = Suppressions::default();
        suppressions.add_baseline(&Baseline::parse(&text).unwrap());
        assert!(suppressions.knows(&mut old.clone()), "{text}");
        assert!(!suppressions.knows(&mut new.clone()), "{text}");
    }
    for (text, reason) in [
        ("race:main", "no baseline or JSON report"),
        (r#"{"version": 1}"#, "missing field `known`"),
        (r#"{"version": 2}"#, "in format 2"),
    ] {
        let error = Baseline::parse(text).unwrap_err();
        assert!(error.contains(reason), "{text}: {error}");
    }
}

#[test]
fn each_operation_of_a_document_has_its_caption() {
    let described = |finding| {
        let entry = crate::document::Entry::new(&finding, &renderer());
        let operations = entry.operations.into_iter();
        let line = |it: crate::document::Operation| {
            format!("{}: {}", it.stack.focused().unwrap().place, it.description)
        };
        operations.map(line).collect::<Vec<_>>()
    };
    let expected = [
        "db.c:11:3: the main thread asked for lock 1",
        "db.c:10:3: while it held lock 'table', taken in",
        "db.c:21:3: thread 1 'io' asked for lock 'table'",
        "db.c:20:3: while it held lock 1, taken in",
    ];
    assert_eq!(described(cycle()), expected);
}
