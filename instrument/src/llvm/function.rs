//! Functions, their blocks, calls and attributes.

use std::iter;
use std::marker::PhantomData;

use super::api::{Ref, api};
use super::numbers::numbers;
use super::{Context, Opcode, Type, Value};

const CALLS: &[Opcode] = &[Opcode::Call, Opcode::Invoke];
/// The index of the attributes of a function itself. Those of its parameters count from 1.
const FUNCTION_INDEX: u32 = u32::MAX;

/// A basic block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block<'c>(pub(super) Ref, PhantomData<&'c Context>);

impl<'c> Block<'c> {
    fn new(raw: Ref) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    /// Puts an empty block before this one. Before the entry, it becomes the entry.
    pub fn new_before(self, context: &'c Context) -> Self {
        let insert = api().LLVMInsertBasicBlockInContext;
        // SAFETY: the block is live, and is of that context.
        Self(
            unsafe { insert(context.raw, self.0, c"".as_ptr()) },
            PhantomData,
        )
    }

    pub fn function(self) -> Value<'c> {
        // SAFETY: the block is live.
        Value::of(unsafe { (api().LLVMGetBasicBlockParent)(self.0) })
    }

    pub fn instructions(self) -> impl Iterator<Item = Value<'c>> {
        // SAFETY: the block is live.
        let first = Value::new(unsafe { (api().LLVMGetFirstInstruction)(self.0) });
        iter::successors(first, |instruction| instruction.next())
    }

    pub fn terminator(self) -> Value<'c> {
        // SAFETY: the block is live.
        Value::of(unsafe { (api().LLVMGetBasicBlockTerminator)(self.0) })
    }

    /// The target of each edge that leaves the block.
    pub fn successors(self) -> impl Iterator<Item = Self> {
        let last = self.terminator().raw;
        // SAFETY: `last` is a terminator.
        let count = unsafe { (api().LLVMGetNumSuccessors)(last) };
        // SAFETY: the index is in range.
        (0..count).filter_map(move |i| Self::new(unsafe { (api().LLVMGetSuccessor)(last, i) }))
    }
}

