//! Values in general, and instructions.

use std::marker::PhantomData;
use std::{iter, slice};

use super::api::{Ref, api};
use super::numbers::numbers;
use super::{Context, Type};

/// The operations that the pass tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Return,
    Resume,
    Call,
    /// A call that ends its block: `invoke` or `callbr`.
    Invoke,
    LandingPad,
    Add,
    Subtract,
    Multiply,
    /// A division or a remainder of integers.
    Divide,
    ShiftLeft,
    Or,
    Alloca,
    Load,
    Store,
    Fence,
    CompareExchange,
    ReadModifyWrite,
    ElementPointer,
    Compare,
    Phi,
    Select,
    /// Any other operation, or a value that is no operation.
    Other,
}

/// A constant, global, parameter or instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value<'c> {
    pub(super) raw: Ref,
    context: PhantomData<&'c Context>,
}

/// A place in the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location<'c>(pub(super) Ref, pub(super) PhantomData<&'c Context>);

impl<'c> Location<'c> {
    /// Whether the line is known. The optimiser gives line 0 to code that it has merged.
    pub fn has_line(self) -> bool {
        // SAFETY: the metadata is a `DILocation`.
        unsafe { (api().LLVMDILocationGetLine)(self.0) != 0 }
    }

    /// Whether both are at one line and column, in one copy of one scope.
    pub fn is_at(self, other: Self) -> bool {
        let api = api();
        // SAFETY: the metadata is a `DILocation`.
        let parts = |Self(raw, _)| unsafe {
            let numbers = [api.LLVMDILocationGetLine, api.LLVMDILocationGetColumn];
            let nodes = [api.LLVMDILocationGetScope, api.LLVMDILocationGetInlinedAt];
            (numbers.map(|get| get(raw)), nodes.map(|get| get(raw)))
        };
        parts(self) == parts(other)
    }

    /// The call that the code was inlined at.
    pub fn inlined_at(self) -> Option<Self> {
        // SAFETY: the metadata is a `DILocation`.
        let raw = unsafe { (api().LLVMDILocationGetInlinedAt)(self.0) };
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    /// The compiler's directory, and the file's path, which may be relative to it.
    pub fn file(self) -> Option<[&'c str; 2]> {
        let api = api();
        // SAFETY: a `DILocation` has a scope.
        let file = unsafe { (api.LLVMDIScopeGetFile)((api.LLVMDILocationGetScope)(self.0)) };
        let parts = [api.LLVMDIFileGetDirectory, api.LLVMDIFileGetFilename];
        (!file.is_null()).then(|| {
            parts.map(|part| {
                let mut length = 0;
                // SAFETY: LLVM returns `length` bytes that live as long as the context.
                unsafe { text(part(file, &mut length), length as usize) }
            })
        })
    }
}

impl<'c> Value<'c> {
    pub(super) fn new(raw: Ref) -> Option<Self> {
        let context = PhantomData;
        (!raw.is_null()).then_some(Self { raw, context })
    }

    pub(super) fn of(raw: Ref) -> Self {
        Self::new(raw).expect("LLVM returns a value")
    }

    /// Asks one of the `LLVMIsA` functions. The numbers of `LLVMValueKind` move between versions.
    pub(super) fn is(self, class: unsafe extern "C" fn(Ref) -> Ref) -> bool {
        // SAFETY: these functions take any live value.
        !unsafe { class(self.raw) }.is_null()
    }

    pub(super) fn context(self) -> Ref {
        // SAFETY: the type is live.
        unsafe { (api().LLVMGetTypeContext)(self.ty().raw) }
    }

    /// The raw value, for a function that casts it to one of `opcodes`.
    pub(super) fn expect(self, opcodes: &[Opcode]) -> Ref {
        assert!(opcodes.contains(&self.opcode()), "expected {opcodes:?}");
        self.raw
    }

