//! Contexts and modules.

use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::{fmt, iter, mem, ptr, slice};

use anyhow::{Result, bail, ensure};

use super::api::{Llvm, Ref, api, take_message};
use super::numbers::numbers;
use super::{Type, Value};

// LLVM cannot be asked for these numbers, so the self-check tries them.
const SEVERITY_ERROR: u32 = 0;
const RETURN_STATUS: u32 = 2;

/// Owns types and constants, and gathers LLVM's errors. It belongs to one thread.
pub struct Context {
    pub(super) raw: Ref,
    llvm: Llvm,
    /// Boxed, since LLVM keeps its address.
    errors: Box<RefCell<Vec<String>>>,
}

impl Context {
    pub fn new(llvm: Llvm) -> Self {
        let errors = Box::new(RefCell::new(Vec::new()));
        // SAFETY: `errors` lives until after the context is disposed of.
        let raw = unsafe {
            let raw = (api().LLVMContextCreate)();
            let errors = ptr::from_ref::<RefCell<_>>(&errors).cast_mut().cast();
            (api().LLVMContextSetDiagnosticHandler)(raw, on_diagnostic, errors);
            raw
        };
        Self { raw, llvm, errors }
    }

    pub fn llvm(&self) -> Llvm {
        self.llvm
    }

    /// Fails with the errors that LLVM has reported since the last call, or if it `failed`.
    pub(super) fn status(&self, failed: bool) -> Result<()> {
        let errors = self.errors.take();
        ensure!(errors.is_empty(), "LLVM: {}", errors.join("\n").trim_end());
        ensure!(!failed, "LLVM failed, and gave no reason");
        Ok(())
    }

    pub fn parse_bitcode(&self, bitcode: &[u8]) -> Result<Module<'_>> {
        let mut raw = ptr::null_mut();
        // SAFETY: the whole module is read at once, so it does not refer to the buffer.
        let failed = unsafe {
            let buffer = buffer(bitcode);
            let failed = (api().LLVMParseBitcodeInContext2)(self.raw, buffer, &mut raw);
            (api().LLVMDisposeMemoryBuffer)(buffer);
            failed
        };
        self.status(failed != 0)?;
        Ok(Module { raw, context: self })
    }

    pub fn parse_text(&self, text: &str) -> Result<Module<'_>> {
        let (mut raw, mut message) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the buffer is freed once, by LLVM or here; the message is ours.
        unsafe {
            let buffer = buffer(text.as_bytes());
            let failed = (api().parse_ir)(self.raw, buffer, &mut raw, &mut message);
            if !api().parse_ir_takes_buffer {
                (api().LLVMDisposeMemoryBuffer)(buffer);
            }
            if failed != 0 {
                bail!("LLVM: {}", take_message(message));
            }
        }
        Ok(Module { raw, context: self })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: all that the context owns borrowed it, and so is gone.
        unsafe { (api().LLVMContextDispose)(self.raw) }
    }
}

fn buffer(bytes: &[u8]) -> Ref {
    let create = api().LLVMCreateMemoryBufferWithMemoryRangeCopy;
    // SAFETY: LLVM copies the slice and the name.
    unsafe { create(bytes.as_ptr(), bytes.len(), c"racewatch".as_ptr()) }
}

extern "C" fn on_diagnostic(diagnostic: Ref, errors: Ref) {
    // SAFETY: LLVM passes a live diagnostic, and the pointer that `Context::new` gave it.
    unsafe {
        if (api().LLVMGetDiagInfoSeverity)(diagnostic) == SEVERITY_ERROR {
            let message = take_message((api().LLVMGetDiagInfoDescription)(diagnostic));
            let errors = &*errors.cast::<RefCell<Vec<String>>>();
            errors.borrow_mut().push(message);
        }
    }
}

/// A unit of compilation.
pub struct Module<'c> {
    pub(super) raw: Ref,
    context: &'c Context,
}

