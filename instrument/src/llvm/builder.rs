//! Inserts instructions.

use std::ffi::c_char;
use std::ptr;

use super::api::{Ref, api};
use super::numbers::numbers;
use super::{Block, Context, Location, Type, Value};

const UNNAMED: *const c_char = c"".as_ptr();

/// An operation on two integers.
#[derive(Clone, Copy)]
pub enum Binary {
    Add,
    Multiply,
    ShiftRight,
    And,
    Or,
    Xor,
}

/// A conversion that keeps the bits.
#[derive(Clone, Copy)]
pub enum Cast {
    PointerToInteger,
    IntegerToPointer,
    Bits,
}

/// A comparison.
#[derive(Clone, Copy)]
pub enum Predicate {
    Equal,
    NotEqual,
    SignedLess,
}

/// A place where new instructions go.
pub struct Builder<'c> {
    raw: Ref,
    context: &'c Context,
}

impl<'c> Builder<'c> {
    /// Builds before `instruction`, and attributes what it builds to `location`.
    pub fn before(
        context: &'c Context,
        instruction: Value<'c>,
        location: Option<Location<'c>>,
    ) -> Self {
        // SAFETY: the value is an instruction.
        let place =
            |raw| unsafe { (api().LLVMPositionBuilderBefore)(raw, instruction.instruction()) };
        Self::new(context, place, location)
    }

    /// The same at the end of a block that has no terminator yet.
    pub fn at_end(context: &'c Context, block: Block<'c>, location: Option<Location<'c>>) -> Self {
        // SAFETY: the block is live.
        let place = |raw| unsafe { (api().LLVMPositionBuilderAtEnd)(raw, block.0) };
        Self::new(context, place, location)
    }

    fn new(context: &'c Context, place: impl FnOnce(Ref), location: Option<Location<'c>>) -> Self {
        // SAFETY: the location is null or a `DILocation`.
        let raw = unsafe {
            let raw = (api().LLVMCreateBuilderInContext)(context.raw);
            // First, since a place brings its instruction's location.
            place(raw);
            (api().LLVMSetCurrentDebugLocation2)(raw, location.map_or(ptr::null_mut(), |l| l.0));
            raw
        };
        Self { raw, context }
    }

