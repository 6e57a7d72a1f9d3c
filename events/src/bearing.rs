//! What can be told before a finding of whether it would be kept out.

/// What one return address means for the findings in whose stacks it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bearing {
    /// A race is kept out if this is anywhere in one of its stacks.
    pub hides_races: bool,
    /// A race is kept out if this is one of its accesses.
    pub hides_own_races: bool,
    /// A race is kept out if libc made one of its accesses for this call.
    pub hides_races_of_libc: bool,
    /// A lock-order inversion is kept out if this is anywhere in one of its stacks.
    pub hides_inversions: bool,
    /// It is in the runtime, which stands in for libc.
    pub is_libc: bool,
    /// It has no line outside std, so that a finding is put down to a caller.
    pub is_std: bool,
    /// The number of its line among those that the baseline's races name.
    pub known_line: Option<u16>,
}
