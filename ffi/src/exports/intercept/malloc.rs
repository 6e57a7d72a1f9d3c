//! The malloc family. The blocks are glibc's own, so whatever allocates is asked for by glibc's version.
//!
//! libc and the loader guard their own blocks with locks that we cannot see: one thread's `printf`
//! allocates the buffer that another's `fclose` frees. So their allocations are no writes, and their
//! frees are not checked. Reports still know the blocks, and a use after such a free is found.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::OnceLock;

use racewatch_rt::Ignore;

use super::freed_mappings::{self, Leaving};
use super::{loader, malloc_hooks};
use crate::runtime::context::{Inside, with_runtime, with_thread};
use crate::runtime::process::runtime;
use crate::sys::blocks::glibcs;
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;
use crate::sys::glibc::{self, BLOCK_HEADER, LARGEST_IN_HEAP};
use crate::sys::kernel::PAGE;
use crate::sys::module;

const LIBC: usize = 0;
const LOADER: usize = 1;

/// The addresses of libc and of the loader.
static SYSTEM: OnceLock<[Range<usize>; 2]> = OnceLock::new();

thread_local! {
    static FREES_FOR_PROGRAM: Cell<bool> = const { Cell::new(false) };
}

/// Says whether the blocks that libc frees now are the program's, as in `freeaddrinfo`.
pub fn check_frees_of_libc(checks: bool) {
    FREES_FOR_PROGRAM.set(checks);
}

pub fn start() {
    SYSTEM.get_or_init(|| [module::of_libc(), module::defining(c"__tls_get_addr")]);
}

/// Only the latest mappings that were freed are watched. glibc keeps blocks in its heap, where all
/// are, up to the size of the largest mapping that has been freed.
pub fn keep_large_blocks_in_heap() {
    keeping_errno(|| (glibcs().free)((glibcs().malloc)(LARGEST_IN_HEAP)));
}

/// A call of one of the functions here.
#[derive(Clone, Copy)]
struct Call {
    pc: usize,
    caller: usize,
}

impl Call {
    #[cold]
    fn past_wrappers(self) -> Self {
        let caller = malloc_hooks::past_wrappers(self.caller);
        Self { caller, ..self }
    }

    #[inline(always)]
    fn is_from(self, module: usize) -> bool {
        SYSTEM
            .get()
            .is_some_and(|system| system[module].contains(&self.caller))
    }

    #[inline(always)]
    fn is_internal(self) -> bool {
        self.is_from(LIBC) || self.is_from(LOADER)
    }
}

/// Whether `caller` lies in libc or the loader.
pub fn is_internal(caller: usize) -> bool {
    Call { pc: 0, caller }.is_internal()
}

fn with_header(block: Given, size: usize) -> Range<usize> {
    block.addr() - BLOCK_HEADER..block.addr() + size
}

#[inline(always)]
fn allocated(block: Given, size: usize, call: Call) -> Given {
    if block.is_null() {
        return block;
    }
    match malloc_hooks::takes_part() {
        true => allocated_with_hooks(block, size, call),
        false => record(block, size, call),
    }
    block
}

#[cold]
#[inline(never)]
fn allocated_with_hooks(block: Given, size: usize, call: Call) {
    record(block, size, call.past_wrappers());
    malloc_hooks::after_malloc(block, size, call.pc);
}

#[inline(always)]
fn record(block: Given, size: usize, call: Call) {
    crate::turns::allocated(block.addr()..block.addr() + size, || !call.is_internal());
    let known = match call.is_internal() {
        true => allocated_internally(block, size, call),
        false => with_thread(|thread| thread.allocate(block.addr(), size, call.pc)),
    };
    if known.is_none() {
        forget(with_header(block, size));
    }
}

#[inline(never)]
fn allocated_internally(block: Given, size: usize, call: Call) -> Option<()> {
    if call.is_from(LOADER) {
        loader::on_allocation();
    }
    with_thread(|thread| {
        thread.begin_ignoring(Ignore::Accesses);
        thread.allocate(block.addr(), size, call.pc);
        thread.end_ignoring(Ignore::Accesses);
    })
}

/// For a block that no thread is charged with, which must not inherit the fate of an earlier one.
#[cold]
fn forget(range: Range<usize>) {
    // Inside the runtime only libc allocates like this, and never under the lock of a page.
    if with_runtime(|runtime| runtime.detector.forget(range.clone())).is_none() {
        runtime().inspect(|runtime| runtime.detector.forget(range));
    }
}

fn block_size(block: Given) -> Option<usize> {
    runtime()?.detector.block_size(block.addr())
}

