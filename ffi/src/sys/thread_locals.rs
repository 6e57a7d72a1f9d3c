//! Ends a thread's thread-locals as glibc does when the thread ends, and makes them new again.
//!
//! libc's own variables stay, since they hold the thread's cache of free blocks. Those of them that
//! a program can see are set back by calls.

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::ops::Range;
use std::ptr;

use super::given::Given;
use super::glibc::{self, DESTRUCTOR_ROUNDS};
use super::{errno, module};

unsafe extern "C" {
    fn __tls_get_addr(module_and_offset: &[usize; 2]) -> *mut u8;
    safe fn __h_errno_location() -> *mut c_int;
}

/// Whether glibc shows what [`destroy`] needs.
pub fn can_be_renewed() -> bool {
    black_box(next!(__call_tls_dtors @ "GLIBC_PRIVATE")).exists() && !keys().is_null()
}

fn keys() -> Given<glibc::Key> {
    // The compiler does not see that it is filled in.
    let table = black_box(next!(__pthread_keys @ "GLIBC_PRIVATE"));
    Given::in_register(table.found().expose_provenance())
}

/// Runs the destructors of the calling thread's variables, then `between`, and then those of its keys.
pub fn destroy(between: impl FnOnce()) {
    next!(__call_tls_dtors @ "GLIBC_PRIVATE" as fn())();
    between();
    // What is set again in the last round is only cleared.
    for round in 0..=DESTRUCTOR_ROUNDS {
        for (key, destructor) in glibc::keys_in_use(keys()) {
            // SAFETY: glibc ignores a key that has been deleted meanwhile.
            let value = unsafe { libc::pthread_getspecific(key) };
            if !value.is_null() {
                // SAFETY: the same.
                unsafe { libc::pthread_setspecific(key, ptr::null()) };
                (destructor.filter(|_| round < DESTRUCTOR_ROUNDS))
                    .inspect(|destroy| destroy(value));
            }
        }
    }
}

/// One module's variables in one thread.
struct Block {
    addresses: Range<usize>,
    /// How it starts. The rest is zeros.
    image: Vec<u8>,
}

/// The calling thread's variables, in the modules that are loaded now.
pub struct ThreadLocals(Vec<Block>);

impl ThreadLocals {
    /// The thread must be busy.
    pub fn find() -> Self {
        let (libc, mut found) = (keys().addr(), Vec::new());
        module::each(|module| {
            let size = module.thread_locals().len();
            if size > 0 && !module.addresses().contains(&libc) {
                found.push((module.tls_id, size, module.thread_local_image().to_vec()));
            }
        });
        let block = |(id, size, image)| {
            // SAFETY: the module has variables. The call allocates them if the thread has none yet.
            let start = unsafe { __tls_get_addr(&[id, 0]) }.expose_provenance();
            let addresses = start..start + size;
            Block { addresses, image }
        };
        Self(found.into_iter().map(block).collect())
    }

    pub fn addresses(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().map(|block| block.addresses.clone())
    }

    /// Makes them as they are in a new thread. That includes the runtime's own.
    ///
    /// # Safety
    ///
    /// They are the calling thread's, and it has no reference to any.
    pub unsafe fn renew(&self) {
        const GLOBAL_LOCALE: isize = -1;
        const CANCEL_ENABLE: c_int = 0;
        next!(dlerror as fn() -> *mut c_void)();
        next!(uselocale as fn(isize) -> usize)(GLOBAL_LOCALE);
        next!(pthread_setcancelstate as fn(c_int, Given) -> c_int)(CANCEL_ENABLE, Given::NULL);
        // SAFETY: it is the thread's own variable.
        unsafe { *__h_errno_location() = 0 };
        errno::set(0);
        for Block { addresses, image } in &self.0 {
            let start = ptr::with_exposed_provenance_mut::<u8>(addresses.start);
            // SAFETY: the caller's promise, and the image is no longer than the block.
            unsafe {
                start.copy_from_nonoverlapping(image.as_ptr(), image.len());
                (start.add(image.len())).write_bytes(0, addresses.len() - image.len());
            }
        }
    }
}
