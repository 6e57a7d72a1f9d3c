//! A program's own part in allocation: its hooks, and its wrappers around our `malloc`.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::runtime::context::{self, with_runtime};
use crate::sys::overrides::{self, OnFree, OnMalloc};

/// How many frames may lie between here and a wrapper's caller.
const DEEPEST_WRAPPER: usize = 12;

/// The program has a hook or a wrapper.
static TAKES_PART: AtomicBool = AtomicBool::new(false);
/// TSan has room for as many.
static INSTALLED: [OnceLock<(OnMalloc, OnFree)>; 5] = [const { OnceLock::new() }; 5];
/// The addresses of the functions that the program has put in the place of ours.
static WRAPPERS: OnceLock<Vec<usize>> = OnceLock::new();

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(usize, usize) -> c_int, argument: usize) -> c_int;
    safe fn _Unwind_FindEnclosingFunction(address: usize) -> usize;
    fn _Unwind_GetIP(frame: usize) -> usize;
    fn _Unwind_GetRegionStart(frame: usize) -> usize;
}

macro_rules! address {
    ($prefix:literal $name:literal) => {{
        unsafe extern "C" {
            #[link_name = concat!($prefix, $name)]
            fn function();
        }
        // Two declarations may be one function, which the optimiser would rule out.
        std::hint::black_box(function as *const () as usize)
    }};
}

/// For each function, its two overridable symbols, each with our own definition.
macro_rules! definitions {
    ($($name:literal)+) => { [$(
        (address!("" $name), address!("__interceptor_trampoline_" $name)),
        (address!("__interceptor_" $name), address!("___interceptor_" $name)),
    )+] };
}

pub fn start() {
    let all = definitions!("malloc" "calloc" "realloc" "free");
    let replaced = all.into_iter().filter(|(linked, ours)| linked != ours);
    // In an executable that is not position-independent, the address may be only a stub's.
    let is_function = |&address: &usize| _Unwind_FindEnclosingFunction(address + 1) == address;
    let wrappers = replaced.map(|(linked, _)| linked).filter(is_function);
    let has_wrappers = !WRAPPERS.get_or_init(|| wrappers.collect()).is_empty();
    let has_hooks = overrides::on_malloc().is_some() || overrides::on_free().is_some();
    TAKES_PART.fetch_or(has_wrappers || has_hooks, Relaxed);
}

/// Returns how many pairs there are now, or 0.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_install_malloc_and_free_hooks(
    on_malloc: Option<OnMalloc>,
    on_free: Option<OnFree>,
) -> c_int {
    let Some(pair) = on_malloc.zip(on_free) else {
        return 0;
    };
    TAKES_PART.store(true, Relaxed);
    let place = INSTALLED.iter().position(|place| place.set(pair).is_ok());
    place.map_or(0, |index| index as c_int + 1)
}

#[inline(always)]
pub fn takes_part() -> bool {
    TAKES_PART.load(Relaxed) && !context::current().is_busy()
}

fn installed() -> impl Iterator<Item = (OnMalloc, OnFree)> {
    INSTALLED.iter().map_while(OnceLock::get).copied()
}

#[cold]
pub fn after_malloc(block: *mut c_void, size: usize) {
    let hooks = overrides::on_malloc().into_iter();
    (hooks.chain(installed().map(|pair| pair.0))).for_each(|hook| hook(block, size));
}

#[cold]
pub fn before_free(block: *mut c_void) {
    let hooks = overrides::on_free().into_iter();
    (hooks.chain(installed().map(|pair| pair.1))).for_each(|hook| hook(block));
}

/// Whether the program wants the block to live on.
#[inline(always)]
pub fn keeps(block: *mut c_void) -> bool {
    overrides::ignores_free()
        .is_some_and(|hook| !block.is_null() && !context::current().is_busy() && hook(block) != 0)
}

struct Walk {
    frames: usize,
    is_past_wrapper: bool,
    caller: usize,
}

/// Who has called the program's wrapper, if `caller` serves one: it may be libc.
#[cold]
pub fn past_wrappers(caller: usize) -> usize {
    extern "C" fn visit(frame: usize, walk: usize) -> c_int {
        // SAFETY: it is the walk below, which nothing else uses meanwhile.
        let walk = unsafe { &mut *(walk as *mut Walk) };
        // SAFETY: the unwinder has passed the frame.
        let (pc, function) = unsafe { (_Unwind_GetIP(frame), _Unwind_GetRegionStart(frame)) };
        let is_wrapper = WRAPPERS.get().is_some_and(|all| all.contains(&function));
        let is_found = walk.is_past_wrapper && !is_wrapper;
        if is_found {
            walk.caller = pc;
        }
        walk.frames += 1;
        walk.is_past_wrapper = is_wrapper;
        (is_found || walk.frames > DEEPEST_WRAPPER).into()
    }
    let mut walk = Walk {
        frames: 0,
        is_past_wrapper: false,
        caller,
    };
    if WRAPPERS.get().is_some_and(|all| !all.is_empty()) {
        // SAFETY: the callback takes the walk for what it is.
        with_runtime(|_| unsafe { _Unwind_Backtrace(visit, &raw mut walk as usize) });
    }
    walk.caller
}
