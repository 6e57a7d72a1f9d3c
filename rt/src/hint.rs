//! Tells the compiler which way is the usual one, so that its code lies together.

/// The way that leads here is seldom taken. Unlike `#[cold]` on the function that it calls, this
/// leaves that function fast.
#[cold]
#[inline]
pub fn rare() {}
