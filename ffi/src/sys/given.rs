//! Pointers that the program gives us.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicU32;

/// A pointer from the program, which vouches for it as it would to libc: it is null where the
/// function's manual allows that, and otherwise leads to all that the manual says, until the call
/// returns. With a bad one we may fault, where the kernel would return an error.
///
/// That is why the methods are safe. So a `Given` is only ever a parameter of an exported function,
/// the result of the real one, or read through another, and none is kept past the call.
#[repr(transparent)]
pub struct Given<T = c_void>(*mut T);

impl<T> Clone for Given<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Given<T> {}

impl<T> Given<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    /// Our own value, to pass to the real function in place of the program's.
    pub fn of(value: &mut T) -> Self {
        Self(value)
    }

    /// An argument or a result that has come as a word, before its type was known.
    pub fn in_register(word: usize) -> Self {
        Self(std::ptr::with_exposed_provenance_mut(word))
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn addr(self) -> usize {
        self.0.expose_provenance()
    }

    /// For passing on to libc.
    pub fn raw(self) -> *mut T {
        self.0
    }

    pub fn cast<U>(self) -> Given<U> {
        Given(self.0.cast())
    }

    /// An element of the array that starts here.
    pub fn at(self, index: usize) -> Self {
        Self(self.0.wrapping_add(index))
    }

    /// The first `count` elements of the array that starts here. Null has none.
    pub fn each(self, count: usize) -> impl Iterator<Item = Self> {
        (0..if self.is_null() { 0 } else { count }).map(move |index| self.at(index))
    }

    /// The same as a slice.
    pub fn slice(&self, count: usize) -> &[T] {
        match self.is_null() {
            true => &[],
            // SAFETY: the type's contract.
            false => unsafe { std::slice::from_raw_parts(self.0, count) },
        }
    }

    /// The field that lies `offset` bytes on.
    pub fn field<U>(self, offset: usize) -> Given<U> {
        self.cast::<u8>().at(offset).cast()
    }

    /// What lies `offset` bytes before, in the header that its owner keeps there.
    pub fn before<U>(self, offset: usize) -> Given<U> {
        Given(self.0.wrapping_byte_sub(offset).cast())
    }

    /// Reads where the manual allows no null.
    #[inline(always)]
    pub fn read(self) -> T
    where
        T: Copy,
    {
        // SAFETY: the type's contract.
        unsafe { self.0.read_unaligned() }
    }

    /// Reads an aligned value that may change meanwhile, or for the sake of the fault.
    #[inline(always)]
    pub fn read_volatile(self) -> T
    where
        T: Copy,
    {
        // SAFETY: the type's contract.
        unsafe { self.0.read_volatile() }
    }

    pub fn get(self) -> Option<T>
    where
        T: Copy,
    {
        (!self.is_null()).then(|| self.read())
    }

    /// Writes a result, unless the program has passed null for it.
    pub fn set(self, value: T) {
        if !self.is_null() {
            // SAFETY: the type's contract.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

impl Given<c_char> {
    pub fn text(&self) -> Option<&CStr> {
        // SAFETY: the type's contract.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    /// The same for people to read. Null is empty.
    pub fn lossy(&self) -> Cow<'_, str> {
        self.text().unwrap_or_default().to_string_lossy()
    }
}

impl Given<u32> {
    /// A word that others use atomically.
    pub fn atomic(&self) -> &AtomicU32 {
        // SAFETY: the type's contract.
        unsafe { AtomicU32::from_ptr(self.0) }
    }
}
