//! The symbols through which instrumented code reaches the runtime.
//!
//! No function here unwinds. Each takes its return address as the site of the event, so calls must
//! be neither merged nor made as tail calls.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::ops::Range;
use std::ptr;

/// Every symbol of this module starts so.
pub const PREFIX: &str = "__racewatch_";

/// Starts a symbol that only marks a program. The rest names an object or a static library in it
/// that is not instrumented.
pub const UNSEEN: &str = "__racewatch_unseen_";
/// Ends such a symbol if some of the library's objects are instrumented.
pub const UNSEEN_PART: &str = ".part";

/// Starts the symbol of an interceptor that a link gives its plain name, which is the rest, only if
/// the function is in one of the system's libraries.
pub const IF_LINKED: &str = "__racewatch_if_linked_";
/// Starts the name that each interceptor has beside its plain one.
pub const TRAMPOLINE: &str = "__interceptor_trampoline_";

/// The shadow map: [`MAP_SIZE`](crate::shadow::MAP_SIZE) bytes.
pub const MAP: &str = "__racewatch_map";
/// A thread-local [`ThreadState`], in the static TLS block.
pub const THREAD: &str = "__racewatch_thread";

/// `void (ptr address, i64 size)`: checks a plain read of any size and alignment.
pub const READ: &str = "__racewatch_read";
/// `void (ptr address, i64 size)`: checks a plain write of any size and alignment.
pub const WRITE: &str = "__racewatch_write";
/// [`READ`] in the `preserve_most` convention, for use after an inlined hit test has missed.
pub const READ_MISS: &str = "__racewatch_read_miss";
/// [`WRITE`] in the `preserve_most` convention, for use after an inlined hit test has missed.
pub const WRITE_MISS: &str = "__racewatch_write_miss";
/// Each of these sizes, after [`READ_MISS`] or [`WRITE_MISS`], names a faster
/// `void (ptr address, ptr slot)`.
pub const MISS_SIZES: [u64; 4] = [1, 2, 4, 8];
/// The size and alignment of such a slot. Each call has its own, which is zero at first. The runtime keeps
/// the number of the site there.
pub const SITE_SLOT: usize = 4;
/// After the size, it names the same in the C convention. That is faster where few values are live.
pub const IN_C_CONVENTION: &str = "_c";

/// With one of [`GROUP_SIZES`] and maybe [`IN_C_CONVENTION`], it names a `void (ptr address, i64 bits)`:
/// [`READ_MISS`] for each of the [`members`].
pub const READ_GROUP: &str = "__racewatch_read_group";
/// [`READ_GROUP`] for writes.
pub const WRITE_GROUP: &str = "__racewatch_write_group";
/// The sizes that the members of a group can have.
pub const GROUP_SIZES: [u64; 5] = [1, 2, 4, 8, 16];
/// The most that it can have.
pub const GROUP_MEMBERS: usize = u64::BITS as usize;

/// The addresses of a group's accesses: `bits` has one for each `size` bytes from `address` on.
#[inline(always)]
pub fn members(address: usize, mut bits: u64, size: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = NonZeroU64::new(bits)?.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(address + index * size)
    })
}

/// `void (i64 start, i64 end, i64 pattern)`: checks the plain reads that a loop has made between
/// two addresses, in an encoded [`Pattern`].
pub const READ_SWEEP: &str = "__racewatch_read_sweep";
/// [`READ_SWEEP`] for writes.
pub const WRITE_SWEEP: &str = "__racewatch_write_sweep";
/// [`READ_SWEEP`] in the `preserve_most` convention, for a loop that goes on: see [`Pieces`].
pub const READ_PIECE: &str = "__racewatch_read_piece";
/// [`READ_PIECE`] for writes.
pub const WRITE_PIECE: &str = "__racewatch_write_piece";

/// [`RENEWAL_SLOTS`] bytes. Each says how often the locals that use it may still call [`RENEW`].
pub const RENEWALS: &str = "__racewatch_renewals";
/// The size of [`RENEWALS`].
pub const RENEWAL_SLOTS: usize = 1 << 16;
/// `void (ptr start, ptr end, i64 slot)`, `preserve_most`: new locals begin in this part of the
/// stack, so their accesses are not to hit on those of the locals that were there before.
pub const RENEW: &str = "__racewatch_renew";

/// `i64 (ptr return_address)`: pushes a frame, and returns the depth from before.
pub const ENTER: &str = "__racewatch_enter";
/// `void (ptr return_address)`, `preserve_most`: pushes a frame when `depth >= capacity`.
pub const ENTER_MISS: &str = "__racewatch_enter_miss";

