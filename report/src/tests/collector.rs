use super::*;
use crate::event::Event;
use crate::{Error, Test};

const READ: &str = "core::ptr::read @ std/core/src/ptr/mod.rs:1:1";
const A: &str = "app::a @ ./src/lib.rs:1:5";
const B: &str = "app::b @ ./src/lib.rs:2:5";
const C: &str = "app::c @ ./src/lib.rs:3:5";

fn line(mut finding: Finding, test: &str, certain: bool) -> String {
    let name = test.to_owned();
    finding.tests.push(Test { name, certain });
    Event::Finding(Box::new(finding)).to_line().unwrap()
}

#[test]
fn the_key_is_the_unordered_pair_of_lines_outside_std() {
    let key = race(&[A], &[B]).key();
    assert_eq!(race(&[B, C], &[READ, A]).key(), key);
    assert_eq!(race(&["app::a @ ./src/lib.rs:1:9"], &[B]).key(), key);
    let write = |site| access(AccessKind::Write, 1, &[site]);
    assert_eq!(finding(write(A), write(B)).key(), key);

    assert_ne!(race(&[A], &[C]).key(), key);
    assert_ne!(race(&[READ, A], &[READ, C]).key(), key);
    assert_ne!(race(&["app::a"], &[B]).key(), race(&["app::c"], &[B]).key());
    let free = access(AccessKind::Free, 2, &[B]);
    assert_ne!(finding(write(A), free).key(), key);
}

#[test]
fn each_event_is_told_once_and_all_are_in_the_summary() {
    let kept_out = |site| {
        let (entry, key) = ("a seqlock".to_owned(), race(&[A], &[site]).key());
        Event::KeptOut { entry, key }.to_line().unwrap()
    };
    let notice = Event::Notice("out of sites".to_owned()).to_line().unwrap();
    let mut collector = collector("");
    assert_eq!(collector.summary(), None);
    for (line, is_new) in [
        (line(race(&[A], &[B]), "tests::one", true), true),
        (line(race(&[B], &[A]), "tests::two", false), false),
        (line(race(&[C], &[C]), "tests::one", true), true),
        (kept_out(B), false),
        (kept_out(B), false),
        (kept_out(C), false),
        (notice.clone(), true),
        (notice, false),
        (String::new(), false),
    ] {
        assert_eq!(
            collector.add_line(&line).unwrap().is_some(),
            is_new,
            "{line}"
        );
    }
    assert_eq!(collector.findings(), 2);
    let expected = "\
racewatch: 2 findings
  1. data race between src/lib.rs:1:5 and src/lib.rs:2:5
  2. data race at src/lib.rs:3:5
racewatch: 2 tests raced
  tests::one (app): findings 1 and 2
  tests::two (app): finding 1, unless another test used the thread pool that this one started
racewatch: the built-in list kept out 2 deliberate races
  a seqlock: 2
  to see all, pass --no-builtin-suppressions or set RACEWATCH_OPTIONS=builtin_suppressions=0
racewatch: warning: out of sites
";
    assert_eq!(collector.summary().unwrap(), expected);
}

#[test]
fn a_bad_line_is_an_error() {
    let mut collector = collector("");
    let good = line(race(&[A], &[B]), "t", true);
    let torn = collector.add_line(&good[..good.len() / 2]);
    assert!(matches!(torn, Err(Error::Malformed(_))));
    let newer = collector.add_line(r#"{"version":4,"event":{"deadlock":[]}}"#);
    assert!(matches!(newer, Err(Error::Version(4))));
    assert_eq!(collector.summary(), None);
}
