//! What the runtime assumes about glibc holds for the running one.
//!
//! The files are compiled again here, since the library would take this process over.

#[path = "../src/sys/given.rs"]
#[allow(dead_code)]
mod given;
#[path = "../src/sys/glibc.rs"]
mod glibc;

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::{hint, mem, ptr, thread};

use given::Given;
use glibc::MutexKind;

/// Calls a function of libc that returns 0 on success.
macro_rules! ok {
    ($call:expr) => {
        // SAFETY: each test passes objects of its own, in the order that the manual asks for.
        assert_eq!(unsafe { $call }, 0)
    };
}

/// Room for one of libc's structures.
fn blank<T>() -> T {
    // SAFETY: they hold only numbers and raw pointers.
    unsafe { mem::zeroed() }
}

fn given<T>(object: &mut T) -> Given {
    Given::of(object).cast()
}

#[test]
fn a_mutex_tells_its_kind_and_its_owner() {
    for (kind, robustness, is_recursive, is_checked) in [
        (
            libc::PTHREAD_MUTEX_NORMAL,
            libc::PTHREAD_MUTEX_STALLED,
            false,
            false,
        ),
        (
            libc::PTHREAD_MUTEX_NORMAL,
            libc::PTHREAD_MUTEX_ROBUST,
            false,
            true,
        ),
        (
            libc::PTHREAD_MUTEX_ERRORCHECK,
            libc::PTHREAD_MUTEX_STALLED,
            false,
            true,
        ),
        (
            libc::PTHREAD_MUTEX_RECURSIVE,
            libc::PTHREAD_MUTEX_STALLED,
            true,
            true,
        ),
    ] {
        let (mut mutex, mut attributes) = (blank(), blank());
        ok!(libc::pthread_mutexattr_init(&mut attributes));
        ok!(libc::pthread_mutexattr_settype(&mut attributes, kind));
        ok!(libc::pthread_mutexattr_setrobust(
            &mut attributes,
            robustness
        ));
        ok!(libc::pthread_mutex_init(&mut mutex, &attributes));
        let kind = MutexKind::of(given(&mut mutex));
        assert_eq!(
            (kind.is_recursive(), kind.is_checked(), kind.is_destroyed()),
            (is_recursive, is_checked, false)
        );

        ok!(libc::pthread_mutex_lock(&mut mutex));
        let own = rustix::thread::gettid().as_raw_nonzero().get();
        assert_eq!(glibc::mutex_owner(given(&mut mutex)), own);
        ok!(libc::pthread_mutex_unlock(&mut mutex));
        assert_eq!(glibc::mutex_owner(given(&mut mutex)), 0);

        ok!(libc::pthread_mutex_destroy(&mut mutex));
        assert!(MutexKind::of(given(&mut mutex)).is_destroyed());
    }
}

#[test]
fn a_read_write_lock_tells_its_kind_and_whether_a_writer_has_it() {
    // Readers are preferred; writers, which glibc ignores; writers, with no recursive readers.
    for (kind, prefers_writers) in [(0, false), (1, false), (2, true)] {
        let (mut lock, mut attributes) = (blank(), blank());
        ok!(libc::pthread_rwlockattr_init(&mut attributes));
        ok!(libc::pthread_rwlockattr_setkind_np(&mut attributes, kind));
        ok!(libc::pthread_rwlock_init(&mut lock, &attributes));
        assert_eq!(
            glibc::rwlock_prefers_writers(given(&mut lock)),
            prefers_writers
        );

        ok!(libc::pthread_rwlock_wrlock(&mut lock));
        assert!(glibc::rwlock_has_writer(given(&mut lock)));
        ok!(libc::pthread_rwlock_unlock(&mut lock));
        ok!(libc::pthread_rwlock_rdlock(&mut lock));
        assert!(!glibc::rwlock_has_writer(given(&mut lock)));
    }
}

