//! The atomic operations of inline assembly.

use racewatch_abi::atomic::Order;
use racewatch_rt::{Effect, Ignore};

use crate::runtime::context::with_thread;
use crate::sys::code::Frame;
use crate::sys::symbol::Caller;
use crate::turns;

/// Programs' addresses lie below this.
const ADDRESS_LIMIT: usize = 1 << 47;

export!("globl", "__racewatch_assembly_release", release);
export!("globl", "__racewatch_assembly_acquire", acquire);
saving_all!("__racewatch_assembly_release_in_place", release_in_place);
saving_all!("__racewatch_assembly_acquire_in_place", acquire_in_place);

/// Makes the edge of an atomic operation but no access, since the pointer may be only a value.
pub fn order(address: usize, size: usize, effect: Effect, pc: usize) {
    if address < ADDRESS_LIMIT - size {
        with_thread(|thread| {
            thread.begin_ignoring(Ignore::Accesses);
            thread.atomic(address, size, pc, || ((), effect));
            thread.end_ignoring(Ignore::Accesses);
        });
    }
}

extern "C" fn release(address: usize, size: usize, caller: Caller) {
    turns::atomic::before_locked_instruction(address, caller.pc());
    order(address, size, Effect::Update(Order::Release), caller.pc());
}

extern "C" fn acquire(address: usize, size: usize, caller: Caller) {
    order(address, size, Effect::Load(Order::Acquire), caller.pc());
    turns::atomic::after_assembly(address, caller.pc());
}

extern "C" fn release_in_place(frame: &Frame<usize>) {
    release(frame.kept, 1, Caller::at(frame.pc));
}

extern "C" fn acquire_in_place(frame: &Frame<usize>) {
    acquire(frame.kept, 1, Caller::at(frame.pc));
}
