//! The source's scopes, as far as debug information tells them.

use std::iter;
use std::marker::PhantomData;

use super::api::{Ref, api};
use super::{Context, Location, Value};

/// `LLVMDbgRecordDeclare`, in the C API's stable numbering.
const DECLARE: u32 = 1;

/// A function, or a block in one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scope<'c>(Ref, PhantomData<&'c Context>);

impl<'c> Scope<'c> {
    /// The scope around a block. `function` is the outermost, and has none.
    pub fn parent(self, context: &'c Context, function: Self) -> Option<Self> {
        let api = api();
        // SAFETY: every `DILocalScope` is a node whose second operand is its scope, or null.
        (self != function).then(|| unsafe {
            let node = (api.LLVMMetadataAsValue)(context.raw, self.0);
            let parent = Value::new((api.LLVMGetOperand)(node, 1))?;
            Some(Self((api.LLVMValueAsMetadata)(parent.raw), PhantomData))
        })?
    }

    /// The name of the function that it is or lies in, with its generic arguments and no path.
    pub fn function_name(self, context: &'c Context) -> Option<&'c str> {
        let api = api();
        // SAFETY: a block has two operands, of which the second is its scope. A function has more,
        // and its third is its name or null.
        unsafe {
            let mut node = (api.LLVMMetadataAsValue)(context.raw, self.0);
            while (api.LLVMGetMDNodeNumOperands)(node) == 2 {
                node = Value::new((api.LLVMGetOperand)(node, 1))?.raw;
            }
            Value::new((api.LLVMGetOperand)(node, 2))?.as_text()
        }
    }
}

impl<'c> Location<'c> {
    pub fn scope(self) -> Scope<'c> {
        // SAFETY: the metadata is a `DILocation`.
        let raw = unsafe { (api().LLVMDILocationGetScope)(self.0) };
        Scope(raw, PhantomData)
    }
}

impl Context {
    /// Whether [`Value::declarations`] finds any with this LLVM.
    pub fn reads_declarations(&self) -> bool {
        api().records.is_some()
    }
}

impl<'c> Value<'c> {
    /// The scope of a function that has debug information.
    pub fn own_scope(self) -> Option<Scope<'c>> {
        assert!(self.is_function());
        // SAFETY: the value is a function.
        let raw = unsafe { (api().LLVMGetSubprogram)(self.raw) };
        (!raw.is_null()).then_some(Scope(raw, PhantomData))
    }

    /// A function's own name in its debug information, with its type arguments.
    pub fn source_name(self) -> Option<&'c str> {
        let (api, scope) = (api(), self.own_scope()?);
        // SAFETY: a `DISubprogram` is a node whose third operand is its name, or null.
        let name = unsafe {
            let node = (api.LLVMMetadataAsValue)(self.context(), scope.0);
            (api.LLVMGetOperand)(node, 2)
        };
        Self::new(name)?.as_text()
    }

    /// The address and the place of each variable that is declared just before this instruction.
    pub fn declarations(self) -> impl Iterator<Item = (Self, Location<'c>)> {
        let some = |raw: Ref| (!raw.is_null()).then_some(raw);
        api().records.iter().flat_map(move |records| {
            // SAFETY: the value is an instruction.
            let first = some(unsafe { (records.first)(self.instruction()) });
            // SAFETY: each item is a record.
            let all = iter::successors(first, move |&it| some(unsafe { (records.next)(it) }));
            // SAFETY: only a declaration is asked for its value, of which it has at most one.
            all.filter_map(move |record| unsafe {
                ((records.kind)(record) == DECLARE).then_some(())?;
                let location = Location(some((records.location)(record))?, PhantomData);
                Some((Self::new((records.value)(record, 0))?, location))
            })
        })
    }
}