/// `i128 (ptr address, i32 descriptor)`: performs an atomic load.
///
/// Values travel zero-extended. The descriptor is an encoded
/// [`Descriptor`](crate::atomic::Descriptor).
pub const ATOMIC_LOAD: &str = "__racewatch_atomic_load";
/// `void (ptr address, i32 descriptor, i128 value)`: performs an atomic store.
pub const ATOMIC_STORE: &str = "__racewatch_atomic_store";
/// `i128 (ptr address, i32 descriptor, i128 operand)`: performs a read-modify-write, and returns
/// the old value.
pub const ATOMIC_UPDATE: &str = "__racewatch_atomic_update";
/// `i128 (ptr address, i32 descriptor, i128 expected, i128 new)`: performs a compare-exchange, and
/// returns the old value. It succeeded if all 128 bits equal `expected`: a spurious failure sets one
/// above the value.
pub const ATOMIC_COMPARE_EXCHANGE: &str = "__racewatch_atomic_compare_exchange";
/// `void (i32 order)`: performs a fence between threads.
pub const FENCE: &str = "__racewatch_fence";
/// `void (i32 order)`: stands for a `SeqCst` fence that binds only the compiler.
pub const COMPILER_FENCE: &str = "__tsan_atomic_signal_fence";

/// `void ()`: libtest is about to start a test's thread.
pub const TEST_SPAWN: &str = "__racewatch_test_spawn";
/// `void (ptr panic)`: the calling thread's test has returned, or its thread is about to. If the test
/// has a finding, this calls `void panic(ptr text, i64 length, ptr location)`, and so unwinds.
pub const TEST_END: &str = "__racewatch_test_end";

/// `void (ptr name, i64 length)`: gives the calling thread's whole name, of which the kernel keeps
/// only 15 bytes. The name ends at `length` or at a NUL.
pub const NAME_THREAD: &str = "__racewatch_name_thread";

/// `i32 ()`: stops looking at what the calling thread does, accesses and synchronisation alike.
/// Returns the argument for [`UNHIDE`]. The thread must not block for long in between.
pub const HIDE: &str = "__racewatch_hide";
/// `void (i32 hidden)`: undoes one [`HIDE`].
pub const UNHIDE: &str = "__racewatch_unhide";

/// `void (i64 on)`: says whether the accesses that follow are made by code on the built-in list.
pub const LISTED: &str = "__racewatch_listed";

/// `i32 (i32 kind, ptr start, i64 size, ptr frame)`: begins a [`PrivateCall`] of std, whose locks lie
/// in these bytes, and whose own locals lie below `frame`. Returns the argument for [`PRIVATE_END`].
pub const PRIVATE_BEGIN: &str = "__racewatch_private_begin";
/// `void (i32 begun)`: ends that call, and all that began after it.
pub const PRIVATE_END: &str = "__racewatch_private_end";
/// `void ()`: ends all of the thread's private calls, and makes their edges the program's.
pub const PRIVATE_GIVE_UP: &str = "__racewatch_private_give_up";

/// `i32 (ptr block, i64 size)`: the program's own global allocator is about to run, and to free the
/// block unless its size is 0. Returns the first argument for [`ALLOCATOR_END`].
pub const ALLOCATOR_BEGIN: &str = "__racewatch_allocator_begin";
/// `void (i32 begun, ptr block, i64 size, ptr old, i64 old_size)`: it has run, and has made the block
/// unless its size is 0. If the block is null, it has failed, and the old one lives on.
pub const ALLOCATOR_END: &str = "__racewatch_allocator_end";
/// `i32 ()`: a method of `GlobalAlloc` is about to run, which the program may also call by name.
pub const ALLOCATOR_METHOD_BEGIN: &str = "__racewatch_allocator_method_begin";
/// `void (i32 begun, ptr block, i64 size)`: it has run, and has made the block unless that is null
/// or its size is 0.
pub const ALLOCATOR_METHOD_END: &str = "__racewatch_allocator_method_end";
/// `void ()`: Rust code is about to call an allocator in another language.
pub const FOREIGN_ALLOCATION: &str = "__racewatch_foreign_allocation";

/// `void (ptr address, i64 size)`: assembly is about to write what may be an atomic.
pub const ASSEMBLY_RELEASE: &str = "__racewatch_assembly_release";
/// `void (ptr address, i64 size)`: assembly has read what may be an atomic.
pub const ASSEMBLY_ACQUIRE: &str = "__racewatch_assembly_acquire";
/// `void (i64 number, i64, i64, i64, i64, i64, i64)`: assembly is about to make a system call with
/// these arguments.
pub const SYSTEM_CALL_BEGIN: &str = "__racewatch_system_call_begin";
/// The same with `i64 result` after the number: it has returned.
pub const SYSTEM_CALL_END: &str = "__racewatch_system_call_end";
/// `i64 (i64 cycles)`: gives what the program is to see of a reading of the cycle counter.
pub const CYCLES: &str = "__racewatch_cycles";
/// Any of the last five with this ending changes no other register and no flag. The word at the top of its
/// caller's stack is the address or the number, a system call has the kernel's registers, and a reading
/// is in `edx` and `eax`.
pub const IN_PLACE: &str = "_in_place";

