//! Runs the test that its argument names, or lists them all.

#![allow(unused, unexpected_cfgs)]

use std::time::Duration;

mod shim;
// The modules of tests, and `TESTS`.
include!("ported.rs");

fn setting(name: &str) -> Option<u32> {
    std::env::var(name).ok()?.parse().ok()
}

fn time_limit() -> Duration {
    Duration::from_secs(setting("SECONDS_LIMIT").unwrap_or(10).into())
}

/// Says what one model has taken.
fn report(schedules: u64, time: Duration, is_covered: bool) {
    println!("model {schedules} {} {is_covered}", time.as_secs_f64());
}

fn main() {
    match std::env::args().nth(1) {
        Some(name) => TESTS.iter().find(|test| test.0 == name).expect("a test").1(),
        None => TESTS.iter().for_each(|test| println!("{}", test.0)),
    }
}
