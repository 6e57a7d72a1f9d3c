//! Calls of the loader in another module's name. It goes by the module that it will return to.

use std::ffi::{CStr, c_void};

use super::module::{self, Module};

// Calls `function(first, second)` with `bridge`, a `ret`, as its return address.
symbol!(
    "globl",
    "racewatch_call_from",
    [
        "lea rax, [rip + 2f]",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "push rcx",
        ".cfi_adjust_cfa_offset 8",
        "jmp rdx",
        "2:",
        ".cfi_adjust_cfa_offset -16",
        "ret",
    ],
);

unsafe extern "C" {
    fn racewatch_call_from(
        first: usize,
        second: usize,
        function: *mut c_void,
        bridge: usize,
    ) -> usize;
}

/// A module, as the loader's caller. It must stay loaded.
#[derive(Clone, Copy)]
pub struct Scope {
    /// None for our own module, and for one that we cannot return through.
    bridge: Option<usize>,
}

impl Scope {
    pub const OWN: Self = Self { bridge: None };

    /// Of the module that holds `address`.
    pub fn at(address: usize) -> Self {
        let is_ours = |it: &Module| it.addresses().contains(&(Self::at as *const () as usize));
        let bridge = module::at(address, |it| {
            it.return_instruction().filter(|_| !is_ours(it))
        });
        Self {
            bridge: bridge.flatten(),
        }
    }

    /// # Safety
    ///
    /// `function` takes these two words.
    pub unsafe fn call(self, function: *mut c_void, first: usize, second: usize) -> usize {
        type Function = extern "C" fn(usize, usize) -> usize;
        // SAFETY: the caller's promise, and the bridge returns at once.
        unsafe {
            match self.bridge {
                Some(bridge) => racewatch_call_from(first, second, function, bridge),
                None => std::mem::transmute::<*mut c_void, Function>(function)(first, second),
            }
        }
    }

    /// The definition that the module gets for `name`, or 0.
    pub fn find(self, name: &CStr) -> usize {
        let (dlsym, anywhere) = (libc::dlsym as *mut c_void, libc::RTLD_DEFAULT.addr());
        // SAFETY: it takes a handle and a C string.
        unsafe { self.call(dlsym, anywhere, name.as_ptr().expose_provenance()) }
    }
}
