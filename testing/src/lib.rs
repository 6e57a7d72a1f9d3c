//! A test that lacks its tool is ignored, and fails where the variable `CI` is set.
//!
//! Rust's own harness cannot ignore a test that has started. So a target with such tests has
//! `harness = false`, takes our `#[test]` by `#[macro_use] extern crate racewatch_testing`, and has
//! our [`main`].

#![forbid(unsafe_code)]

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::process::{Command, ExitCode};
use std::{env, panic};

#[doc(hidden)]
pub use inventory::submit;
pub use racewatch_testing_attribute::test;

#[doc(hidden)]
pub struct Test {
    pub path: &'static str,
    pub run: fn(),
    pub is_ignored: bool,
}

inventory::collect!(Test);

/// Why a test has ended early.
struct Ignored(String);

/// Runs each `#[test]`.
pub fn main() -> ExitCode {
    let trials = inventory::iter::<Test>().map(|test| {
        let (_crate, name) = test.path.split_once("::").expect("it is in a module");
        let run = || {
            (test.run)();
            Ok(())
        };
        trial(name, run).with_ignored_flag(test.is_ignored)
    });
    let mut trials: Vec<_> = trials.collect();
    assert!(!trials.is_empty(), "no test has our `#[test]`");
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// A test that may call [`need`], [`lacks`] and [`does_not_apply`], on its own thread.
pub fn trial(
    name: impl Into<String>,
    run: impl FnOnce() -> Result<(), Failed> + Send + 'static,
) -> Trial {
    Trial::ignorable_test(name, || {
        match panic::catch_unwind(panic::AssertUnwindSafe(run)) {
            Ok(result) => result.map(|()| Completion::Completed),
            Err(payload) => match payload.downcast::<Ignored>() {
                Ok(ignored) => Ok(Completion::ignored_with(ignored.0)),
                Err(payload) => panic::resume_unwind(payload),
            },
        }
    })
}

/// Whether the words of `command` succeed with `--version`.
pub fn works(command: &str) -> bool {
    let mut words = command.split(' ').chain(["--version"]);
    let program = words.next().expect("a split has a first part");
    let output = Command::new(program).args(words).output();
    output.is_ok_and(|output| output.status.success())
}

/// Ends the test as [`lacks`] does, unless `command` [`works`].
#[track_caller]
pub fn need(command: &str) {
    if !works(command) {
        lacks(&format!("`{command}`"));
    }
}

/// Ends a test for which the machine lacks `what`: as ignored, or in CI as failed.
#[track_caller]
pub fn lacks(what: &str) -> ! {
    let is_ci = env::var_os("CI").is_some_and(|value| !value.is_empty());
    assert!(!is_ci, "it needs {what}, which CI must have");
    does_not_apply(&format!("it needs {what}"))
}

/// Ends a test that says nothing about the compiler that was chosen: as ignored, in CI too.
pub fn does_not_apply(reason: &str) -> ! {
    panic::resume_unwind(Box::new(Ignored(reason.to_owned())))
}
