//! The harness as its users meet it. It runs under `cargo test` and under `cargo racewatch test`;
//! a test that needs one of them is ignored under the other.

#[path = "../../examples/broken/mod.rs"]
mod broken;

mod annotations;
mod blocking;
mod cancel;
mod exhaustive;
mod explore;
mod leftovers;
mod libraries;
mod lin;
mod negative;
mod published;
mod regressions;
mod shrinking;
mod stm;
mod stuck;
mod tasks;
mod threads;

use racewatch::Spec;

/// For `published`: these are the versions with the fixes.
const ARE_FIXED: bool = true;

trait Quick {
    /// Few enough tries for CI, on a fixed seed.
    fn quick(self) -> Self;
}

impl<S, K, H, L> Quick for Spec<S, K, H, L> {
    fn quick(self) -> Self {
        self.cases(20).tries(10).seed(1).no_regressions()
    }
}

#[track_caller]
fn assert_shows(text: &impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// The message of the panic that `work` must end in.
#[track_caller]
fn panic_of<R>(work: impl FnOnce() -> R) -> String {
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    let payload = result.err().expect("it should have panicked");
    match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(payload) => payload.downcast::<&str>().unwrap().to_string(),
    }
}
