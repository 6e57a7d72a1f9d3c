//! Tells the runtime a thread's whole name, before std cuts it to the kernel's 15 bytes.
//!
//! std copies `min(length, 15)` bytes of the name into a buffer, perhaps by way of a second one,
//! and hands that to `pthread_setname_np`. Where it does otherwise, nothing is inserted, and the
//! runtime learns the short name from that call.

use racewatch_abi::entry::NAME_THREAD;

use super::access::Routine;
use super::runtime;
use crate::llvm::{Builder, Module, Opcode, Value};

pub fn announce(module: &Module<'_>) {
    let Some(set_name) = module.function("pthread_setname_np") else {
        return;
    };
    let context = module.context();
    let calls = set_name.users().filter(|user| {
        // The runtime gives the name to the calling thread.
        user.callee_name() == set_name.name()
            && user.argument_count() == 2
            && user.operand(0).callee_name() == "pthread_self"
    });
    let copies: Vec<_> = calls
        .flat_map(|call| copies_into(call.operand(1), 2))
        .collect();
    for copy in copies {
        if let Some(length) = uncut_length(copy.operand(2)) {
            let builder = Builder::before(context, copy, copy.location());
            let arguments = [copy.operand(1), length];
            runtime::call(module, &builder, NAME_THREAD, context.void(), &arguments);
        }
    }
}

/// The copies that fill `buffer` from outside the frame, through at most `buffers` buffers.
fn copies_into(buffer: Value<'_>, buffers: u32) -> Vec<Value<'_>> {
    if buffers == 0 || buffer.opcode() != Opcode::Alloca {
        return Vec::new();
    }
    buffer
        .users()
        .filter(|&user| Routine::called_by(user) == Some(Routine::Copy))
        .filter(|copy| copy.operand(0) == buffer)
        .flat_map(|copy| match copy.operand(1).opcode() {
            Opcode::Alloca => copies_into(copy.operand(1), buffers - 1),
            _ => vec![copy],
        })
        .collect()
}

fn uncut_length(cut: Value<'_>) -> Option<Value<'_>> {
    match cut.callee_name() {
        "llvm.umin.i64" => cut.operand(1).as_integer().map(|_| cut.operand(0)),
        // LLVM 19 notes that the loop which it turned into the copy runs at least once.
        "llvm.umax.i64" => uncut_length(cut.operand(0)),
        _ => None,
    }
}