#[test]
fn a_once_flag_tells_how_far_its_routine_is() {
    static FLAG: AtomicU32 = AtomicU32::new(0);
    static MEANWHILE: AtomicU32 = AtomicU32::new(0);
    extern "C" fn routine() {
        MEANWHILE.store(FLAG.load(SeqCst), SeqCst);
    }
    ok!(libc::pthread_once(FLAG.as_ptr().cast(), routine));
    let bits = |word: &AtomicU32| word.load(SeqCst) & (glibc::ONCE_IN_PROGRESS | glibc::ONCE_DONE);
    assert_eq!(bits(&MEANWHILE), glibc::ONCE_IN_PROGRESS);
    assert_eq!(bits(&FLAG), glibc::ONCE_DONE);
}

#[test]
fn a_large_block_is_a_mapping_until_one_has_been_freed() {
    let is_mapping = |size| glibc::is_mapping(Given::of(&mut vec![0_u8; size][0]).cast());
    assert!(!is_mapping(100));
    assert!(is_mapping(glibc::LARGEST_IN_HEAP));
    assert!(!is_mapping(glibc::LARGEST_IN_HEAP));
    assert!(is_mapping(4 * glibc::LARGEST_IN_HEAP));
}

#[test]
fn a_link_to_a_free_chunk_points_into_the_block_before_it() {
    const SIZE: usize = 50_008;
    // SAFETY: the blocks are the test's own, and the freed one lies between two that are not.
    let (before, link) = unsafe {
        let [before, first, _, second, _] = [(); 5].map(|()| hint::black_box(libc::malloc(SIZE)));
        libc::free(first);
        libc::free(hint::black_box(second));
        (before.addr(), second.cast::<usize>().read_volatile())
    };
    let names = |address| glibc::may_name_next_chunk(address, before..before + SIZE);
    assert!((before..before + SIZE).contains(&link) && names(link));
    assert!(!names(link - 16) && !names(before));
}

#[test]
fn setjmp_leaves_the_spare_bytes_of_its_buffer_alone() {
    unsafe extern "C" {
        fn __sigsetjmp(buffer: *mut [u64; 25], saves_mask: c_int) -> c_int;
    }
    const FILL: u64 = u64::from_ne_bytes([0xa5; 8]);
    let mut buffer = [FILL; 25];
    // Nothing jumps to it, so it returns once.
    ok!(__sigsetjmp(&mut buffer, 1));
    let spare = glibc::spare_in_jump_buffer(given(&mut buffer));
    assert_eq!(spare.read(), FILL as u32);
    assert_eq!(
        spare.before::<c_int>(4).read(),
        1,
        "`__mask_was_saved` has moved"
    );
    assert_ne!(spare.at(1).read(), FILL as u32, "the mask has moved");
}

#[test]
fn attributes_tell_whether_glibc_allocates_the_stack() {
    let (mut attributes, mut stack) = (blank(), vec![0_u8; 1 << 20]);
    ok!(libc::pthread_attr_init(&mut attributes));
    assert_eq!(glibc::asked_stack_size(&attributes), None);
    ok!(libc::pthread_attr_setstacksize(&mut attributes, 1 << 20));
    assert_eq!(glibc::asked_stack_size(&attributes), Some(1 << 20));
    assert!(!glibc::has_own_stack(&attributes));
    ok!(libc::pthread_attr_setstack(
        &mut attributes,
        stack.as_mut_ptr().cast(),
        1 << 20
    ));
    assert_eq!(glibc::asked_stack_size(&attributes), None);
    assert!(glibc::has_own_stack(&attributes));
}

#[test]
fn the_top_of_a_stack_keeps_the_record_of_its_finished_thread() {
    extern "C" fn nothing(_: *mut c_void) -> *mut c_void {
        ptr::null_mut()
    }
    let (mut attributes, mut handle, mut stack) = (blank(), 0, vec![0_usize; 1 << 17]);
    let holds_record = |stack: &[usize]| {
        let top = &stack[stack.len() - glibc::THREAD_RECORD_WORDS..];
        glibc::holds_thread_record(top.as_ptr().addr(), top)
    };
    assert!(!holds_record(&stack));
    ok!(libc::pthread_attr_init(&mut attributes));
    ok!(libc::pthread_attr_setstack(
        &mut attributes,
        stack.as_mut_ptr().cast(),
        1 << 20
    ));
    ok!(libc::pthread_create(
        &mut handle,
        &attributes,
        nothing,
        ptr::null_mut()
    ));
    ok!(libc::pthread_join(handle, ptr::null_mut()));
    assert!(holds_record(&stack));
}

