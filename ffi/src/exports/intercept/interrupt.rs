//! Calls that interrupt a thread.

use std::ffi::{c_int, c_uint};

use libc::{pid_t, pthread_t};

use crate::exports::libraries::signal_waits::{self, Target};
use crate::runtime::handler::{Arrival, sending};
use crate::turns::{self, signal::send};

intercept! {
    fn raise(signal: c_int) -> c_int = |real, _| {
        turns::pool::scatter();
        sending(Arrival::Invited, || real(signal))
    };
    fn pthread_kill(thread: pthread_t, signal: c_int) -> c_int = |real, pc| {
        signal_waits::sending(signal, Target::Thread(thread));
        match thread == super::thread::pthread_self() {
            true => send(signal, pc, || sending(Arrival::Invited, || real(thread, signal))),
            false => send(signal, pc, || real(thread, signal)),
        }
    };
    fn kill(process: pid_t, signal: c_int) -> c_int = |real, pc| {
        signal_waits::sending_to(process, signal);
        let real = || sending(Arrival::Sent, || real(process, signal));
        match turns::is_on() && process == std::process::id() as pid_t {
            true => send(signal, pc, real),
            false => real(),
        }
    };
    fn pthread_cancel(handle: pthread_t) -> c_int
        = |real, pc| turns::thread::cancel(handle, pc, || real(handle));
    // Their frames give the crash that follows its line.
    fn abort() = |real, _| real();
    fn __assert_fail(text: usize, file: usize, line: c_uint, function: usize)
        = |real, _| real(text, file, line, function);
}
