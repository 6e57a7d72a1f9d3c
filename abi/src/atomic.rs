//! How instrumented code describes an atomic operation.

/// A memory order, numbered as in C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Order {
    Relaxed = 0,
    Acquire = 2,
    Release = 3,
    AcqRel = 4,
    SeqCst = 5,
}

impl Order {
    /// The order with C's `number`. Consume counts as acquire, as it does in every compiler.
    #[inline(always)]
    pub const fn decode(number: u32) -> Self {
        Self::of_bits(if number < 8 { number } else { 7 })
    }

    /// The order whose number is in the low three bits.
    #[inline(always)]
    const fn of_bits(bits: u32) -> Self {
        use Order::*;
        const ALL: &[Order; 8] = &[
            Relaxed, Acquire, Acquire, Release, AcqRel, SeqCst, SeqCst, SeqCst,
        ];
        ALL[bits as usize % 8]
    }

    /// Its name in Rust, or in C less the prefix.
    pub const fn name(self, is_rust: bool) -> &'static str {
        let names = match self {
            Self::Relaxed => ["relaxed", "Relaxed"],
            Self::Acquire => ["acquire", "Acquire"],
            Self::Release => ["release", "Release"],
            Self::AcqRel => ["acq_rel", "AcqRel"],
            Self::SeqCst => ["seq_cst", "SeqCst"],
        };
        names[is_rust as usize]
    }

    /// The order of either name, in any case.
    pub fn of_name(name: &str) -> Option<Self> {
        let is = |known: &str| known.eq_ignore_ascii_case(name);
        let mut all = (0..6).map(Self::decode);
        let consume = is("consume").then_some(Self::Acquire);
        consume.or_else(|| all.find(|order| is(order.name(true)) || is(order.name(false))))
    }

    /// Whether it promises all that `other` does.
    pub fn includes(self, other: Self) -> bool {
        let promises = |it: Self| [it.acquires(), it.releases(), it == Self::SeqCst];
        (promises(self).into_iter().zip(promises(other))).all(|(own, other)| own || !other)
    }

    /// Whether a load or fence of this order acquires.
    #[inline(always)]
    pub const fn acquires(self) -> bool {
        // One test, where a match takes several.
        const ACQUIRING: u32 =
            1 << Order::Acquire as u8 | 1 << Order::AcqRel as u8 | 1 << Order::SeqCst as u8;
        ACQUIRING >> self as u8 & 1 != 0
    }

    /// Whether a store or fence of this order releases.
    #[inline(always)]
    pub const fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::SeqCst)
    }
}

/// What a read-modify-write computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Update {
    Swap,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    SignedMax,
    SignedMin,
    UnsignedMax,
    UnsignedMin,
}

impl Update {
    /// Every update, in the order of its number.
    pub const ALL: [Self; 11] = [
        Self::Swap,
        Self::Add,
        Self::Sub,
        Self::And,
        Self::Nand,
        Self::Or,
        Self::Xor,
        Self::SignedMax,
        Self::SignedMin,
        Self::UnsignedMax,
        Self::UnsignedMin,
    ];
}

/// All that is constant about an atomic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// 1, 2, 4, 8 or 16 bytes.
    pub size: u8,
    /// The order; for a compare-exchange, on success.
    pub order: Order,
    /// The order of a compare-exchange that fails.
    pub failure: Order,
    /// Whether a compare-exchange may fail spuriously.
    pub weak: bool,
    /// What a read-modify-write computes.
    pub update: Update,
    /// Whether it races with an atomic operation of another size, as in Rust.
    pub one_size: bool,
}

impl Descriptor {
    /// Describes a load or a store, and is the base for the rest.
    pub const fn new(size: u8, order: Order) -> Self {
        Self {
            size,
            order,
            failure: Order::Relaxed,
            weak: false,
            update: Update::Swap,
            one_size: false,
        }
    }

    /// Packs the descriptor into an argument.
    pub const fn encode(self) -> u32 {
        self.size as u32
            | (self.order as u32) << 8
            | (self.failure as u32) << 12
            | (self.weak as u32) << 16
            | (self.one_size as u32) << 17
            | (self.update as u32) << 24
    }

    /// The inverse of [`encode`](Self::encode).
    #[inline(always)]
    pub const fn decode(bits: u32) -> Self {
        let update = (bits >> 24) as usize;
        Self {
            size: bits as u8,
            order: Order::of_bits(bits >> 8),
            failure: Order::of_bits(bits >> 12),
            weak: bits >> 16 & 1 != 0,
            update: Update::ALL[if update < Update::ALL.len() {
                update
            } else {
                0
            }],
            one_size: bits >> 17 & 1 != 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_round_trip() {
        use Order::*;
        for update in Update::ALL {
            for order in [Relaxed, Acquire, Release, AcqRel, SeqCst] {
                for (size, failure, weak) in [(1, Acquire, true), (16, SeqCst, false)] {
                    let descriptor = Descriptor {
                        size,
                        order,
                        failure,
                        weak,
                        update,
                        one_size: !weak,
                    };
                    assert_eq!(Descriptor::decode(descriptor.encode()), descriptor);
                }
            }
        }
    }
}