/// Accounts for a block that is about to be freed: afterwards another thread may have it. Returns
/// whether it is a mapping of its own.
#[inline(always)]
fn freeing(block: Given, mut call: Call) -> bool {
    if block.is_null() {
        return false;
    }
    if malloc_hooks::takes_part() {
        malloc_hooks::before_free(block, call.pc);
        call = call.past_wrappers();
    }
    if call.is_internal() && !FREES_FOR_PROGRAM.get() {
        forget(block.addr()..block.addr() + block_size(block).unwrap_or(0));
    }
    crate::turns::freed(block.addr());
    with_thread(|thread| thread.free(block.addr(), call.pc));
    glibc::is_mapping(block)
}

#[cold]
#[inline(never)]
fn free_mapping(block: Given) {
    let bytes = with_header(block, block_size(block).unwrap_or(0));
    let hold = |inside: Inside| freed_mappings::hold(inside, block.addr(), bytes);
    if keeping_errno(|| with_runtime(hold)) != Some(true) {
        leaving(block);
        (glibcs().free)(block);
    }
}

#[cold]
fn leaving(block: Given) -> Option<Leaving> {
    let bytes = with_header(block, block_size(block).unwrap_or(0));
    with_runtime(|inside| Leaving::new(inside, block.addr(), bytes.clone())).unwrap_or_else(|| {
        forget(bytes);
        None
    })
}

fn reallocate(old: Given, size: usize, call: Call) -> Given {
    let old_size = (!old.is_null()).then(|| block_size(old)).flatten();
    let leaving = freeing(old, call).then(|| leaving(old)).flatten();
    let new = (glibcs().realloc)(old, size);
    if let Some(leaving) = leaving.filter(|_| new.addr() != old.addr()) {
        keeping_errno(|| leaving.reclaim());
    }
    if let Some(old_size) = old_size.filter(|_| new.is_null() && size != 0) {
        // It failed, and the old block lives on.
        allocated(old, old_size, call);
    }
    allocated(new, size, call)
}

intercept! {
    fn malloc(size: usize) -> Given
        = |_, pc, caller| allocated((glibcs().malloc)(size), size, Call { pc, caller });

    fn calloc(count: usize, size: usize) -> Given = |_, pc, caller| {
        allocated((glibcs().calloc)(count, size), count.wrapping_mul(size), Call { pc, caller })
    };

    fn memalign(alignment: usize, size: usize) -> Given = |_, pc, caller| {
        allocated((glibcs().memalign)(alignment, size), size, Call { pc, caller })
    };

    fn aligned_alloc@"GLIBC_2.16"(alignment: usize, size: usize) -> Given = |real, pc, caller| {
        allocated(real(alignment, size), size, Call { pc, caller })
    };

    fn posix_memalign(result: Given<Given>, alignment: usize, size: usize) -> c_int = |_, pc, caller| {
        if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
            return libc::EINVAL;
        }
        let block = keeping_errno(|| (glibcs().memalign)(alignment, size));
        allocated(block, size, Call { pc, caller });
        if block.is_null() {
            return libc::ENOMEM;
        }
        result.set(block);
        0
    };

    fn valloc(size: usize) -> Given
        = |_, pc, caller| allocated((glibcs().memalign)(PAGE, size), size, Call { pc, caller });

    fn pvalloc@"GLIBC_2.2.5"(size: usize) -> Given = |real, pc, caller| {
        allocated(real(size), size.wrapping_add(PAGE - 1) & !(PAGE - 1), Call { pc, caller })
    };

    fn realloc(block: Given, size: usize) -> Given
        = |_, pc, caller| reallocate(block, size, Call { pc, caller });

    // glibc's would make the call its own. The `realloc` may be the program's.
    fn reallocarray@"GLIBC_2.26"(block: Given, count: usize, size: usize) -> Given = |real, _| {
        match count.checked_mul(size) {
            // SAFETY: it asks of the block what `reallocarray` does.
            Some(size) => Given::in_register(unsafe { libc::realloc(block.raw(), size) } as usize),
            None => real(block, count, size),
        }
    };

    fn free(block: Given) = |_, pc, caller| {
        if malloc_hooks::keeps(block) {
            return;
        }
        match freeing(block, Call { pc, caller }) {
            true => free_mapping(block),
            false => (glibcs().free)(block),
        }
    };

    // The bytes past the size that was asked for may still be marked as freed.
    fn malloc_usable_size@"GLIBC_2.2.5"(block: Given) -> usize = |real, _| {
        let asked = (!block.is_null()).then(|| block_size(block)).flatten();
        asked.unwrap_or_else(|| real(block))
    };
}
