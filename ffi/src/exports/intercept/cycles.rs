//! The processor's cycle counter, which a search makes virtual.

use iced_x86::Register::{RAX, RDX};

use crate::sys::code::Frame;
use crate::sys::symbol::Caller;
use crate::turns::time;

export!("globl", "__racewatch_cycles", cycles);
saving_all!("__racewatch_cycles_in_place", in_place);

extern "C" fn cycles(real: u64, caller: Caller) -> u64 {
    time::cycles(caller.pc()).unwrap_or(real)
}

extern "C" fn in_place(frame: &mut Frame<()>) {
    if let Some(cycles) = time::cycles(frame.pc) {
        frame.registers.set(RAX, cycles & u64::from(u32::MAX));
        frame.registers.set(RDX, cycles >> 32);
    }
}
