//! What inline assembly does past us and libc: atomic operations, and system calls.

use std::ffi::{c_int, c_long, c_void};

use racewatch_abi::atomic::Order;
use racewatch_rt::{Effect, Ignore};

use super::{channel, mmap, poll};
use crate::runtime::context::with_thread;
use crate::sys::symbol::Caller;
use crate::turns;

/// Programs' addresses lie below this.
const ADDRESS_LIMIT: usize = 1 << 47;
/// A result from here up is an error's number, negated.
const FIRST_ERROR: usize = -4095_isize as usize;

export!("globl", "__racewatch_assembly_release", release);
export!("globl", "__racewatch_assembly_acquire", acquire);
export!("globl", "__racewatch_system_call_begin", begin);
export!("globl", "__racewatch_system_call_end", end);

/// Makes the edge of an atomic operation but no access, since the pointer may be only a value.
fn order(address: usize, size: usize, effect: Effect, caller: Caller) {
    if address < ADDRESS_LIMIT - size {
        with_thread(|thread| {
            thread.begin_ignoring(Ignore::Accesses);
            thread.atomic(address, size, caller.pc(), || ((), effect));
            thread.end_ignoring(Ignore::Accesses);
        });
    }
}

extern "C" fn release(address: usize, size: usize, caller: Caller) {
    turns::atomic::before_locked_instruction(caller.pc());
    order(address, size, Effect::Update(Order::Release), caller);
}

extern "C" fn acquire(address: usize, size: usize, caller: Caller) {
    order(address, size, Effect::Load(Order::Acquire), caller);
    turns::atomic::after_assembly(address, caller.pc());
}

extern "C" fn begin(number: c_long, first: usize, second: usize, caller: Caller) {
    use libc::{SYS_connect, SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_shutdown};
    use libc::{SYS_sendmmsg, SYS_sendmsg, SYS_sendto, SYS_write, SYS_writev};
    #[allow(non_upper_case_globals)]
    match number {
        SYS_write | SYS_writev | SYS_pwrite64 | SYS_pwritev | SYS_pwritev2 | SYS_sendto
        | SYS_sendmsg | SYS_sendmmsg | SYS_connect | SYS_shutdown => {
            turns::io::before_output(first as c_int);
            channel::release(first as c_int);
        }
        libc::SYS_close => {
            channel::release(first as c_int);
            channel::retire(first as c_int);
        }
        libc::SYS_epoll_ctl => channel::release_to_epoll(),
        libc::SYS_munmap => mmap::unmapping(first, second, caller.pc()),
        _ => {}
    }
}

extern "C" fn end(number: c_long, first: usize, second: usize, result: usize, caller: Caller) {
    use libc::{SYS_accept, SYS_accept4, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_read};
    use libc::{SYS_readv, SYS_recvfrom, SYS_recvmmsg, SYS_recvmsg};
    #[allow(non_upper_case_globals)]
    match number {
        _ if result >= FIRST_ERROR => {}
        SYS_read | SYS_readv | SYS_pread64 | SYS_preadv | SYS_preadv2 | SYS_recvfrom
        | SYS_recvmsg | SYS_recvmmsg | SYS_accept | SYS_accept4 => {
            with_thread(|thread| channel::acquire(thread, first as c_int));
        }
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 if result > 0 => {
            with_thread(|thread| channel::acquire_from_epoll(thread, first as c_int));
        }
        libc::SYS_poll | libc::SYS_ppoll => {
            poll::polled(result as c_int, first, second, caller.pc());
        }
        libc::SYS_mmap => _ = mmap::mapped(result as *mut c_void, 0, second),
        _ => {}
    }
}