/// This prefix and the name of one of [`PLAIN_ROUTINES`] is libc's routine, without the check that
/// the runtime adds to it.
pub const PLAIN: &str = "__racewatch_plain_";
/// The routines whose ranges instrumented code checks itself.
pub const PLAIN_ROUTINES: [&str; 6] = ["memcpy", "memmove", "memset", "memcmp", "bcmp", "strlen"];

/// Set in the return address of a function that consists of std's code alone. Its accesses are put
/// down to the innermost caller that does not, since that is the line that a user wants to know.
pub const FRAME_OF_STD: usize = 1 << 62;
/// The bits of a frame that are its return address.
pub const FRAME_ADDRESS: usize = (1 << crate::shadow::ADDRESS_BITS) - 1;

/// Which bytes of a sweep were accessed: the first `run` of each `stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// The size of one access, for reports; 0 if it is too large.
    pub size: u8,
    /// At least 1, and at most `stride`.
    pub run: u16,
    /// The distance between the starts of two runs.
    pub stride: u16,
}

impl Pattern {
    /// As instrumented code passes it.
    pub const fn encode(self) -> u64 {
        ((self.stride - self.run) as u64) << 24 | (self.run as u64) << 8 | self.size as u64
    }

    /// Undoes [`encode`](Self::encode).
    #[inline(always)]
    pub const fn decode(bits: u64) -> Self {
        let run = (bits >> 8) as u16;
        Self {
            size: bits as u8,
            run,
            stride: run + (bits >> 24) as u16,
        }
    }
}

/// How a loop that may last long is checked: in a *piece* after each [`ROUNDS`](Self::ROUNDS) rounds,
/// so that little is unchecked if the process ends first. Each piece, and the sweep at the end, names
/// all that the loop has touched so far, and has this beside its [`Pattern`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pieces {
    /// The loop has none.
    None,
    /// Its addresses rise.
    Rising,
    /// Its addresses fall.
    Falling,
}

impl Pieces {
    /// A power of two.
    pub const ROUNDS: usize = 4096;
    /// What one round touches spans at most so many strides.
    pub const REACH: usize = 32;

    /// The bits to add to an encoded [`Pattern`].
    pub const fn encode(self) -> u64 {
        (self as u64) << 40
    }

    /// The part of a sweep with the encoded `pattern` that no earlier piece has checked for sure.
    #[inline(always)]
    pub fn unchecked(pattern: u64, range: Range<usize>) -> Range<usize> {
        let stride = usize::from(Pattern::decode(pattern).stride);
        let latest = (Self::ROUNDS + Self::REACH) * stride;
        match pattern >> 40 {
            _ if range.len() <= latest => range,
            0 => range,
            1 => range.start + (range.len() - latest) / stride * stride..range.end,
            _ => range.start..range.start + latest,
        }
    }
}

/// A call in which std synchronises for its own sake, and promises the program no order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrivateCall {
    /// Its locks order what happens inside such calls, and nothing else.
    Exclusive,
    /// It takes its lock as a reader, and so follows no other such call.
    Shared,
    /// It sets up a static of std's, once. Its accesses are not checked.
    Setup,
    /// It drops what other threads have left. All its atomics order it after them, but only until
    /// it ends, unless it has passed something on to the program.
    Disposal,
}

impl PrivateCall {
    /// Every kind, in the order of its number.
    pub const ALL: [Self; 4] = [Self::Exclusive, Self::Shared, Self::Setup, Self::Disposal];
}

/// The part of a thread's state that instrumented code reads and writes in line.
///
/// A function keeps the call stack like this:
///
/// ```text
/// entry:        d = depth
///               if d < capacity { depth = d + 1; frames[d] = return address } else { ENTER_MISS }
/// landing pad:  depth = d + 1
/// return:       depth = d
/// ```
///
/// Since depths are restored and not counted down, frames that were unwound need no event.
#[repr(C)]
#[derive(Debug)]
pub struct ThreadState {
    /// The [`stamp`](crate::shadow::stamp) of the thread's current epoch.
    pub stamp: Cell<u64>,
    /// The number of frames on the call stack.
    pub depth: Cell<usize>,
    /// The number of frames that `frames` has room for.
    pub capacity: Cell<usize>,
    /// Return addresses, outermost first.
    pub frames: Cell<*mut usize>,
    /// The runtime's own: the number of the planes that have the thread's reads of shared words.
    pub plane: Cell<usize>,
}

impl Default for ThreadState {
    fn default() -> Self {
        Self {
            stamp: Cell::new(crate::shadow::stamp(0)),
            depth: Cell::new(0),
            capacity: Cell::new(0),
            frames: Cell::new(ptr::null_mut()),
            plane: Cell::new(0),
        }
    }
}
