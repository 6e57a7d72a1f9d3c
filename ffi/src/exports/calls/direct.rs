//! System calls that we make for the program, with no function of libc behind them.
//!
//! They need no look-up, since the runtime makes them from everywhere, even inside `dlsym`.

use std::ffi::{c_int, c_long};

use super::call::Arguments;
use super::table;
use crate::exports::intercept::kernel_thread;
use crate::runtime::context;
use crate::sys::kernel;
use crate::sys::symbol::Caller;
use crate::turns;

/// Makes a call without its row.
#[inline(always)]
fn plain(number: c_long, arguments: Arguments, pc: usize) -> isize {
    // SAFETY: these are the arguments of `syscall()`, which gives them to the kernel as they are.
    let real = || unsafe { kernel::call(number, arguments) };
    let answer = turns::is_on().then(|| turns::futex::answer(number, arguments, pc, &real));
    kernel::with_errno(answer.flatten().unwrap_or_else(real))
}

fn checked(number: c_long, arguments: Arguments, pc: usize) -> isize {
    kernel_thread::before_system_call(number);
    match table::find(number).filter(|_| !context::current().is_busy()) {
        Some(row) => row.make(arguments, pc, |arguments| plain(number, arguments, pc)),
        None => plain(number, arguments, pc),
    }
}

macro_rules! system_calls {
    ($($binding:literal $symbol:literal: $name:ident = $how:ident;)+) => {$(
        export!($binding, $symbol, $name);

        #[allow(clippy::too_many_arguments)]
        extern "C" fn $name(
            number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize,
            caller: Caller,
        ) -> isize {
            $how(number, [a, b, c, d, e, f], caller.pc())
        }
    )+};
}

// They have no frame. The build leads the runtime's own calls of `syscall` to the second.
system_calls! {
    "weak" "__racewatch_libc_syscall": syscall = checked;
    "globl" "__racewatch_plain_syscall": own_syscall = plain;
}

fn map(hint: usize, size: usize, options: [c_int; 3], at: usize, pc: usize) -> isize {
    let [access, flags, fd] = options.map(|option| option as usize);
    checked(libc::SYS_mmap, [hint, size, access, flags, fd, at], pc)
}

intercept! {
    fn mmap(hint: usize, size: usize, access: c_int, flags: c_int, fd: c_int, at: usize) -> isize
        = |_, pc| map(hint, size, [access, flags, fd], at, pc);
    fn mmap64(hint: usize, size: usize, access: c_int, flags: c_int, fd: c_int, at: usize) -> isize
        = |_, pc| map(hint, size, [access, flags, fd], at, pc);
    fn munmap(start: usize, size: usize) -> isize
        = |_, pc| checked(libc::SYS_munmap, [start, size, 0, 0, 0, 0], pc);

    fn mremap(old: usize, old_size: usize, size: usize, flags: c_int, target: usize) -> isize
        = |_, pc| {
        // The last argument is variadic, and holds rubbish unless the flags call for it.
        let wanted = flags & (libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP) != 0;
        let target = if wanted { target } else { 0 };
        checked(libc::SYS_mremap, [old, old_size, size, flags as usize, target, 0], pc)
    };
}

intercept! {
    // It has one argument too many for a row. The row of `recvfrom` has all the others.
    fn __recvfrom_chk(fd: usize, to: usize, size: usize, room: usize, flags: usize, from: usize, length: usize)
        -> isize = |real, pc| {
        let (arguments, row) = ([fd, to, size, flags, from, length], table::find(libc::SYS_recvfrom));
        let make = |_| real(fd, to, size, room, flags, from, length);
        row.map_or_else(|| make(arguments), |row| row.make(arguments, pc, make))
    };
}
