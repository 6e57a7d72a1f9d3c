//! Types and constants.

use std::fmt;
use std::marker::PhantomData;

use super::api::{Ref, api, take_message};
use super::numbers::numbers;
use super::{Context, Value};

/// The type of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Type<'c> {
    pub(super) raw: Ref,
    context: PhantomData<&'c Context>,
}

impl Context {
    pub fn void(&self) -> Type<'_> {
        // SAFETY: the context is live.
        Type::of(unsafe { (api().LLVMVoidTypeInContext)(self.raw) })
    }

    pub fn int(&self, bits: u32) -> Type<'_> {
        // SAFETY: the context is live.
        Type::of(unsafe { (api().LLVMIntTypeInContext)(self.raw, bits) })
    }

    /// An `i64` constant.
    pub fn word(&self, value: u64) -> Value<'_> {
        self.int(64).constant(value)
    }

    /// A constant array of `i64`.
    pub fn words(&self, values: impl Iterator<Item = u64>) -> Value<'_> {
        let values: Vec<_> = values.map(|value| self.word(value).raw).collect();
        let (ty, count) = (self.int(64).raw, values.len() as u64);
        // SAFETY: the elements are constants of the element type.
        Value::of(unsafe { (api().LLVMConstArray2)(ty, values.as_ptr(), count) })
    }
}

impl<'c> Type<'c> {
    pub(super) fn of(raw: Ref) -> Self {
        assert!(!raw.is_null());
        Self {
            raw,
            context: PhantomData,
        }
    }

    fn kind(self) -> u32 {
        // SAFETY: the type is live.
        unsafe { (api().LLVMGetTypeKind)(self.raw) }
    }

    /// The width, if this is an integer.
    pub fn bits(self) -> Option<u32> {
        // SAFETY: the type is an integer.
        (self.kind() == numbers().integer_type)
            .then(|| unsafe { (api().LLVMGetIntTypeWidth)(self.raw) })
    }

    /// Whether this is a pointer to ordinary memory: address space 0.
    pub fn is_plain_pointer(self) -> bool {
        // SAFETY: the type is a pointer.
        self.kind() == numbers().pointer_type
            && unsafe { (api().LLVMGetPointerAddressSpace)(self.raw) } == 0
    }

    /// The number and type of the lanes, if this is a vector.
    pub fn lanes(self) -> Option<(u32, Self)> {
        // SAFETY: the type is a vector.
        (self.kind() == numbers().vector_type).then(|| unsafe {
            let element = Self::of((api().LLVMGetElementType)(self.raw));
            ((api().LLVMGetVectorSize)(self.raw), element)
        })
    }

    /// An integer constant of this type.
    pub fn constant(self, value: u64) -> Value<'c> {
        assert_eq!(self.kind(), numbers().integer_type);
        // SAFETY: the type is an integer.
        Value::of(unsafe { (api().LLVMConstInt)(self.raw, value, 0) })
    }

    pub fn poison(self) -> Value<'c> {
        // SAFETY: the type is live.
        Value::of(unsafe { (api().LLVMGetPoison)(self.raw) })
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the type is live, and the text is ours.
        f.write_str(&unsafe { take_message((api().LLVMPrintTypeToString)(self.raw)) })
    }
}