impl<'c> Value<'c> {
    /// The blocks of a function, the entry first.
    pub fn blocks(self) -> impl Iterator<Item = Block<'c>> {
        assert!(self.is_function());
        // SAFETY: the value is a function.
        let first = Block::new(unsafe { (api().LLVMGetFirstBasicBlock)(self.raw) });
        iter::successors(first, |b| {
            // SAFETY: each item is a block of a function.
            Block::new(unsafe { (api().LLVMGetNextBasicBlock)(b.0) })
        })
    }

    /// The instructions of a function.
    pub fn instructions(self) -> impl Iterator<Item = Self> {
        self.blocks().flat_map(Block::instructions)
    }

    pub fn parameters(self) -> impl Iterator<Item = Self> {
        assert!(self.is_function());
        // SAFETY: the value is a function.
        let first = Self::new(unsafe { (api().LLVMGetFirstParam)(self.raw) });
        iter::successors(first, |p| {
            // SAFETY: each item is a parameter.
            Self::new(unsafe { (api().LLVMGetNextParam)(p.raw) })
        })
    }

    /// The block that an instruction is in.
    pub fn block(self) -> Block<'c> {
        // SAFETY: the value is an instruction.
        Block::new(unsafe { (api().LLVMGetInstructionParent)(self.instruction()) })
            .expect("the instruction is in a block")
    }

    /// The value that a phi takes on each edge into its block.
    pub fn incoming(self) -> impl Iterator<Item = (Block<'c>, Self)> {
        let raw = self.expect(&[Opcode::Phi]);
        (0..)
            .zip(self.operands())
            .filter_map(move |(index, value)| {
                // SAFETY: a phi has a block for each operand.
                let from = Block::new(unsafe { (api().LLVMGetIncomingBlock)(raw, index) });
                Some((from?, value))
            })
    }

    pub fn is_call(self) -> bool {
        CALLS.contains(&self.opcode())
    }

    pub fn callee(self) -> Self {
        // SAFETY: the value is a call.
        Self::of(unsafe { (api().LLVMGetCalledValue)(self.expect(CALLS)) })
    }

    /// The name of the function that this calls directly; otherwise empty.
    pub fn callee_name(self) -> &'c str {
        match self.is_call() && self.callee().is_function() {
            true => self.callee().name(),
            false => "",
        }
    }

    /// The number of a call's arguments, which are its first operands.
    pub fn argument_count(self) -> usize {
        // SAFETY: the value is a call.
        unsafe { (api().LLVMGetNumArgOperands)(self.expect(CALLS)) as usize }
    }

    pub fn is_must_tail(self) -> bool {
        // SAFETY: the value is a `call`.
        self.opcode() == Opcode::Call
            && unsafe { (api().LLVMGetTailCallKind)(self.raw) } == numbers().must_tail
    }

    pub fn forbid_tail_call(self) {
        // SAFETY: the value is a `call`.
        unsafe { (api().LLVMSetTailCallKind)(self.expect(&[Opcode::Call]), numbers().no_tail) }
    }

    fn attribute(self, index: u32, name: &str) -> Option<Ref> {
        let raw = if self.is_function() {
            // SAFETY: the value is a function.
            unsafe { (api().LLVMGetEnumAttributeAtIndex)(self.raw, index, attribute_kind(name)) }
        } else {
            let call = self.expect(CALLS);
            // SAFETY: the value is a call.
            unsafe { (api().LLVMGetCallSiteEnumAttribute)(call, index, attribute_kind(name)) }
        };
        (!raw.is_null()).then_some(raw)
    }

    /// Whether a function, or a call itself, has the attribute.
    pub fn has_attribute(self, name: &str) -> bool {
        self.attribute(FUNCTION_INDEX, name).is_some()
    }

    /// Gives a function or a call an attribute that takes no argument.
    pub fn add_attribute(self, name: &str) {
        // SAFETY: the context is live, and the kind exists.
        let raw =
            unsafe { (api().LLVMCreateEnumAttribute)(self.context(), attribute_kind(name), 0) };
        if self.is_function() {
            // SAFETY: the value is a function.
            unsafe { (api().LLVMAddAttributeAtIndex)(self.raw, FUNCTION_INDEX, raw) }
        } else {
            // SAFETY: the value is a call.
            unsafe { (api().LLVMAddCallSiteAttribute)(self.expect(CALLS), FUNCTION_INDEX, raw) }
        }
    }

    /// Keeps the optimiser from replacing a function's code by calls such as `memcpy`.
    pub fn forbid_builtins(self) {
        assert!(self.is_function());
        let (create, name) = (api().LLVMCreateStringAttribute, "no-builtins");
        // SAFETY: the value is a function, and LLVM copies the name.
        unsafe {
            let raw = create(
                self.context(),
                name.as_ptr(),
                name.len() as u32,
                name.as_ptr(),
                0,
            );
            (api().LLVMAddAttributeAtIndex)(self.raw, FUNCTION_INDEX, raw)
        }
    }

    /// The alignment that a call or a function states for the pointer at `index`.
    pub fn argument_alignment(self, index: usize) -> Option<u64> {
        let attribute = self.attribute(index as u32 + 1, "align")?;
        // SAFETY: `align` is an integer attribute.
        Some(unsafe { (api().LLVMGetEnumAttributeValue)(attribute) })
    }

    /// The stated alignment, if this is a parameter.
    pub fn parameter_alignment(self) -> Option<u64> {
        if !self.is(api().LLVMIsAArgument) {
            return None;
        }
        // SAFETY: the value is a parameter.
        let function = Self::of(unsafe { (api().LLVMGetParamParent)(self.raw) });
        function.argument_alignment(function.parameters().position(|p| p == self)?)
    }

    /// The type of the copy, if a call passes the argument at `index` as `byval`.
    pub fn copied_argument(self, index: usize) -> Option<Type<'c>> {
        let attribute = self.attribute(index as u32 + 1, "byval")?;
        // SAFETY: `byval` is a type attribute.
        Some(Type::of(unsafe {
            (api().LLVMGetTypeAttributeValue)(attribute)
        }))
    }
}

fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the name outlives the call.
    let kind = unsafe { (api().LLVMGetEnumAttributeKindForName)(name.as_ptr(), name.len()) };
    assert_ne!(kind, 0, "LLVM has no attribute `{name}`");
    kind
}
