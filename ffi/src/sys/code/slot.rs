//! Hooks on virtual functions. Any thread may be calling one meanwhile.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::stubs::{HOOK_START, Stubs};
use crate::sys::given::Given;
use crate::sys::module::{self, while_writable};

/// Puts `hook` in front of the virtual function number `index` of the object's class, unless it is
/// there. `exclusively` runs the change inside the runtime, one at a time.
#[inline]
pub fn hook_virtual(
    object: Given,
    index: usize,
    hook: *const (),
    exclusively: impl FnOnce(&dyn Fn() -> Option<()>),
) {
    let place = object.cast::<Given<usize>>().read().at(index);
    // SAFETY: it is a word of a table that lasts as long as the object.
    let slot = unsafe { AtomicUsize::from_ptr(place.raw()) };
    let is_hooked = || {
        let code = Given::<u8>::in_register(slot.load(SeqCst));
        (code.each(HOOK_START.len()).zip(HOOK_START)).all(|(byte, ours)| byte.read() == ours)
    };
    if is_hooked() {
        return;
    }
    let usual = module::at(place.addr(), |module| module.rights_at(place.addr())).flatten();
    exclusively(&|| {
        if is_hooked() {
            return Some(());
        }
        let mut stubs = Stubs::default();
        stubs.hook(hook.addr(), Some(slot.load(SeqCst)));
        let stub = stubs.place(None)?;
        let word = place.addr()..place.addr() + size_of::<usize>();
        while_writable(word, usual?, || slot.store(stub, SeqCst))
    });
}
