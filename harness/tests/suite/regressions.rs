//! Tokens, and the file that keeps them.

use std::path::Path;
use std::{fs, thread};

use racewatch::proptest::strategy::Just;
use racewatch::{Spec, Summary, lin};

use crate::{assert_shows, panic_of};

fn spec(limit: u8) -> Spec<()> {
    let spec = lin(|| ()).op("check", 0..200u8, move |(), v| assert!(v < limit));
    spec.seed(1).tries(1).build()
}

/// Runs as the first use of the harness in a test of that name would.
fn as_test(name: &str, file: &Path, limit: u8, cases: u64) -> Result<Summary, String> {
    let check = || spec(limit).cases(cases).regression_file(file).check();
    thread::scope(|scope| {
        let test = thread::Builder::new()
            .name(name.to_owned())
            .spawn_scoped(scope, check);
        test.unwrap()
            .join()
            .map_err(|payload| *payload.downcast().unwrap())
    })
}

#[test]
#[cfg_attr(racewatch, ignore = "a failed `check` makes the run exit with 66")]
fn a_failure_is_saved_once_and_tried_first_by_its_own_test() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("new/cases.txt");
    assert_shows(
        &as_test("one", &file, 100, 50).unwrap_err(),
        &["\nsaved in "],
    );
    let text = fs::read_to_string(&file).unwrap();
    assert!(
        text.starts_with("racewatch-regressions 1\n") && text.ends_with(" # one: check(100)\n")
    );

    assert_shows(
        &as_test("one", &file, 100, 0).unwrap_err(),
        &["check(100)", "cases.txt:4"],
    );
    assert_eq!(fs::read_to_string(&file).unwrap(), text);
    assert_eq!(as_test("one", &file, 200, 0).unwrap().cases, 1);
    assert_eq!(as_test("two", &file, 100, 0).unwrap().cases, 0);
}

#[test]
#[cfg_attr(racewatch, ignore = "a failed `check` makes the run exit with 66")]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cases.txt");
    as_test("one", &file, 100, 50).unwrap_err();
    let text = fs::read_to_string(&file).unwrap();
    fs::write(
        &file,
        format!("\u{feff} {}", text.trim_end().replace('\n', " \r\n\r\n\t")),
    )
    .unwrap();
    as_test("two", &file, 50, 50).unwrap_err();
    assert_shows(&as_test("one", &file, 100, 0).unwrap_err(), &["check(100)"]);
    assert_shows(&as_test("two", &file, 50, 0).unwrap_err(), &["check(50)"]);
}

#[test]
#[cfg_attr(racewatch, ignore = "a failed `check` makes the run exit with 66")]
fn carriage_returns_end_lines_and_a_comment_may_be_in_any_encoding() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cases.txt");
    as_test("one", &file, 100, 50).unwrap_err();
    let text = fs::read_to_string(&file).unwrap().replace('\n', "\r");
    fs::write(&file, [b"# caf\xe9\r", text.as_bytes()].concat()).unwrap();
    as_test("two", &file, 50, 50).unwrap_err();
    for (name, limit, place) in [("one", 100, "cases.txt:5"), ("two", 50, "cases.txt:6")] {
        assert_shows(&as_test(name, &file, limit, 0).unwrap_err(), &[place]);
    }
}

#[test]
fn a_bad_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cases.txt");
    for (text, error) in [
        (
            "racewatch-regressions 2\n",
            "cases.txt:1: format \"2\" needs another racewatch",
        ),
        (
            "# notes\ncc 0123\n",
            "cases.txt:2: expected `racewatch-regressions 1`",
        ),
        (
            "racewatch-regressions 1\n<<<<<<< HEAD\n",
            "cases.txt:2: \"<<<<<<< HEAD\" is not",
        ),
    ] {
        fs::write(&file, text).unwrap();
        assert_shows(&as_test("one", &file, 100, 50).unwrap_err(), &[error]);
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
}

/// Users have such tokens in their repositories.
#[test]
fn a_token_of_the_first_format_still_replays() {
    const TOKEN: &str = "c1:7af057bc:111bbc5b:p0.b3711c47.6f4c57a8:p0.scscc:";
    let grown = spec(100).op0("newer", |()| ()).threads(3);
    assert_eq!(grown.replay(TOKEN).check_fails().case(), "check(100)");
}

#[test]
fn a_token_fits_arguments_that_print_in_any_order() {
    let sets = || proptest::collection::hash_set(0..200u8, 8);
    let spec = || lin(|| ()).op("take", sets(), |(), set| assert!(set.len() < 8));
    let failure = spec().seed(1).check_fails();
    assert_eq!(spec().replay(failure.token()).check_fails().commands(), 1);
}

#[test]
fn a_token_notices_digits_that_have_changed_places() {
    let spec = |value| lin(|| ()).op("take", Just(value), |(), _: u8| -> u8 { panic!() });
    let token = spec(12).check_fails().token().to_owned();
    assert_eq!(spec(12).replay(&token).check_fails().case(), "take(12)");
    let refusal = panic_of(|| spec(21).replay(&token).run());
    assert_shows(&refusal, &["the strategies now give other arguments"]);
}

#[test]
fn a_token_that_does_not_fit_says_why() {
    let token = spec(100).check_fails().token().to_owned();
    let other = |name, values| lin(|| ()).op(name, values, |(), _: u8| ()).replay(&token);
    assert_shows(
        &panic_of(|| other("renamed", 0..200u8).check()),
        &["operations is gone"],
    );
    assert_shows(
        &panic_of(|| other("check", 1..255).check()),
        &["no longer fits"],
    );
    let newer = token.replacen("c2", "c3", 1);
    assert_shows(
        &panic_of(|| spec(100).replay(&newer).check()),
        &["format c3 needs another"],
    );
    for end in 0..token.rfind(':').unwrap() {
        assert_shows(
            &panic_of(|| spec(100).replay(&token[..end]).check()),
            &["cannot replay"],
        );
    }
}