#[test]
fn destructors_run_for_so_many_rounds() {
    static KEY: AtomicU32 = AtomicU32::new(0);
    static ROUNDS: AtomicUsize = AtomicUsize::new(0);
    fn arm() {
        ok!(libc::pthread_setspecific(KEY.load(SeqCst), ptr::dangling()));
    }
    extern "C" fn destructor(_: *mut c_void) {
        ROUNDS.fetch_add(1, SeqCst);
        arm();
    }
    ok!(libc::pthread_key_create(KEY.as_ptr(), Some(destructor)));
    thread::spawn(arm).join().unwrap();
    assert_eq!(ROUNDS.load(SeqCst), glibc::DESTRUCTOR_ROUNDS);
}

#[test]
fn the_first_cancellation_installs_a_handler_of_its_signal() {
    let is_caught = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
        u64::from_str_radix(mask.unwrap().trim(), 16).unwrap() >> (glibc::SIGCANCEL - 1) & 1 == 1
    };
    // The thread meets no cancellation point after this.
    extern "C" fn cancel_self(_: *mut c_void) -> *mut c_void {
        ok!(libc::pthread_cancel(libc::pthread_self()));
        ptr::null_mut()
    }
    let mut handle = 0;
    ok!(libc::pthread_create(
        &mut handle,
        ptr::null(),
        cancel_self,
        ptr::null_mut()
    ));
    ok!(libc::pthread_join(handle, ptr::null_mut()));
    assert!(is_caught());
}

#[test]
fn a_mutex_tells_whether_it_changes_priorities() {
    for protocol in [libc::PTHREAD_PRIO_NONE, libc::PTHREAD_PRIO_INHERIT] {
        let (mut attributes, mut mutex) = (blank(), blank());
        ok!(libc::pthread_mutexattr_init(&mut attributes));
        ok!(libc::pthread_mutexattr_setprotocol(
            &mut attributes,
            protocol
        ));
        ok!(libc::pthread_mutex_init(&mut mutex, &attributes));
        let has_protocol = MutexKind::of(given(&mut mutex)).has_protocol();
        assert_eq!(has_protocol, protocol != libc::PTHREAD_PRIO_NONE);
    }
}

#[test]
fn attributes_have_a_shape_while_they_ask_only_for_sizes() {
    let (mut attributes, mut processors) = (blank(), blank::<libc::cpu_set_t>());
    ok!(libc::pthread_attr_init(&mut attributes));
    let usual = glibc::Shape::of(&attributes).unwrap();
    ok!(libc::pthread_attr_setstacksize(&mut attributes, 1 << 20));
    assert_ne!(glibc::Shape::of(&attributes).unwrap(), usual);
    let mut detached = attributes;
    ok!(libc::pthread_attr_setdetachstate(
        &mut detached,
        libc::PTHREAD_CREATE_DETACHED
    ));
    assert_eq!(glibc::Shape::of(&detached), None);
    ok!(libc::sched_getaffinity(
        0,
        size_of_val(&processors),
        &mut processors
    ));
    ok!(libc::pthread_attr_setaffinity_np(
        &mut attributes,
        size_of_val(&processors),
        &processors
    ));
    assert_eq!(glibc::Shape::of(&attributes), None);
}

#[test]
fn the_table_of_keys_has_each_living_one_with_its_destructor() {
    extern "C" fn destroy(_: *mut c_void) {}
    // SAFETY: the names are C strings.
    let table = unsafe {
        libc::dlvsym(
            libc::RTLD_DEFAULT,
            c"__pthread_keys".as_ptr(),
            c"GLIBC_PRIVATE".as_ptr(),
        )
    };
    let find = |key| {
        let mut keys = glibc::keys_in_use(Given::in_register(table.expose_provenance()));
        keys.any(|it| {
            it.0 == key
                && it
                    .1
                    .is_some_and(|it| it as usize == destroy as *const () as usize)
        })
    };
    let mut key = 0;
    ok!(libc::pthread_key_create(&mut key, Some(destroy)));
    assert!(find(key));
    ok!(libc::pthread_key_delete(key));
    assert!(!find(key));
}
