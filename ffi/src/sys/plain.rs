//! libc's commonest routines without their checks, for the runtime itself and for code whose
//! ranges our own pass has checked.
//!
//! Each symbol jumps through a pointer. Until the runtime has started, that leads to a slow routine
//! of our own, which needs no look-up.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::given::Given;

macro_rules! plain {
    ($($name:ident($($type:ty),+) -> $result:ty = $pointer:ident or $early:ident;)+) => {
        $(
            static $pointer: AtomicPtr<c_void> = AtomicPtr::new($early as *mut c_void);
            symbol!("globl", concat!("__racewatch_plain_", stringify!($name)),
                ["jmp [rip + {0}]"], sym $pointer);

            #[inline(always)]
            pub fn $name() -> extern "C" fn($($type),+) -> $result {
                // SAFETY: both routines that the pointer may lead to have this type.
                unsafe { std::mem::transmute($pointer.load(Relaxed)) }
            }
        )+

        /// Switches to libc's routines.
        pub fn resolve() {
            $(point(&$pointer, concat!(stringify!($name), "\0"));)+
        }
    };
}

plain! {
    memcpy(Given<u8>, Given<u8>, usize) -> Given<u8> = MEMCPY or early_move;
    memmove(Given<u8>, Given<u8>, usize) -> Given<u8> = MEMMOVE or early_move;
    memset(Given<u8>, c_int, usize) -> Given<u8> = MEMSET or early_fill;
    memcmp(Given<u8>, Given<u8>, usize) -> c_int = MEMCMP or early_compare;
    bcmp(Given<u8>, Given<u8>, usize) -> c_int = BCMP or early_compare;
    strlen(Given<u8>) -> usize = STRLEN or early_length;
}

fn point(pointer: &AtomicPtr<c_void>, name: &str) {
    let name = CStr::from_bytes_with_nul(name.as_bytes()).expect("it ends with a NUL");
    let address = super::symbol::next_definition(name, c"");
    if !address.is_null() {
        pointer.store(address, Relaxed);
    }
}

// The reads below are volatile, or the optimiser would turn each loop into the routine itself.

extern "C" fn early_move(to: Given<u8>, from: Given<u8>, size: usize) -> Given<u8> {
    let copy = |at| to.at(at).set(from.at(at).read_volatile());
    match to.addr() < from.addr() {
        true => (0..size).for_each(copy),
        false => (0..size).rev().for_each(copy),
    }
    to
}

extern "C" fn early_fill(to: Given<u8>, mut byte: c_int, size: usize) -> Given<u8> {
    let byte = Given::of(&mut byte);
    (to.each(size)).for_each(|to| to.set(byte.read_volatile() as u8));
    to
}

extern "C" fn early_compare(left: Given<u8>, right: Given<u8>, size: usize) -> c_int {
    let byte = |start: Given<u8>, at| c_int::from(start.at(at).read_volatile());
    let mut differences = (0..size).map(|at| byte(left, at) - byte(right, at));
    differences.find(|&difference| difference != 0).unwrap_or(0)
}

extern "C" fn early_length(text: Given<u8>) -> usize {
    let bytes = text.each(usize::MAX).map(Given::read_volatile);
    bytes.take_while(|&byte| byte != 0).count()
}
