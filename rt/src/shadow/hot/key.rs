//! What a hot record serves.

use crate::shadow::Span;

const SIZE: u64 = 0x3f;
const ONE_SIZE: u64 = 0x40;
const OBJECT: u64 = 0x80;
const ADDRESS_SHIFT: u32 = 8;

/// An address, a size of up to 16 bytes, and a kind. The default is nothing's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Key(u64);

impl Key {
    /// `one_size` says whether its operations race with those of other sizes.
    #[inline(always)]
    pub(crate) fn atomic(address: usize, size: usize, one_size: bool) -> Self {
        debug_assert!((1..=SIZE).contains(&(size as u64)));
        Self((address as u64) << ADDRESS_SHIFT | (u64::from(one_size) * ONE_SIZE) | size as u64)
    }

    /// A lock, a condition variable or the like, each use of which reads its first byte.
    #[inline(always)]
    pub(crate) fn object(address: usize) -> Self {
        Self((address as u64) << ADDRESS_SHIFT | OBJECT | 1)
    }

    #[inline(always)]
    pub(crate) fn address(self) -> usize {
        (self.0 >> ADDRESS_SHIFT) as usize
    }

    #[inline(always)]
    pub(crate) fn size(self) -> usize {
        (self.0 & SIZE) as usize
    }

    /// All but the address.
    #[inline(always)]
    pub(crate) fn shape(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    pub(crate) fn is_object(self) -> bool {
        self.0 & OBJECT != 0
    }

    #[inline(always)]
    pub(crate) fn span(self) -> Span {
        Span::of_atomic(self.address(), self.size())
    }

    /// A number of so many bits.
    #[inline(always)]
    pub(crate) fn hash(self, bits: u32) -> usize {
        (self.0.wrapping_mul(0x009e_3779_b97f_4a7d) >> (64 - bits)) as usize
    }
}
