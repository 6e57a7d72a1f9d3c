//! What functions and global variables have in common.

use std::marker::PhantomData;

use super::Value;
use super::api::{Ref, api};
use super::module::{Group, c_string};
use super::numbers::numbers;

impl<'c> Value<'c> {
    pub fn is_function(self) -> bool {
        self.is(api().LLVMIsAFunction)
    }

    pub fn is_variable(self) -> bool {
        self.is(api().LLVMIsAGlobalVariable)
    }

    /// Whether this is a function, a global variable, an alias or an indirect function.
    pub fn is_symbol(self) -> bool {
        self.is(api().LLVMIsAGlobalValue)
    }

    fn global(self) -> Ref {
        assert!(self.is_function() || self.is_variable());
        self.raw
    }

    fn linkage(self) -> u32 {
        // SAFETY: the value is a global.
        unsafe { (api().LLVMGetLinkage)(self.global()) }
    }

    /// Whether the module has a body or contents for this global.
    pub fn is_defined(self) -> bool {
        // SAFETY: the value is a global.
        unsafe { (api().LLVMIsDeclaration)(self.global()) == 0 }
    }

    /// Whether the definition goes into a section of the object file.
    pub fn is_emitted(self) -> bool {
        let elsewhere = [numbers().available_externally, numbers().common];
        self.is_defined() && !elsewhere.contains(&self.linkage())
    }

    /// Whether the module's definition is the one that the program will use.
    pub fn is_final(self) -> bool {
        let exact = [numbers().external, numbers().internal, numbers().private];
        self.is_defined() && exact.contains(&self.linkage())
    }

    pub fn is_constant_variable(self) -> bool {
        // SAFETY: the value is a global variable.
        self.is_variable() && unsafe { (api().LLVMIsGlobalConstant)(self.raw) != 0 }
    }

    /// What a global variable holds at first.
    pub fn contents(self) -> Option<Self> {
        assert!(self.is_variable());
        // SAFETY: the value is a global variable.
        Self::new(unsafe { (api().LLVMGetInitializer)(self.raw) })
    }

    /// Deletes a global variable that nothing uses.
    pub fn delete(self) {
        assert!(self.is_variable() && self.users().next().is_none());
        // SAFETY: the value is a global variable that nothing uses.
        unsafe { (api().LLVMDeleteGlobal)(self.raw) }
    }

    pub fn has_section(self) -> bool {
        // SAFETY: the value is a global, whose section is null or a C string.
        unsafe { (api().LLVMGetSection)(self.global()).as_ref() }.is_some_and(|&first| first != 0)
    }

    pub fn set_section(self, name: &str) {
        // SAFETY: the value is a global, and LLVM copies the name.
        unsafe { (api().LLVMSetSection)(self.global(), c_string(name).as_ptr()) }
    }

    pub fn group(self) -> Option<Group<'c>> {
        // SAFETY: the value is a global.
        let raw = unsafe { (api().LLVMGetComdat)(self.global()) };
        (!raw.is_null()).then_some(Group(raw, PhantomData))
    }

    pub fn set_group(self, group: Group<'c>) {
        // SAFETY: the value is a global, and the group is live.
        unsafe { (api().LLVMSetComdat)(self.global(), group.0) }
    }
}
