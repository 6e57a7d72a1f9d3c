//! The outcome of each test, from what its framework prints.

use regex::Regex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const PASSED: &str = "ok";

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Libtest,
    GoogleTest,
    /// libuv's.
    Tap,
    /// libevent's.
    TinyTest,
    /// mimalloc's.
    Checks,
}

impl Format {
    /// Matches a test's `name`, and `passed` or the `other` way in which it ended.
    fn pattern(self) -> &'static str {
        match self {
            Self::Libtest => r"(?m)^test (?<name>.+?) \.\.\. (?:(?<passed>ok)|(?<other>.*))$",
            Self::GoogleTest => {
                r"(?m)\[ +(?:(?<passed>OK)|(?<other>FAILED|SKIPPED)) +\] (?<name>[\w/.]+).* ms\)$"
            }
            Self::Tap => r"(?m)^(?:(?<passed>ok)|not ok) \d+ - (?<name>\w+)(?<other> # SKIP)?",
            // A test may print before its verdict.
            Self::TinyTest => {
                r"(?ms)^(?<name>\w+/\w+): .*?(?:(?<passed>OK)|(?<other>SKIPPED|DISABLED|FAILED\]))$"
            }
            Self::Checks => r"(?ms)^test: (?<name>[\w-]+)\.\.\..*?(?:(?<passed>ok\.$)|FAILED)",
        }
    }
}

/// By the name of the test, with a count if an earlier test had that name.
#[derive(Default, Serialize, Deserialize)]
pub struct Results(BTreeMap<String, String>);

impl Results {
    pub fn parse(format: Format, output: &str) -> Self {
        let mut results = Self::default();
        results.add_printed(format, output);
        results
    }

    pub fn add_printed(&mut self, format: Format, output: &str) {
        let pattern = Regex::new(format.pattern()).expect("the patterns are tested");
        for test in pattern.captures_iter(output) {
            let other = test.name("other").map(|other| other.as_str().trim());
            let outcome = other.or(test.name("passed").map(|_| PASSED));
            self.add(&test["name"], outcome.unwrap_or("failed"));
        }
    }

    /// For a program that says no more than its exit status does.
    pub fn add_program(&mut self, name: &str, status: std::process::ExitStatus) {
        match status.success() {
            true => self.add(name, PASSED),
            false => self.add(name, &status.to_string()),
        }
    }

    fn add(&mut self, name: &str, outcome: &str) {
        let (mut key, mut count) = (name.to_owned(), 1);
        while self.0.contains_key(&key) {
            count += 1;
            key = format!("{name} ({count})");
        }
        self.0.insert(key, outcome.into());
    }

    pub fn has(&self, test: &str) -> bool {
        self.0.contains_key(test)
    }

    pub fn passed(&self) -> usize {
        self.0.values().filter(|outcome| *outcome == PASSED).count()
    }

    /// The names of the tests that ended otherwise in `other`, or that only one of the two ran.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let only_other = other.0.keys().filter(|test| !self.0.contains_key(*test));
        (self.0.keys().chain(only_other))
            .filter(|test| self.0.get(*test) != other.0.get(*test))
            .map(String::as_str)
            .collect()
    }
}

#[test]
fn a_test_that_fails_or_is_missing_differs() {
    let first = "running 2 tests\ntest a ... ok\ntest b ... ok\nrunning 1 test\ntest a ... ok";
    let second = "running 2 tests\ntest a ... ok\ntest b ... FAILED\nrunning 1 test\n";
    let [first, second] = [first, second].map(|text| Results::parse(Format::Libtest, text));
    assert_eq!((first.passed(), second.passed()), (3, 1));
    assert_eq!(first.differences(&second), ["a (2)", "b"]);
    assert_eq!(second.differences(&first), ["b", "a (2)"]);
}

#[test]
fn each_format_tells_a_pass_from_a_failure_and_a_skip() {
    let google = "[       OK ] S.a (1 ms)\n[  FAILED  ] S.b, where GetParam() = 1 (0 ms)\n\
                  [  SKIPPED ] S.c (0 ms)\n[  FAILED  ] 1 test, listed below:\n[  FAILED  ] S.b\n";
    let tap = "ok 1 - a\nnot ok 2 - b\n# exit code 6\nok 3 - c # SKIP no terminal\n";
    let tiny = "g/a: [forking] noise\nOK\ng/b: \n  FAIL x.c:1\n  [b FAILED]\ng/c: SKIPPED\n";
    let checks = "test: a-1...  ok.\ntest: b...  \n  FAILED: x.c:1\n";
    for (format, output, count) in [
        (Format::GoogleTest, google, 3),
        (Format::Tap, tap, 3),
        (Format::TinyTest, tiny, 3),
        (Format::Checks, checks, 2),
    ] {
        let results = Results::parse(format, output);
        let passes: Vec<_> = results.0.values().map(|it| it == PASSED).collect();
        assert_eq!(passes, [true, false, false][..count], "{format:?}");
    }
}
