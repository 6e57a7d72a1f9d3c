//! Address randomisation. Without it, hashes of addresses come out the same in each run, and as they
//! do under gdb.

use std::fs;

pub const WARNING: &str = "address randomisation cannot be turned off here, so a schedule whose steps \
    depend on addresses may not repeat; in Docker, `--security-opt seccomp=unconfined` allows it";

/// Asks for that or for the opposite, for the programs that we start. Returns whether they are
/// randomised.
pub fn arrange(is_wanted: bool) -> bool {
    // SAFETY: the call takes no pointer.
    let persona = |new: i32| unsafe { libc::personality((new as u32).into()) };
    // It only asks.
    let current = || persona(-1).max(0);
    persona(match is_wanted {
        true => current() & !libc::ADDR_NO_RANDOMIZE,
        false => current() | libc::ADDR_NO_RANDOMIZE,
    });
    let setting = || fs::read_to_string("/proc/sys/kernel/randomize_va_space");
    current() & libc::ADDR_NO_RANDOMIZE == 0 && !setting().is_ok_and(|it| it.trim() == "0")
}
