//! The functions that install a signal's handler.

use std::ffi::c_int;

use libc::{SIG_ERR, SIG_IGN, sighandler_t};

use super::ranges::check;
use crate::runtime::fatal;
use crate::runtime::signal::replace;
use crate::sys::given::Given;
use crate::sys::signal::default_action;
use crate::turns::pool;

fn set_handler(
    signal: c_int,
    handler: sighandler_t,
    real: impl FnOnce(c_int, sighandler_t) -> sighandler_t,
) -> sighandler_t {
    pool::scatter();
    replace(signal, Some(handler), |new| {
        real(signal, new.unwrap_or(SIG_IGN))
    })
}

intercept! {
    fn sigaction(signal: c_int, new: Given<libc::sigaction>, old: Given<libc::sigaction>) -> c_int
        = |real, pc| {
        // The mask in the middle is mostly room to spare.
        check((), pc, |ranges, ()| {
            ranges.read_value(new.cast::<[usize; 2]>());
            ranges.write_value(old);
        });
        if !new.is_null() {
            pool::scatter();
        }
        let (mut action, mut status) = (new.get(), 0);
        let before = replace(signal, action.map(|action| action.sa_sigaction), |handler| {
            if let Some((action, handler)) = action.as_mut().zip(handler) {
                action.sa_sigaction = handler;
            }
            status = real(signal, action.as_mut().map_or(Given::NULL, Given::of), old);
            (status == 0).then(|| old.get()).flatten().map_or(SIG_ERR, |old| old.sa_sigaction)
        });
        if status == 0 && old.get().is_some_and(|old| old.sa_sigaction == fatal::handler()) {
            old.set(default_action());
        } else if before != SIG_ERR {
            old.set(libc::sigaction { sa_sigaction: before, ..old.read() });
        }
        status
    };

    fn signal(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
    fn bsd_signal(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
    fn sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
    fn __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
    fn sigset(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
}