impl<'c> Module<'c> {
    pub fn context(&self) -> &'c Context {
        self.context
    }

    /// Moves the contents of `other` into this module.
    pub fn absorb(&self, other: Module<'c>) -> Result<()> {
        assert!(ptr::eq(self.context, other.context));
        // SAFETY: the modules share a context. LLVM destroys `other`, which is forgotten.
        let failed = unsafe { (api().LLVMLinkModules2)(self.raw, other.raw) };
        mem::forget(other);
        self.context.status(failed != 0)
    }

    pub fn verify(&self) -> Result<()> {
        let mut message = ptr::null_mut();
        // SAFETY: the module is live, and the message is ours.
        let (failed, message) = unsafe {
            let failed = (api().LLVMVerifyModule)(self.raw, RETURN_STATUS, &mut message);
            (failed, take_message(message))
        };
        ensure!(failed == 0, "the module is not valid: {message}");
        Ok(())
    }

    pub fn bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is live, and the buffer is copied before it is freed.
        unsafe {
            let buffer = (api().LLVMWriteBitcodeToMemoryBuffer)(self.raw);
            let start = (api().LLVMGetBufferStart)(buffer);
            let bytes = slice::from_raw_parts(start, (api().LLVMGetBufferSize)(buffer)).to_vec();
            (api().LLVMDisposeMemoryBuffer)(buffer);
            bytes
        }
    }

    pub(super) fn triple(&self) -> CString {
        // SAFETY: a live module has a triple, which is copied at once.
        unsafe { CStr::from_ptr((api().LLVMGetTarget)(self.raw)) }.to_owned()
    }

    /// The bytes that a load or store of `ty` touches.
    pub fn store_size(&self, ty: Type<'c>) -> u64 {
        // SAFETY: the module and the type are live.
        unsafe { (api().LLVMStoreSizeOfType)((api().LLVMGetModuleDataLayout)(self.raw), ty.raw) }
    }

    /// The distance between elements in an array of `ty`.
    pub fn stride(&self, ty: Type<'c>) -> u64 {
        // SAFETY: the module and the type are live.
        unsafe { (api().LLVMABISizeOfType)((api().LLVMGetModuleDataLayout)(self.raw), ty.raw) }
    }

    pub fn functions(&self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        // SAFETY: the module is live.
        let first = Value::new(unsafe { (api().LLVMGetFirstFunction)(self.raw) });
        iter::successors(first, |f| {
            // SAFETY: each item is a function.
            Value::new(unsafe { (api().LLVMGetNextFunction)(f.raw) })
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        // SAFETY: the module is live.
        let first = Value::new(unsafe { (api().LLVMGetFirstGlobal)(self.raw) });
        iter::successors(first, |g| {
            // SAFETY: each item is a global variable.
            Value::new(unsafe { (api().LLVMGetNextGlobal)(g.raw) })
        })
    }

    pub fn function(&self, name: &str) -> Option<Value<'c>> {
        // SAFETY: the module is live, and the name outlives the call.
        Value::new(unsafe { (api().LLVMGetNamedFunction)(self.raw, c_string(name).as_ptr()) })
    }

    pub fn variable(&self, name: &str) -> Option<Value<'c>> {
        // SAFETY: the module is live, and the name outlives the call.
        Value::new(unsafe { (api().LLVMGetNamedGlobal)(self.raw, c_string(name).as_ptr()) })
    }

    /// Declares a function that the module lacks.
    pub fn declare(&self, name: &str, result: Type<'c>, parameters: &[Type<'c>]) -> Value<'c> {
        let (list, count) = (parameters.as_ptr().cast(), parameters.len() as u32);
        // SAFETY: `Type` is a transparent pointer, and the name outlives the call.
        Value::of(unsafe {
            let ty = (api().LLVMFunctionType)(result.raw, list, count, 0);
            (api().LLVMAddFunction)(self.raw, c_string(name).as_ptr(), ty)
        })
    }

    /// Adds a private, word-aligned variable. LLVM makes the name unique.
    pub fn define(&self, name: &str, contents: Value<'c>, constant: bool) -> Value<'c> {
        // SAFETY: the setters get the global variable that was just made.
        unsafe {
            let raw = (api().LLVMAddGlobal)(self.raw, contents.ty().raw, c_string(name).as_ptr());
            (api().LLVMSetInitializer)(raw, contents.raw);
            (api().LLVMSetLinkage)(raw, numbers().private);
            (api().LLVMSetGlobalConstant)(raw, constant.into());
            (api().LLVMSetAlignment)(raw, 8);
            Value::of(raw)
        }
    }

    /// A section group that the linker keeps or drops whole, and never merges with another.
    pub fn group(&self, name: &str) -> Group<'c> {
        // SAFETY: the module is live, and the name outlives the call.
        unsafe {
            let raw = (api().LLVMGetOrInsertComdat)(self.raw, c_string(name).as_ptr());
            (api().LLVMSetComdatSelectionKind)(raw, numbers().no_deduplicate);
            Group(raw, PhantomData)
        }
    }
}

impl fmt::Display for Module<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the module is live, and the text is ours.
        f.write_str(&unsafe { take_message((api().LLVMPrintModuleToString)(self.raw)) })
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: we own the module.
        unsafe { (api().LLVMDisposeModule)(self.raw) }
    }
}

/// A comdat.
#[derive(Clone, Copy)]
pub struct Group<'c>(pub(super) Ref, pub(super) PhantomData<&'c Context>);

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text).expect("names hold no NUL")
}
