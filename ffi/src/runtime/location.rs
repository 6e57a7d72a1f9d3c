//! The program's atomics, on which the runtime performs the operations itself.
//!
//! It uses real atomic instructions, since code that is not instrumented and other processes may
//! share the location.

use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use racewatch_abi::atomic::{Order, Update};
use racewatch_events::AtomicKind;
use racewatch_rt::Transfer;

use crate::sys::given::Given;

/// An atomic of the program.
#[derive(Clone, Copy)]
pub struct Location {
    pub address: Given<u8>,
    pub size: u8,
    /// Whether it races with an atomic of another size.
    pub one_size: bool,
}

/// Evaluates `$narrow` with `$atomic` of the location's size, or `$wide` for 16 bytes.
macro_rules! sized {
    ($location:expr, |$atomic:ident| $narrow:expr, $wide:expr) => {
        sized!(@ $location, $atomic, $narrow, $wide, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    (@ $location:expr, $atomic:ident, $narrow:expr, $wide:expr, $($size:literal $type:ident),+) => {
        match $location.size {
            $($size => {
                // SAFETY: the program was about to use the location as an atomic of this size.
                let $atomic = unsafe { $type::from_ptr($location.address.raw().cast()) };
                $narrow
            })+
            _ => $wide,
        }
    };
}

impl Location {
    #[inline(always)]
    pub fn load(self) -> u128 {
        sized!(self, |atomic| atomic.load(SeqCst).into(), self.load_wide())
    }

    #[inline(always)]
    pub fn store(self, value: u128, order: Order) {
        let order = if order == Order::SeqCst {
            SeqCst
        } else {
            Release
        };
        sized!(self, |atomic| atomic.store(value as _, order), {
            self.update(Update::Swap, value);
        })
    }

    #[inline(always)]
    pub fn compare_exchange(self, expected: u128, new: u128) -> u128 {
        sized!(
            self,
            |atomic| match atomic.compare_exchange(expected as _, new as _, SeqCst, SeqCst) {
                Ok(old) | Err(old) => old.into(),
            },
            self.compare_exchange_wide(expected, new)
        )
    }

    #[inline(always)]
    pub fn update(self, update: Update, operand: u128) -> u128 {
        let addend = match update {
            Update::Add => operand,
            Update::Sub => operand.wrapping_neg(),
            Update::Swap => return self.swap(operand),
            _ => return self.update_in_loop(update, operand),
        };
        sized!(
            self,
            |atomic| atomic.fetch_add(addend as _, SeqCst).into(),
            self.update_in_loop(update, operand)
        )
    }

    #[inline(always)]
    fn swap(self, value: u128) -> u128 {
        sized!(
            self,
            |atomic| atomic.swap(value as _, SeqCst).into(),
            self.update_in_loop(Update::Swap, value)
        )
    }

    #[inline(never)]
    fn update_in_loop(self, update: Update, operand: u128) -> u128 {
        let mut old = self.load();
        loop {
            let seen = self.compare_exchange(old, compute(update, old, operand, self.size));
            if seen == old {
                return old;
            }
            old = seen;
        }
    }

    /// An aligned vector load is atomic on processors with AVX, and works on read-only memory.
    fn load_wide(self) -> u128 {
        if !is_x86_feature_detected!("avx") {
            return self.compare_exchange_wide(0, 0);
        }
        let value: std::arch::x86_64::__m128i;
        // SAFETY: the location is an aligned atomic of 16 bytes.
        unsafe {
            std::arch::asm!("vmovdqa {}, [{}]", out(xmm_reg) value, in(reg) self.address.raw());
            std::mem::transmute(value)
        }
    }

    fn compare_exchange_wide(self, expected: u128, new: u128) -> u128 {
        let (mut low, mut high) = (expected as u64, (expected >> 64) as u64);
        // SAFETY: the location is an aligned atomic of 16 bytes. LLVM reserves `rbx`, so it is put
        // back.
        unsafe {
            std::arch::asm!(
                "xchg rsi, rbx",
                "lock cmpxchg16b [rdi]",
                "mov rbx, rsi",
                in("rdi") self.address.raw(),
                inout("rsi") new as u64 => _,
                in("rcx") (new >> 64) as u64,
                inout("rax") low,
                inout("rdx") high,
                options(nostack),
            );
        }
        u128::from(high) << 64 | u128::from(low)
    }

    /// What a trail keeps of an operation that found `old` and left `new`.
    #[inline(always)]
    pub fn transfer(self, kind: AtomicKind, order: Order, old: u128, new: u128) -> Transfer {
        let mask = u64::MAX >> (64 - 8 * self.size.min(8));
        let [old, new] = [old, new].map(|value| value as u64 & mask);
        Transfer {
            kind,
            order,
            old,
            new,
        }
    }

    /// The address and the size. A wild pointer faults here, where the thread holds no lock yet.
    #[inline(always)]
    pub fn probe(self) -> (usize, usize) {
        // SAFETY: it only reads.
        unsafe {
            std::arch::asm!("cmp byte ptr [{}], 0", in(reg) self.address.raw(), options(readonly, nostack))
        };
        (self.address.addr(), self.size.into())
    }
}

/// The new value, of which only `size` bytes count.
#[inline(always)]
pub fn compute(update: Update, old: u128, operand: u128, size: u8) -> u128 {
    let signed = |value: &u128| (value << (128 - 8 * size as u32)) as i128;
    match update {
        Update::Swap => operand,
        Update::Add => old.wrapping_add(operand),
        Update::Sub => old.wrapping_sub(operand),
        Update::And => old & operand,
        Update::Nand => !(old & operand),
        Update::Or => old | operand,
        Update::Xor => old ^ operand,
        Update::SignedMax => std::cmp::max_by_key(old, operand, signed),
        Update::SignedMin => std::cmp::min_by_key(old, operand, signed),
        Update::UnsignedMax => old.max(operand),
        Update::UnsignedMin => old.min(operand),
    }
}
