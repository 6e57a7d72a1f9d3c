//! All that we assume about glibc's private layouts. `ffi/tests/glibc.rs` checks each against the
//! running one.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use super::given::Given;

/// How often the destructors of thread-specific data run.
pub const DESTRUCTOR_ROUNDS: usize = 4;
/// The signal that cancels a thread at once.
pub const SIGCANCEL: c_int = 32;

/// Bits in the first word of a `pthread_once_t`.
pub const ONCE_IN_PROGRESS: u32 = 1;
pub const ONCE_DONE: u32 = 2;

/// The size of the header before a block of the heap.
pub const BLOCK_HEADER: usize = 8;
/// Nearly the most to which glibc raises the size from which a block is a mapping of its own.
pub const LARGEST_IN_HEAP: usize = 31 << 20;

/// So many words at the top of a stack hold the record of its thread.
pub const THREAD_RECORD_WORDS: usize = 512;

/// Another thread may be changing it.
fn field(object: Given, offset: usize) -> c_int {
    object.field(offset).read_volatile()
}

/// What a mutex was made as. C11's `mtx_t` is one too.
#[derive(Clone, Copy)]
pub struct MutexKind(c_int);

impl MutexKind {
    pub fn of(mutex: Given) -> Self {
        Self(field(mutex, 16))
    }

    pub fn is_destroyed(self) -> bool {
        self.0 == -1
    }

    pub fn is_recursive(self) -> bool {
        self.0 & 3 == libc::PTHREAD_MUTEX_RECURSIVE
    }

    /// Whether the kernel takes part in locking it, to change its owner's priority.
    pub fn has_protocol(self) -> bool {
        const INHERIT_OR_PROTECT: c_int = 32 | 64;
        !self.is_destroyed() && self.0 & INHERIT_OR_PROTECT != 0
    }

    /// Whether it refuses a wrong use with an error.
    pub fn is_checked(self) -> bool {
        const ROBUST: c_int = 16;
        self.is_recursive() || self.0 & 3 == libc::PTHREAD_MUTEX_ERRORCHECK || self.0 & ROBUST != 0
    }
}

/// The kernel's name for the thread that holds the mutex, or 0.
pub fn mutex_owner(mutex: Given) -> c_int {
    field(mutex, 8)
}

pub fn rwlock_has_writer(lock: Given) -> bool {
    field(lock, 24) != 0
}

/// Whether it is of the one kind whose readers wait behind writers.
pub fn rwlock_prefers_writers(lock: Given) -> bool {
    field(lock, 48) == 2
}

/// Whether `address`, which lies in `block`, is that by which `malloc`'s lists know the chunk after it.
/// A chunk begins with the last word of the block before.
pub fn may_name_next_chunk(address: usize, block: Range<usize>) -> bool {
    address != block.start
        && address % (2 * BLOCK_HEADER) == 0
        && address + BLOCK_HEADER >= block.end
}

/// Whether a block of the heap is a mapping of its own.
pub fn is_mapping(block: Given) -> bool {
    let header = block.before::<usize>(BLOCK_HEADER);
    header.read() & 2 != 0
}

/// The padding after `__mask_was_saved`, which the short buffer of `pthread_cleanup_push` has too.
pub fn spare_in_jump_buffer(buffer: Given) -> Given<u32> {
    buffer.field(68)
}

/// The end and the size of the stack that the attributes name. Without a stack of the program's, the
/// end that glibc keeps is null.
fn stack_of(attributes: &libc::pthread_attr_t) -> (usize, usize) {
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: it only copies two fields.
    unsafe { libc::pthread_attr_getstack(attributes, &mut start, &mut size) };
    (start.addr().wrapping_add(size), size)
}

/// Whether the attributes supply the memory of the stack.
pub fn has_own_stack(attributes: &libc::pthread_attr_t) -> bool {
    stack_of(attributes).0 != 0
}

/// The size of the stack that the attributes ask glibc to allocate, if they name one.
pub fn asked_stack_size(attributes: &libc::pthread_attr_t) -> Option<usize> {
    let (end, size) = stack_of(attributes);
    (end == 0 && size != 0).then_some(size)
}

/// Whether a copy of the words from `start` on holds a thread's record. That starts with its own
/// address (the x86-64 ABI for thread-locals), and keeps it for as long as glibc keeps the stack.
pub fn holds_thread_record(start: usize, words: &[usize]) -> bool {
    let mut addresses = (start..).step_by(size_of::<usize>());
    words.iter().any(|&word| addresses.next() == Some(word))
}

/// The sizes of the guard and the stack that attributes ask for. A size of 0 is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape(Option<[usize; 2]>);

impl Shape {
    /// Gives nothing if they ask for more: such as a detached thread, a policy, a mask or processors.
    pub fn of(attributes: &libc::pthread_attr_t) -> Option<Self> {
        // SAFETY: it holds only numbers and pointers.
        let words: [usize; 7] = unsafe { std::mem::transmute(*attributes) };
        let [_, flags, guard, stack, size, extension, _] = words;
        (flags as c_int == 0 && stack == 0 && extension == 0).then_some(Self(Some([guard, size])))
    }
}

/// An entry of `__pthread_keys`, which glibc exports for debuggers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Key {
    /// Counts how often it was created and deleted.
    uses: usize,
    destructor: Option<extern "C" fn(*mut c_void)>,
}

/// The keys of thread-specific data, with their destructors. A new key is the lowest that is free.
pub fn keys_in_use(
    table: Given<Key>,
) -> impl Iterator<Item = (libc::pthread_key_t, Option<extern "C" fn(*mut c_void)>)> {
    const KEYS: usize = 1024;
    let used = (table.each(KEYS).map(Given::read_volatile)).take_while(|key| key.uses != 0);
    (0..)
        .zip(used)
        .filter_map(|(key, it)| (it.uses % 2 == 1).then_some((key, it.destructor)))
}
