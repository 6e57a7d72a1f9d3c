use std::sync::atomic::Ordering::{self, *};
use std::sync::atomic::{AtomicBool, compiler_fence};

#[cfg(test)]
mod helpers;

const ON_FAILURE: Ordering = Acquire;
static DATA: AtomicBool = AtomicBool::new(false);
static FLAG: AtomicBool = AtomicBool::new(false);

fn set_both(data: Ordering, flag: Ordering) {
    DATA.store(true, data); // first
    FLAG.store(true, flag); // second
}

pub fn set() {
    compiler_fence(SeqCst);
    set_both(Release, Release);
}

pub fn is_set() -> bool {
    let unset = FLAG.compare_exchange(false, false, AcqRel, ON_FAILURE); // fails
    unset.is_err()
}

#[test]
fn hands_over() {
    static mut LETTER: u8 = 0;
    let reader = std::thread::spawn(|| is_set().then(|| unsafe { LETTER }));
    unsafe { LETTER = 7 };
    set();
    assert_ne!(reader.join().unwrap(), Some(0));
    helpers::count();
}
