//! The optimiser and the code generator.

use std::ffi::{CStr, CString};
use std::{ptr, slice};

use anyhow::{Result, bail, ensure};

use super::api::{Ref, api, take_message};
use super::module::{Module, c_string};

// LLVM cannot be asked for these numbers, so the self-check tries them.
const POSITION_INDEPENDENT: u32 = 2;
const DEFAULT_CODE_MODEL: u32 = 0;
const OBJECT_FILE: u32 = 1;

/// An optimisation level, numbered as in `LLVMCodeGenOptLevel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    O0,
    O1,
    O2,
    O3,
}

/// A target machine.
pub struct Machine {
    raw: Ref,
    level: Level,
}

impl Machine {
    /// A machine for the target of `module`.
    pub fn new(module: &Module<'_>, cpu: &str, level: Level) -> Result<Self> {
        let (triple, cpu) = (module.triple(), CString::new(cpu)?);
        let name = triple.to_string_lossy();
        ensure!(
            name.starts_with("x86_64-") && name.ends_with("-linux-gnu"),
            "the code is for `{name}`, but racewatch supports only x86_64-unknown-linux-gnu"
        );
        let (mut target, mut message) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the strings outlive the calls, and the message is ours.
        let raw = unsafe {
            if (api().LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, &mut message) != 0 {
                bail!("LLVM: {}", take_message(message));
            }
            (api().LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                c"".as_ptr(),
                level as u32,
                POSITION_INDEPENDENT,
                DEFAULT_CODE_MODEL,
            )
        };
        ensure!(!raw.is_null(), "LLVM has no code generator for `{name}`");
        Ok(Self { raw, level })
    }

    /// Runs `passes`, written as for `opt -passes`, with the vectorisers that rustc would use.
    pub fn run(&self, module: &Module<'_>, passes: &str) -> Result<()> {
        let (loops, straight) = (self.level >= Level::O2, self.level == Level::O3);
        // SAFETY: the handles are live; the options and the error's message are freed once.
        unsafe {
            let options = (api().LLVMCreatePassBuilderOptions)();
            (api().LLVMPassBuilderOptionsSetLoopVectorization)(options, loops.into());
            (api().LLVMPassBuilderOptionsSetSLPVectorization)(options, straight.into());
            let error =
                (api().LLVMRunPasses)(module.raw, c_string(passes).as_ptr(), self.raw, options);
            (api().LLVMDisposePassBuilderOptions)(options);
            if !error.is_null() {
                let message = (api().LLVMGetErrorMessage)(error);
                let text = CStr::from_ptr(message).to_string_lossy().into_owned();
                (api().LLVMDisposeErrorMessage)(message);
                bail!("LLVM: {text}");
            }
        }
        module.context().status(false)
    }

    /// Generates an object file.
    pub fn emit(&self, module: &Module<'_>) -> Result<Vec<u8>> {
        let emit = api().LLVMTargetMachineEmitToMemoryBuffer;
        let (mut buffer, mut message) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the handles are live; the buffer is copied before it is freed.
        let object = unsafe {
            if emit(self.raw, module.raw, OBJECT_FILE, &mut message, &mut buffer) != 0 {
                bail!("LLVM: {}", take_message(message));
            }
            let start = (api().LLVMGetBufferStart)(buffer);
            let object = slice::from_raw_parts(start, (api().LLVMGetBufferSize)(buffer)).to_vec();
            (api().LLVMDisposeMemoryBuffer)(buffer);
            object
        };
        // Errors in inline assembly arrive as diagnostics.
        module.context().status(false)?;
        Ok(object)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: we own the machine.
        unsafe { (api().LLVMDisposeTargetMachine)(self.raw) }
    }
}
