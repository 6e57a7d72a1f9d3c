//! A program's own part in allocation: its hooks, and its wrappers around our `malloc`.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::runtime::context::{self, with_runtime};
use crate::runtime::handler;
use crate::sys::given::Given;
use crate::sys::overrides::{self, OnFree, OnMalloc};
use crate::sys::unwinder;

/// How many frames may lie between here and a wrapper's caller.
const DEEPEST_WRAPPER: usize = 12;

/// The program has a hook or a wrapper, or a signal's handler that must not allocate has run.
static TAKES_PART: AtomicBool = AtomicBool::new(false);
/// TSan has room for as many.
static INSTALLED: [OnceLock<(OnMalloc, OnFree)>; 5] = [const { OnceLock::new() }; 5];
/// The addresses of the functions that the program has put in the place of ours.
static WRAPPERS: OnceLock<Vec<usize>> = OnceLock::new();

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
    let is_function = |&address: &usize| unwinder::function_at(address + 1) == address;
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
    take_part();
    let place = INSTALLED.iter().position(|place| place.set(pair).is_ok());
    place.map_or(0, |index| index as c_int + 1)
}

pub fn take_part() {
    TAKES_PART.store(true, Relaxed);
}

#[inline(always)]
pub fn takes_part() -> bool {
    TAKES_PART.load(Relaxed) && !context::current().is_busy()
}

fn installed() -> impl Iterator<Item = (OnMalloc, OnFree)> {
    INSTALLED.iter().map_while(OnceLock::get).copied()
}

#[cold]
pub fn after_malloc(block: Given, size: usize, pc: usize) {
    handler::check_allocation(pc);
    let hooks = overrides::on_malloc().into_iter();
    (hooks.chain(installed().map(|pair| pair.0))).for_each(|hook| hook(block, size));
}

#[cold]
pub fn before_free(block: Given, pc: usize) {
    handler::check_allocation(pc);
    let hooks = overrides::on_free().into_iter();
    (hooks.chain(installed().map(|pair| pair.1))).for_each(|hook| hook(block));
}

/// Whether the program wants the block to live on.
#[inline(always)]
pub fn keeps(block: Given) -> bool {
    overrides::ignores_free()
        .is_some_and(|hook| !block.is_null() && !context::current().is_busy() && hook(block) != 0)
}

/// Who has called the program's wrapper, if `caller` serves one: it may be libc.
#[cold]
pub fn past_wrappers(mut caller: usize) -> usize {
    let Some(wrappers) = WRAPPERS.get().filter(|all| !all.is_empty()) else {
        return caller;
    };
    let (mut frames, mut was_wrapper) = (0, false);
    let visit = |frame: unwinder::Frame| {
        let is_wrapper = wrappers.contains(&frame.function());
        if was_wrapper && !is_wrapper {
            caller = frame.pc();
            return false;
        }
        (frames, was_wrapper) = (frames + 1, is_wrapper);
        frames <= DEEPEST_WRAPPER
    };
    with_runtime(|_| unwinder::walk(visit));
    caller
}