    /// The raw value, for a function that casts it to an instruction.
    pub(super) fn instruction(self) -> Ref {
        assert!(self.is_instruction());
        self.raw
    }

    pub fn ty(self) -> Type<'c> {
        // SAFETY: the value is live.
        Type::of(unsafe { (api().LLVMTypeOf)(self.raw) })
    }

    /// The name; empty if there is none, or if it is not UTF-8.
    pub fn name(self) -> &'c str {
        let mut length = 0;
        // SAFETY: LLVM returns `length` bytes that live as long as the value.
        unsafe { text((api().LLVMGetValueName2)(self.raw, &mut length), length) }
    }

    pub fn is_instruction(self) -> bool {
        self.is(api().LLVMIsAInstruction)
    }

    /// The operation of an instruction or a constant expression.
    pub fn opcode(self) -> Opcode {
        let number = if self.is_instruction() {
            // SAFETY: the value is an instruction.
            unsafe { (api().LLVMGetInstructionOpcode)(self.raw) }
        } else if self.is(api().LLVMIsAConstantExpr) {
            // SAFETY: the value is a constant expression.
            unsafe { (api().LLVMGetConstOpcode)(self.raw) }
        } else {
            return Opcode::Other;
        };
        numbers().opcode(number)
    }

    /// The value of an integer constant of at most 64 bits, sign-extended.
    pub fn as_integer(self) -> Option<i64> {
        let fits = self.is(api().LLVMIsAConstantInt) && self.ty().bits()? <= 64;
        // SAFETY: the value is an integer constant that fits.
        fits.then(|| unsafe { (api().LLVMConstIntGetSExtValue)(self.raw) })
    }

    /// The text, if this is inline assembly.
    pub fn as_assembly(self) -> Option<&'c str> {
        let mut length = 0;
        // SAFETY: the value is inline assembly, whose text lives as long as the context.
        self.is(api().LLVMIsAInlineAsm).then(|| unsafe {
            text(
                (api().LLVMGetInlineAsmAsmString)(self.raw, &mut length),
                length,
            )
        })
    }

    /// The constraints of the operands, if this is inline assembly.
    pub fn assembly_constraints(self) -> Option<&'c str> {
        let (get, mut length) = (api().LLVMGetInlineAsmConstraintString, 0);
        // SAFETY: as above.
        self.is(api().LLVMIsAInlineAsm)
            .then(|| unsafe { text(get(self.raw, &mut length), length) })
    }

    pub fn operand_count(self) -> usize {
        match self.is(api().LLVMIsAUser) {
            // SAFETY: the value is a user.
            true => unsafe { (api().LLVMGetNumOperands)(self.raw) as usize },
            false => 0,
        }
    }

    pub fn operand(self, index: usize) -> Self {
        assert!(index < self.operand_count());
        // SAFETY: the index is in range.
        Self::of(unsafe { (api().LLVMGetOperand)(self.raw, index as u32) })
    }

    pub fn set_operand(self, index: usize, value: Self) {
        assert!(self.operand(index).ty() == value.ty());
        // SAFETY: the instruction has an operand of this type at the index.
        unsafe { (api().LLVMSetOperand)(self.instruction(), index as u32, value.raw) }
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..self.operand_count()).map(move |index| self.operand(index))
    }

    /// The user of each use of an instruction, parameter or global.
    pub fn users(self) -> impl Iterator<Item = Self> {
        let some = |raw: Ref| (!raw.is_null()).then_some(raw);
        // SAFETY: the value is live.
        let first = some(unsafe { (api().LLVMGetFirstUse)(self.raw) });
        // SAFETY: each item is a use.
        let uses = iter::successors(first, move |&u| some(unsafe { (api().LLVMGetNextUse)(u) }));
        // SAFETY: each item is a use.
        uses.map(|u| Self::of(unsafe { (api().LLVMGetUser)(u) }))
    }

    /// The instruction after this one in its block.
    pub fn next(self) -> Option<Self> {
        // SAFETY: the value is an instruction.
        Self::new(unsafe { (api().LLVMGetNextInstruction)(self.instruction()) })
    }

    /// The place of an instruction in the source.
    pub fn location(self) -> Option<Location<'c>> {
        // SAFETY: the value is an instruction.
        let raw = unsafe { (api().LLVMInstructionGetDebugLoc)(self.instruction()) };
        (!raw.is_null()).then_some(Location(raw, PhantomData))
    }

    /// Deletes an instruction, whose users get `replacement` in its place.
    pub fn erase(self, replacement: Option<Self>) {
        if let Some(replacement) = replacement {
            assert!(replacement.ty() == self.ty());
            // SAFETY: the types agree.
            unsafe { (api().LLVMReplaceAllUsesWith)(self.raw, replacement.raw) }
        }
        assert!(self.users().next().is_none());
        // SAFETY: the value is an instruction that nothing uses.
        unsafe { (api().LLVMInstructionEraseFromParent)(self.instruction()) }
    }

    /// The alignment of a load, store, alloca or global variable; 0 if it is not stated.
    pub fn alignment(self) -> u64 {
        if !self.is_variable() {
            self.expect(&[Opcode::Load, Opcode::Store, Opcode::Alloca]);
        }
        // SAFETY: these kinds have an alignment.
        unsafe { (api().LLVMGetAlignment)(self.raw) }.into()
    }

    /// The type of an element of an alloca, or of a global variable's contents.
    pub fn held_type(self) -> Type<'c> {
        Type::of(match self.is_variable() {
            // SAFETY: the value is a global.
            true => unsafe { (api().LLVMGlobalGetValueType)(self.raw) },
            // SAFETY: the value is an alloca.
            false => unsafe { (api().LLVMGetAllocatedType)(self.expect(&[Opcode::Alloca])) },
        })
    }

    /// Whether this is a volatile load or store.
    pub fn is_volatile(self) -> bool {
        // SAFETY: the value is a load or a store.
        matches!(self.opcode(), Opcode::Load | Opcode::Store)
            && unsafe { (api().LLVMGetVolatile)(self.raw) != 0 }
    }

    /// Whether the operands of an `or` have no bit in common.
    pub fn is_disjoint(self) -> bool {
        // SAFETY: the value is an `or`, which is no constant expression from LLVM 18 on.
        unsafe { (api().LLVMGetIsDisjoint)(self.expect(&[Opcode::Or])) != 0 }
    }

    /// Whether a load, a store or one of the operations that are always atomic is so.
    pub fn is_atomic(self) -> bool {
        self.ordering_number() != numbers().not_atomic
    }

    /// The IR's word for the ordering of an atomic operation; of a compare-exchange, on success.
    pub fn ordering(self) -> &'static str {
        numbers().ordering(self.ordering_number())
    }

    fn ordering_number(self) -> u32 {
        use Opcode::*;
        if self.opcode() == CompareExchange {
            // SAFETY: the value is a compare-exchange.
            return unsafe { (api().LLVMGetCmpXchgSuccessOrdering)(self.raw) };
        }
        // SAFETY: these instructions have an ordering.
        unsafe { (api().LLVMGetOrdering)(self.expect(&[Load, Store, Fence, ReadModifyWrite])) }
    }

    pub fn failure_ordering(self) -> &'static str {
        let raw = self.expect(&[Opcode::CompareExchange]);
        // SAFETY: the value is a compare-exchange.
        numbers().ordering(unsafe { (api().LLVMGetCmpXchgFailureOrdering)(raw) })
    }

    pub fn is_weak(self) -> bool {
        // SAFETY: the value is a compare-exchange.
        unsafe { (api().LLVMGetWeak)(self.expect(&[Opcode::CompareExchange])) != 0 }
    }

    /// The IR's word for the operation of a read-modify-write, if it is one that we know of.
    pub fn update(self) -> Option<&'static str> {
        let raw = self.expect(&[Opcode::ReadModifyWrite]);
        // SAFETY: the value is a read-modify-write.
        numbers().update(unsafe { (api().LLVMGetAtomicRMWBinOp)(raw) })
    }

    /// Whether a fence orders only against the thread's own signal handlers.
    pub fn is_single_thread(self) -> bool {
        // SAFETY: the value is a fence.
        unsafe { (api().LLVMIsAtomicSingleThread)(self.expect(&[Opcode::Fence])) != 0 }
    }

    /// The type that the first index of a `getelementptr` steps over.
    pub fn stepped_type(self) -> Type<'c> {
        let raw = self.expect(&[Opcode::ElementPointer]);
        // SAFETY: the value is a `getelementptr`.
        Type::of(unsafe { (api().LLVMGetGEPSourceElementType)(raw) })
    }

    fn metadata(self, name: &str) -> Option<Self> {
        let find = api().LLVMGetMDKindIDInContext;
        // SAFETY: the value is an instruction, and the name outlives the call.
        Self::new(unsafe {
            let kind = find(self.context(), name.as_ptr(), name.len() as u32);
            (api().LLVMGetMetadata)(self.instruction(), kind)
        })
    }

    pub fn has_metadata(self, name: &str) -> bool {
        self.metadata(name).is_some()
    }

    /// Gives an instruction the metadata `!name !{}`.
    pub fn add_metadata(self, name: &str) {
        let (api, context) = (api(), self.context());
        // SAFETY: the value is an instruction, and the name outlives the call.
        unsafe {
            let kind = (api.LLVMGetMDKindIDInContext)(context, name.as_ptr(), name.len() as u32);
            let node = (api.LLVMMDNodeInContext2)(context, std::ptr::null(), 0);
            let node = (api.LLVMMetadataAsValue)(context, node);
            (api.LLVMSetMetadata)(self.instruction(), kind, node);
        }
    }

    /// The name of the type that a load or store has for type-based alias analysis.
    pub fn alias_type(self) -> Option<&'c str> {
        let api = api();
        // SAFETY: only a metadata node is asked for an operand, and only for one that it has.
        let operand = |node: Self, index| unsafe {
            let is_node = node.is(api.LLVMIsAMDNode);
            let has_it = is_node && (api.LLVMGetMDNodeNumOperands)(node.raw) > index;
            Self::new(has_it.then(|| (api.LLVMGetOperand)(node.raw, index))?)
        };
        let ty = operand(self.metadata("tbaa")?, 1)?;
        // The name is first in the usual layout of a type, and third in the one with sizes.
        let mut names = [0, 2].into_iter().filter_map(|index| operand(ty, index));
        names.find_map(Self::as_text)
    }

    /// The text, if this stands for a string of metadata.
    pub(super) fn as_text(self) -> Option<&'c str> {
        let mut length = 0;
        // SAFETY: LLVM returns null, or `length` bytes that live as long as the context.
        unsafe {
            let start = (api().LLVMGetMDString)(self.raw, &mut length);
            (!start.is_null()).then(|| text(start, length as usize))
        }
    }

    /// The integer in an instruction's metadata of the form `!name !{i64 n}`.
    pub fn integer_metadata(self, name: &str) -> Option<i64> {
        let node = self.metadata(name)?.raw;
        // SAFETY: the value wraps a metadata node, and is asked only for an operand that it has.
        let first = unsafe {
            ((api().LLVMGetMDNodeNumOperands)(node) == 1).then(|| (api().LLVMGetOperand)(node, 0))
        };
        Self::new(first?)?.as_integer()
    }
}

/// # Safety
///
/// `start` points to `length` bytes that live for `'a`, unless `length` is 0.
unsafe fn text<'a>(start: *const u8, length: usize) -> &'a str {
    if length == 0 {
        return "";
    }
    // SAFETY: the caller's promise.
    std::str::from_utf8(unsafe { slice::from_raw_parts(start, length) }).unwrap_or("")
}
