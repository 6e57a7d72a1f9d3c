// expect: race
//! The locks that std takes for itself order nothing of the program's.
use std::io::{Read, Write, stderr, stdin, stdout};
use std::{env, panic};

use support::*;

fn around(call: impl Fn() + Sync, first: fn(*mut u32), second: fn(*mut u32)) {
    let value = Shared::new(0);
    let early = || {
        first(value.get());
        call();
    };
    in_turn(early, || {
        call();
        second(value.get());
    });
}

fn panics() {
    assert!(panic::catch_unwind(|| panic!("on purpose")).is_err());
}

#[rustfmt::skip]
fn main() {
    unsafe {
        // The first of these also sets up the stream.
        around(|| println!(), |it| *it = 1, |it| *it = 2); // side A
        around(|| eprintln!(), |it| *it = 1, |it| *it = 2); // side B
        around(|| stdout().flush().unwrap(), |it| *it = 1, |it| *it = 2); // side C
        around(|| stderr().write_all(b"\n").unwrap(), |it| *it = 1, |it| *it = 2); // side D
        around(|| stdin().read_exact(&mut []).unwrap(), |it| *it = 1, |it| *it = 2); // side E
        around(|| drop(env::var("HOME")), |it| *it = 1, |it| *it = 2); // side F
        around(|| env::set_var("SET", "1"), |it| *it = 1, |it| *it = 2); // side G
        around(|| drop(env::vars_os()), |it| *it = 1, |it| *it = 2); // side H
        around(panics, |it| *it = 1, |it| *it = 2); // side I
        around(|| panic::set_hook(Box::new(|_| {})), |it| *it = 1, |it| *it = 2); // side J
        around(panics, |it| *it = 1, |it| *it = 2); // side K

        // What is formatted is read under the lock.
        around(|| println!(), |it| *it = 1, |it| println!("{}", *it)); // side L
        around(|| println!(), |it| println!("{}", *it), |it| *it = 2); // side M
    }

    // Hooks run side by side.
    static PANICS: Shared<u32> = Shared::new(0);
    panic::set_hook(Box::new(|_| unsafe { *PANICS.get() += 1 })); // side N
    in_turn(panics, panics);
}
