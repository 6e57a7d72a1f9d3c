//! C++'s `operator new` and `operator delete`. libstdc++'s would call `malloc` from a frame that is
//! not on the call stack, and the program's line would be lost.
//!
//! As the standard asks, most forms only call another, which may be the program's. A library's
//! replacement comes after ours in the loader's search, so each form first looks for one.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use racewatch_abi::entry::FRAME_OF_STD;

use crate::exports::entry;
use crate::runtime::context;
use crate::sys::failure;
use crate::sys::module;
use crate::sys::symbol::Caller;

macro_rules! forms {
    ($($name:ident: $($line:literal),+ $(=> $function:path)?;)+) => {
        /// For each form, the address of a library's replacement or 0.
        #[allow(non_upper_case_globals)]
        mod replaced {
            $(pub static $name: super::AtomicUsize = super::AtomicUsize::new(0);)+
        }
        $(symbol!("weak", concat!("__racewatch_libc_", stringify!($name)),
            ["mov rax, [rip + {0}]", "test rax, rax", "jz 2f", "jmp rax", "2:", $($line),+],
            sym replaced::$name $(, sym $function)?);)+

        fn each_form(visit: impl Fn(&str, &AtomicUsize)) {
            $(visit(concat!(stringify!($name), "\0"), &replaced::$name);)+
        }
    };
}

forms! {
    _Znwm: "movq xmm0, [rsp]", "jmp {1}" => new;
    _ZnwmSt11align_val_t: "movq xmm0, [rsp]", "jmp {1}" => new_aligned;
    _Znam: "jmp _Znwm@PLT";
    _ZnamSt11align_val_t: "jmp _ZnwmSt11align_val_t@PLT";

    _ZdlPv: "jmp free@PLT";
    _ZdlPvm: "jmp _ZdlPv@PLT";
    _ZdlPvRKSt9nothrow_t: "jmp _ZdlPv@PLT";
    _ZdaPv: "jmp _ZdlPv@PLT";
    _ZdaPvm: "jmp _ZdaPv@PLT";
    _ZdaPvRKSt9nothrow_t: "jmp _ZdaPv@PLT";
    _ZdlPvSt11align_val_t: "jmp free@PLT";
    _ZdlPvmSt11align_val_t: "mov rsi, rdx", "jmp _ZdlPvSt11align_val_t@PLT";
    _ZdlPvSt11align_val_tRKSt9nothrow_t: "jmp _ZdlPvSt11align_val_t@PLT";
    _ZdaPvSt11align_val_t: "jmp _ZdlPvSt11align_val_t@PLT";
    _ZdaPvmSt11align_val_t: "mov rsi, rdx", "jmp _ZdaPvSt11align_val_t@PLT";
    _ZdaPvSt11align_val_tRKSt9nothrow_t: "jmp _ZdaPvSt11align_val_t@PLT";
}

/// Finds the libraries' replacements. The C++ library's forms are none, and neither are those of an
/// allocator, whose `malloc` we have taken the place of.
pub fn start() {
    let passed_over = [c"_ZSt15get_new_handlerv", c"malloc"].map(module::defining);
    each_form(|name, replacement| {
        let name = CStr::from_bytes_with_nul(name.as_bytes()).expect("it ends with a NUL");
        let address = module::next_definition(name);
        if !passed_over.iter().any(|module| module.contains(&address)) {
            replacement.store(address, Relaxed);
        }
    });
}

/// A function of the C++ library, if the program has been linked with it.
macro_rules! linked {
    ($name:literal -> $result:ty) => {{
        let address = linked_address!($name);
        // SAFETY: it is the address of a function of that type, or 0.
        unsafe { transmute::<usize, Option<extern "C" fn() -> $result>>(address) }
    }};
}

thread_local! {
    /// A form that must not throw is calling one that may.
    static MUST_NOT_THROW: Cell<bool> = const { Cell::new(false) };
}

/// Exceptions pass through here: no frame has anything to drop.
fn obtain(caller: Caller, attempt: impl Fn() -> *mut c_void) -> *mut c_void {
    let depth = entry::enter(caller.pc() | FRAME_OF_STD);
    let mut block = attempt();
    while block.is_null() && !MUST_NOT_THROW.get() {
        let handler = linked!("_ZSt15get_new_handlerv" -> Option<extern "C" fn()>);
        match handler
            .or_else(|| loaded(c"_ZSt15get_new_handlerv", false))
            .and_then(|get| get())
        {
            Some(handler) => handler(),
            None => throw_bad_alloc(),
        }
        block = attempt();
    }
    context::current().state.depth.set(depth);
    block
}

/// A function of a libstdc++ that the program is not linked with, such as a plug-in's.
fn loaded<R>(name: &CStr, may_load: bool) -> Option<extern "C" fn() -> R> {
    let flags = libc::RTLD_LAZY | if may_load { 0 } else { libc::RTLD_NOLOAD };
    // SAFETY: both are C strings, and the callers know the type.
    unsafe {
        let library = libc::dlopen(c"libstdc++.so.6".as_ptr(), flags);
        let function = (!library.is_null()).then(|| libc::dlsym(library, name.as_ptr()))?;
        transmute::<*mut c_void, Option<extern "C" fn() -> R>>(function)
    }
}

fn throw_bad_alloc() -> ! {
    let throw = linked!("_ZSt17__throw_bad_allocv" -> ());
    let throw = throw.or_else(|| loaded(c"_ZSt17__throw_bad_allocv", true));
    throw.inspect(|throw| throw());
    failure::fail(format_args!(
        "`operator new` has failed, and no C++ library can throw"
    ))
}

extern "C" fn new(size: usize, caller: Caller) -> *mut c_void {
    // SAFETY: it takes any size.
    obtain(caller, || unsafe { libc::malloc(size.max(1)) })
}

extern "C" fn new_aligned(size: usize, alignment: usize, caller: Caller) -> *mut c_void {
    obtain(caller, || {
        let mut block = std::ptr::null_mut();
        // SAFETY: it checks the alignment, and stores the block only if there is one.
        unsafe { libc::posix_memalign(&mut block, alignment.max(size_of::<usize>()), size.max(1)) };
        block
    })
}

/// Only C++ can catch, so these are the library's. After a static link there are none, and a
/// failure gives null without asking the `new_handler`.
macro_rules! nothrow {
    ($($name:ident($($argument:ident),+) = $throwing:ident;)+) => { intercept! {$(
        fn $name($($argument: usize,)+ tag: usize) -> usize = |real, _| {
            unsafe extern "C" {
                safe fn $throwing($($argument: usize),+) -> usize;
            }
            if next!($name).exists() {
                return real($($argument,)+ tag);
            }
            MUST_NOT_THROW.set(true);
            let block = $throwing($($argument),+);
            MUST_NOT_THROW.set(false);
            block
        };
    )+} };
}

nothrow! {
    _ZnwmRKSt9nothrow_t(size) = _Znwm;
    _ZnamRKSt9nothrow_t(size) = _Znam;
    _ZnwmSt11align_val_tRKSt9nothrow_t(size, alignment) = _ZnwmSt11align_val_t;
    _ZnamSt11align_val_tRKSt9nothrow_t(size, alignment) = _ZnamSt11align_val_t;
}
