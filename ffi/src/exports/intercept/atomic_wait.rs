//! The half of `std::atomic::wait` that libstdc++ 16 and later have in the library. Barriers,
//! latches and semaphores rest on it.
//!
//! The library's own loads the atomic, unseen and always with acquire order, and hands the value to
//! the header. Ours hands back no value, which the interface allows. The header then loads the
//! atomic itself, with the order that the program has asked for.
//!
//! We do all the work ourselves, since with `-static-libstdc++` our definitions are the only ones.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst, fence};

use libc::{FUTEX_PRIVATE_FLAG, FUTEX_WAIT_BITSET, FUTEX_WAKE, SYS_futex, timespec};

use crate::sys::errno::keeping_errno;
use crate::sys::failure::fail;
use crate::sys::given::Given;
use crate::turns;

const TRACK_CONTENTION: u32 = 2;
const DO_SPIN: u32 = 4;
const SPIN_ONLY: u32 = 8;
const FUTEX_SIZE: u8 = 4;
const NANOSECONDS: i64 = 1_000_000_000;

/// `std::__detail::__wait_args_base`.
#[repr(C)]
struct Arguments {
    flags: u32,
    _order: c_int,
    /// The wait lasts while the word holds this.
    old: u64,
    slot: Option<&'static Slot>,
    /// The atomic, or the `notifications` that stand in for it.
    word: *mut u32,
    size: u8,
}

/// `std::__detail::__wait_result_type`.
#[repr(C)]
struct Outcome {
    value: u64,
    /// The lowest says that there is a value.
    bits: u8,
}

/// What the atomics at some addresses share.
#[repr(align(64))]
struct Slot {
    waiters: AtomicU32,
    /// The futex of the atomics that cannot be one themselves.
    notifications: AtomicU32,
}

impl Slot {
    /// It goes by the offset in a page, which is the same in a replay.
    fn of(atomic: *mut u32) -> &'static Self {
        static SLOTS: [Slot; 256] = [const {
            Slot {
                waiters: AtomicU32::new(0),
                notifications: AtomicU32::new(0),
            }
        }; 256];
        &SLOTS[atomic.addr() / 4 % SLOTS.len()]
    }
}

impl Arguments {
    /// The flags carry the version of the interface.
    fn check_version(&self) {
        if self.flags & !(TRACK_CONTENTION | DO_SPIN | SPIN_ONLY) != 0 {
            let flags = self.flags;
            fail(format_args!(
                "this libstdc++ waits on atomics in an unknown way (flags {flags:#x})"
            ));
        }
    }
}

/// Returns whether a slot stands in for the atomic. After the first call, `atomic` is null.
fn stand_in(arguments: &mut Arguments, atomic: *mut u32) -> bool {
    if atomic == arguments.word && arguments.size == FUTEX_SIZE {
        return false;
    }
    let slot = *arguments.slot.get_or_insert_with(|| Slot::of(atomic));
    (arguments.word, arguments.size) = (slot.notifications.as_ptr(), FUTEX_SIZE);
    arguments.old = slot.notifications.load(SeqCst).into();
    true
}

/// `deadline` is in nanoseconds of the monotonic clock.
fn wait(atomic: *mut u32, arguments: &Arguments, deadline: Option<i64>) -> Outcome {
    arguments.check_version();
    let (word, old) = (arguments.word, arguments.old as u32);
    let timed_out = if arguments.flags & SPIN_ONLY != 0 {
        Given::in_register(word.expose_provenance())
            .atomic()
            .load(SeqCst)
            == old
    } else {
        let waiters = &Slot::of(atomic).waiters;
        waiters.fetch_add(1, SeqCst);
        let timed_out = sleep(word, old, deadline);
        waiters.fetch_sub(1, SeqCst);
        timed_out
    };
    Outcome {
        value: arguments.old,
        bits: u8::from(timed_out) << 1,
    }
}

/// Returns whether the deadline has passed.
fn sleep(word: *mut u32, old: u32, deadline: Option<i64>) -> bool {
    let time = deadline.map(|time| timespec {
        tv_sec: time.max(0) / NANOSECONDS,
        tv_nsec: time.max(0) % NANOSECONDS,
    });
    let time = time.as_ref().map_or(ptr::null(), ptr::from_ref);
    let operation = FUTEX_WAIT_BITSET | FUTEX_PRIVATE_FLAG;
    keeping_errno(|| {
        // SAFETY: the kernel checks the word, and the time outlives the call.
        let result = unsafe { libc::syscall(SYS_futex, word, operation, old, time, 0, u32::MAX) };
        result < 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::ETIMEDOUT)
    })
}

/// The atomic may be gone already, so it is not read.
fn notify(atomic: *mut u32, all: bool, arguments: &Arguments) {
    arguments.check_version();
    let slot = Slot::of(atomic);
    let (word, all) = if arguments.size == FUTEX_SIZE {
        (atomic, all)
    } else {
        slot.notifications.fetch_add(1, SeqCst);
        (slot.notifications.as_ptr(), true)
    };
    // Either a waiter sees the store that this tells of, or this sees the waiter.
    fence(SeqCst);
    // To a search it is a step even if nobody waits.
    if slot.waiters.load(SeqCst) != 0 || turns::is_on() {
        let (operation, count) = (
            FUTEX_WAKE | FUTEX_PRIVATE_FLAG,
            if all { c_int::MAX } else { 1 },
        );
        // SAFETY: the kernel only compares the address.
        keeping_errno(|| unsafe { libc::syscall(SYS_futex, word, operation, count) });
    }
}

intercept! {
    fn _ZNSt8__detail11__wait_args19_M_setup_proxy_waitEPKv(
        arguments: &mut Arguments,
        atomic: *mut u32,
    ) -> bool = |_, _| stand_in(arguments, atomic);

    fn _ZNSt8__detail11__wait_implEPKvRNS_16__wait_args_baseE(
        atomic: *mut u32,
        arguments: &Arguments,
    ) -> Outcome = |_, _| wait(atomic, arguments, None);

    fn _ZNSt8__detail17__wait_until_implEPKvRNS_16__wait_args_baseERKNSt6chrono8durationIlSt5ratioILl1ELl1000000000EEEE(
        atomic: *mut u32,
        arguments: &Arguments,
        deadline: &i64,
    ) -> Outcome = |_, _| wait(atomic, arguments, Some(*deadline));

    fn _ZNSt8__detail13__notify_implEPKvbRKNS_16__wait_args_baseE(
        atomic: *mut u32,
        all: bool,
        arguments: &Arguments,
    ) = |_, _| notify(atomic, all, arguments);
}
