//! A thread's stack, and one of our own for work that takes more than a program's thread may have left.

use std::mem::MaybeUninit;
use std::ops::Range;

use memmap2::MmapMut;

use super::errno::keeping_errno;

const SIZE: usize = 8 << 20;

/// The stack that glibc knows the calling thread by. The thread must be busy.
pub fn own() -> Range<usize> {
    let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only if they were filled in.
    keeping_errno(|| unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    });
    start.addr()..start.addr() + size
}

pub struct Stack(MmapMut);

impl Stack {
    pub fn new() -> Self {
        let pages = MmapMut::map_anon(SIZE);
        Self(pages.unwrap_or_else(|error| panic!("cannot map a stack: {error}")))
    }

    pub fn run<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let mut result = None;
        self.switch(|| result = Some(work()));
        result.expect("the work has run")
    }

    fn switch<F: FnOnce()>(&mut self, work: F) {
        extern "C" fn call<F: FnOnce()>(work: &mut Option<F>) {
            if let Some(work) = work.take() {
                work();
            }
        }
        // SAFETY: the stack is aligned and borrowed exclusively, `call` cannot unwind, and it
        // preserves `r12`, from which the stack pointer is restored.
        unsafe {
            std::arch::asm!(
                "mov r12, rsp",
                "mov rsp, {top}",
                "call {call}",
                "mov rsp, r12",
                top = in(reg) self.0.as_mut_ptr_range().end,
                call = sym call::<F>,
                in("rdi") &mut Some(work),
                out("r12") _,
                clobber_abi("C"),
            );
        }
    }
}
