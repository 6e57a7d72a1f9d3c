// expect: race
// shows: data race on the environment
// std's lock keeps its own calls apart, and not those that go straight to libc.

use std::env;
use support::*;

unsafe extern "C" {
    safe fn tzset();
}

fn set(name: &str) {
    unsafe { env::set_var(name, "1") }; // side A
}

fn main() {
    unordered(|| set("ONE"), || assert!(env::var("ONE").is_ok()));
    unordered(|| assert!(env::vars().count() > 0), || set("TWO"));
    unordered(|| drop(env::var("TWO")), || set("THREE"));
    unordered(|| set("FOUR"), || set("FIVE"));
    let zone = || tzset(); // side A
    in_turn(zone, || set("SIX"));
}