    pub fn context(&self) -> &'c Context {
        self.context
    }

    /// Moves `instruction` here from elsewhere in the function.
    pub fn take(&self, instruction: Value<'c>) {
        // SAFETY: the instruction leaves its block before it enters another.
        unsafe {
            (api().LLVMInstructionRemoveFromParent)(instruction.instruction());
            (api().LLVMInsertIntoBuilder)(self.raw, instruction.raw);
        }
    }

    /// Builds an instruction like this one, with the same operands.
    pub fn copy(&self, instruction: Value<'c>) -> Value<'c> {
        // SAFETY: the value is an instruction, and its clone is in no block yet.
        unsafe {
            let copy = (api().LLVMInstructionClone)(instruction.instruction());
            (api().LLVMInsertIntoBuilder)(self.raw, copy);
            Value::of(copy)
        }
    }

    pub fn branch(&self, condition: Value<'c>, [yes, no]: [Block<'c>; 2]) {
        assert!(condition.ty().bits() == Some(1));
        // SAFETY: the condition is one bit, and the blocks are live.
        unsafe { (api().LLVMBuildCondBr)(self.raw, condition.raw, yes.0, no.0) };
    }

    /// Returns `value` from the function.
    pub fn finish(&self, value: Value<'c>) {
        // SAFETY: the value is live.
        unsafe { (api().LLVMBuildRet)(self.raw, value.raw) };
    }

    pub fn binary(&self, operation: Binary, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        assert!(a.ty() == b.ty());
        let operation = numbers().binaries[operation as usize];
        // SAFETY: the operands have one type.
        Value::of(unsafe { (api().LLVMBuildBinOp)(self.raw, operation, a.raw, b.raw, UNNAMED) })
    }

    /// [`binary`](Self::binary) with a constant.
    pub fn immediate(&self, operation: Binary, a: Value<'c>, b: u64) -> Value<'c> {
        self.binary(operation, a, a.ty().constant(b))
    }

    pub fn compare(&self, predicate: Predicate, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        assert!(a.ty() == b.ty());
        let predicate = numbers().predicates[predicate as usize];
        // SAFETY: the operands have one type.
        Value::of(unsafe { (api().LLVMBuildICmp)(self.raw, predicate, a.raw, b.raw, UNNAMED) })
    }

    pub fn select(&self, condition: Value<'c>, [yes, no]: [Value<'c>; 2]) -> Value<'c> {
        assert!(condition.ty().bits() == Some(1) && yes.ty() == no.ty());
        let build = api().LLVMBuildSelect;
        // SAFETY: the condition is one bit, and the arms have one type.
        Value::of(unsafe { build(self.raw, condition.raw, yes.raw, no.raw, UNNAMED) })
    }

    pub fn cast(&self, cast: Cast, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        let cast = numbers().casts[cast as usize];
        // SAFETY: the value and the type are live.
        Value::of(unsafe { (api().LLVMBuildCast)(self.raw, cast, value.raw, to.raw, UNNAMED) })
    }

    /// Truncates or extends an integer to `bits`.
    pub fn resize(&self, value: Value<'c>, bits: u32, signed: bool) -> Value<'c> {
        assert!(value.ty().bits().is_some());
        let (to, signed) = (self.context.int(bits).raw, signed.into());
        // SAFETY: both types are integers.
        Value::of(unsafe { (api().LLVMBuildIntCast2)(self.raw, value.raw, to, signed, UNNAMED) })
    }

    /// The address `index` elements of `bytes` bytes after `pointer`.
    pub fn index(&self, pointer: Value<'c>, bytes: u32, index: Value<'c>) -> Value<'c> {
        let (build, ty) = (api().LLVMBuildGEP2, self.context.int(bytes * 8).raw);
        // SAFETY: there is one index, as stated.
        Value::of(unsafe { build(self.raw, ty, pointer.raw, &index.raw, 1, UNNAMED) })
    }

    /// The address `bytes` after `pointer`.
    pub fn offset(&self, pointer: Value<'c>, bytes: i64) -> Value<'c> {
        match bytes {
            0 => pointer,
            _ => self.index(pointer, 1, self.context.word(bytes as u64)),
        }
    }

    /// Loads an aligned `i64`.
    pub fn load_word(&self, pointer: Value<'c>) -> Value<'c> {
        let ty = self.context.int(64).raw;
        // SAFETY: the alignment is set on the load that was just made.
        unsafe {
            let load = (api().LLVMBuildLoad2)(self.raw, ty, pointer.raw, UNNAMED);
            (api().LLVMSetAlignment)(load, 8);
            Value::of(load)
        }
    }

    pub fn store_volatile(&self, value: Value<'c>, pointer: Value<'c>) {
        // SAFETY: the flag is set on the store that was just made.
        unsafe {
            let store = (api().LLVMBuildStore)(self.raw, value.raw, pointer.raw);
            (api().LLVMSetVolatile)(store, 1);
        }
    }

    pub fn lane(&self, vector: Value<'c>, lane: u32) -> Value<'c> {
        assert!(vector.ty().lanes().is_some());
        let lane = self.context.word(lane.into()).raw;
        // SAFETY: the value is a vector.
        Value::of(unsafe { (api().LLVMBuildExtractElement)(self.raw, vector.raw, lane, UNNAMED) })
    }

    /// One of the results of assembly that has several.
    pub fn result(&self, call: Value<'c>, index: u32) -> Value<'c> {
        // SAFETY: such a call gives a struct, with a field for each.
        Value::of(unsafe { (api().LLVMBuildExtractValue)(self.raw, call.raw, index, UNNAMED) })
    }

    /// A struct of type `ty` with these fields.
    pub fn structure(&self, ty: Type<'c>, fields: &[Value<'c>]) -> Value<'c> {
        let build = api().LLVMBuildInsertValue;
        (0..)
            .zip(fields)
            .fold(ty.poison(), |whole, (index, field)| {
                // SAFETY: the values are live.
                Value::of(unsafe { build(self.raw, whole.raw, field.raw, index, UNNAMED) })
            })
    }

    pub fn call(&self, function: Value<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        let expected = function.parameters().map(Value::ty);
        assert!(expected.eq(arguments.iter().map(|argument| argument.ty())));
        let (list, count) = (arguments.as_ptr().cast(), arguments.len() as u32);
        // SAFETY: the arguments fit the function, and `Value` is a transparent pointer.
        Value::of(unsafe {
            let ty = (api().LLVMGlobalGetValueType)(function.raw);
            (api().LLVMBuildCall2)(self.raw, ty, function.raw, list, count, UNNAMED)
        })
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: we own the builder.
        unsafe { (api().LLVMDisposeBuilder)(self.raw) }
    }
}
