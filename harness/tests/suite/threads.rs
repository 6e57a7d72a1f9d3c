//! The threads of a closure are pooled, and share a kernel thread. Each must still be a new thread.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, mpsc};
use std::{fs, mem, ptr, thread};

use racewatch::{Explorer, FailureKind};

use crate::assert_shows;

const SCHEDULES: u32 = 30;

fn explore(body: impl Fn() + Send + Sync + 'static) {
    let explorer = Explorer::new().seed(1).schedules(SCHEDULES.into());
    explorer.check(body);
}

fn on_two_threads(work: impl Fn() + Sync) {
    thread::scope(|scope| {
        for thread in [scope.spawn(&work), scope.spawn(&work)] {
            thread.join().unwrap();
        }
    });
}

/// Calls a function of libc.
macro_rules! c {
    ($call:expr) => {
        // SAFETY: each test passes objects of its own, in the order that the manual asks for.
        unsafe { $call }
    };
}

/// Room for one of libc's structures.
fn blank<T>() -> T {
    c!(mem::zeroed())
}

/// The kernel thread that really runs the caller.
fn kernel_thread() -> i32 {
    let path = fs::read_link("/proc/thread-self").unwrap();
    path.file_name().unwrap().to_str().unwrap().parse().unwrap()
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn threads_run_on_that_of_the_search_and_have_names_of_their_own() {
    static SHARED: AtomicU32 = AtomicU32::new(0);
    static IDS: Mutex<Vec<thread::ThreadId>> = Mutex::new(Vec::new());
    let search = kernel_thread();
    explore(move || {
        let identity = move || {
            SHARED.fetch_add((kernel_thread() == search).into(), SeqCst);
            IDS.lock().unwrap().push(thread::current().id());
            (c!(libc::pthread_self()), c!(libc::gettid()))
        };
        let (own, other) = (identity(), thread::spawn(identity));
        let (handle, other) = (other.as_pthread_t(), other.join().unwrap());
        assert!(other.0 == handle && other.0 != own.0);
        assert!(other.1 != own.1 && other.1 != search);
    });
    let ids: HashSet<_> = IDS.lock().unwrap().drain(..).collect();
    assert_eq!(ids.len(), 2 * SCHEDULES as usize);
    assert!(SHARED.load(SeqCst) > 0, "no thread has been pooled");
}

#[test]
fn thread_locals_are_new_and_are_dropped_before_the_join() {
    struct Counted(Arc<AtomicU32>);
    impl Drop for Counted {
        fn drop(&mut self) {
            self.0.fetch_add(1, SeqCst);
        }
    }
    thread_local! {
        static PLAIN: Cell<[u8; 2]> = const { Cell::new([7, 0]) };
        static DROPPED: RefCell<Option<Counted>> = const { RefCell::new(None) };
    }
    explore(|| {
        let drops = Arc::new(AtomicU32::new(0));
        for round in 1..=2 {
            on_two_threads(|| {
                assert_eq!(PLAIN.replace([1, 1]), [7, 0]);
                assert!(DROPPED.replace(Some(Counted(drops.clone()))).is_none());
            });
            assert_eq!(drops.load(SeqCst), 2 * round);
        }
    });
}

#[test]
fn keys_are_empty_and_their_destructors_run_in_rounds() {
    static KEY: AtomicU32 = AtomicU32::new(0);
    static CALLS: AtomicU32 = AtomicU32::new(0);
    unsafe extern "C" fn destroy(value: *mut c_void) {
        CALLS.fetch_add(1, SeqCst);
        c!(libc::pthread_setspecific(
            KEY.load(SeqCst),
            value.wrapping_sub(1)
        ));
    }
    c!(libc::pthread_key_create(KEY.as_ptr(), Some(destroy)));
    explore(|| {
        on_two_threads(|| {
            assert!(c!(libc::pthread_getspecific(KEY.load(SeqCst))).is_null());
            c!(libc::pthread_setspecific(
                KEY.load(SeqCst),
                ptr::without_provenance(3)
            ));
        });
        assert_eq!(CALLS.swap(0, SeqCst), 6);
    });
}

#[test]
fn a_destructor_that_comes_too_late_is_not_left_to_the_next_thread() {
    static DROPS: AtomicU32 = AtomicU32::new(0);
    struct Late;
    impl Drop for Late {
        fn drop(&mut self) {
            DROPS.fetch_add(1, SeqCst);
        }
    }
    thread_local!(static LATE: Late = const { Late });
    unsafe extern "C" fn destroy(_: *mut c_void) {
        LATE.with(|_| ());
    }
    let mut key = 0;
    c!(libc::pthread_key_create(&mut key, Some(destroy)));
    explore(move || on_two_threads(|| _ = c!(libc::pthread_setspecific(key, ptr::dangling()))));
    assert_eq!(DROPS.load(SeqCst), 0);
}

#[test]
fn what_libc_keeps_for_a_thread_is_new_or_inherited() {
    unsafe extern "C" {
        safe fn fegetround() -> c_int;
        safe fn fesetround(mode: c_int) -> c_int;
    }
    const DOWNWARD: c_int = 0x400;
    explore(|| {
        assert_eq!(fegetround(), 0);
        fesetround(DOWNWARD);
        on_two_threads(|| {
            assert_eq!(fegetround(), DOWNWARD);
            fesetround(0);
            assert!(c!(libc::dlerror()).is_null());
            c!(libc::dlsym(ptr::null_mut(), c"there is none".as_ptr()));
        });
        assert_eq!(fegetround(), DOWNWARD);
        fesetround(0);
    });
}

#[test]
fn a_panic_unwinds_its_own_thread_and_a_backtrace_shows_that() {
    #[inline(never)]
    fn innermost() -> Backtrace {
        std::hint::black_box(Backtrace::force_capture())
    }
    explore(|| {
        let panics = thread::spawn(|| std::panic::resume_unwind(Box::new(7)));
        assert!(!thread::panicking());
        assert_eq!(panics.join().unwrap_err().downcast_ref(), Some(&7));
    });
    let (sender, traces) = mpsc::channel();
    let body = move || {
        sender
            .send(thread::spawn(innermost).join().unwrap())
            .unwrap()
    };
    Explorer::new().schedules(1).check(body);
    assert_shows(&traces.recv().unwrap(), &["innermost", "thread_start"]);
}

#[test]
#[cfg_attr(
    not(racewatch),
    ignore = "only a search gives the closure a thread of its own"
)]
fn a_name_and_a_signal_mask_stay_with_their_thread() {
    fn name() -> String {
        let mut name = [0 as c_char; 16];
        c!(libc::pthread_getname_np(
            libc::pthread_self(),
            name.as_mut_ptr(),
            16
        ));
        c!(CStr::from_ptr(name.as_ptr())).to_str().unwrap().into()
    }
    fn block() -> bool {
        let (mut new, mut old) = (blank(), blank());
        c!(libc::sigaddset(&mut new, libc::SIGUSR2));
        c!(libc::pthread_sigmask(libc::SIG_BLOCK, &new, &mut old));
        c!(libc::sigismember(&old, libc::SIGUSR2)) == 1
    }
    let before = name();
    explore(|| {
        let named = thread::Builder::new().name("named".into()).spawn(|| {
            assert!(!block() && block());
            name()
        });
        assert_eq!(named.unwrap().join().unwrap(), "named");
        assert!(!block());
    });
    assert!(name() == before && !block());
}

#[test]
fn a_thread_may_exit_early_or_with_a_robust_mutex() {
    // It is the routine itself, since it may not unwind a frame of Rust's.
    unsafe extern "C" {
        safe fn pthread_exit(value: *mut c_void) -> *mut c_void;
    }
    extern "C" fn lock(mutex: *mut c_void) -> *mut c_void {
        c!(libc::pthread_mutex_lock(mutex.cast()));
        mutex
    }
    fn run(routine: extern "C" fn(*mut c_void) -> *mut c_void, argument: *mut c_void) {
        let (mut handle, mut result) = (0, ptr::null_mut());
        c!(libc::pthread_create(
            &mut handle,
            ptr::null(),
            routine,
            argument
        ));
        assert_eq!(
            (c!(libc::pthread_join(handle, &mut result)), result),
            (0, argument)
        );
    }
    explore(|| {
        let (mut mutex, mut attributes) = (blank(), blank());
        c!(libc::pthread_mutexattr_setrobust(
            &mut attributes,
            libc::PTHREAD_MUTEX_ROBUST
        ));
        c!(libc::pthread_mutex_init(&mut mutex, &attributes));
        run(lock, (&raw mut mutex).cast());
        assert_eq!(c!(libc::pthread_mutex_lock(&mut mutex)), libc::EOWNERDEAD);
        c!(libc::pthread_mutex_consistent(&mut mutex));
        c!(libc::pthread_mutex_unlock(&mut mutex));
    });
    explore(|| run(pthread_exit, ptr::dangling_mut()));
}

#[test]
fn a_call_that_blocks_in_the_kernel_holds_no_other_thread_up() {
    Explorer::new().seed(1).schedules(3).check(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lock = || {
            let own = fs::File::open(&file).unwrap();
            c!(libc::flock(
                std::os::fd::AsRawFd::as_raw_fd(&own),
                libc::LOCK_EX
            ));
            own
        };
        let (held, has_begun) = (lock(), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                has_begun.store(true, SeqCst);
                lock()
            });
            while !has_begun.load(SeqCst) {
                thread::yield_now();
            }
            drop(held);
        });
    });
}

#[test]
fn threads_outlive_their_schedule_and_are_joined_later() {
    let (sender, threads) = mpsc::channel();
    explore(move || {
        let (go, wait) = mpsc::channel();
        let waits = thread::spawn(move || wait.recv().unwrap());
        sender.send((go, waits, thread::spawn(|| 2))).unwrap();
    });
    for (go, waits, ended) in threads {
        go.send(1).unwrap();
        assert_eq!((waits.join().unwrap(), ended.join().unwrap()), (1, 2));
    }
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn two_threads_that_use_one_pooled_thread_in_turn_still_race() {
    static mut COUNT: u32 = 0;
    let failure = Explorer::new().seed(1).run(|| {
        let done = Arc::new(AtomicU32::new(0));
        for round in 1..=2 {
            let theirs = done.clone();
            thread::spawn(move || {
                c!(COUNT += 1);
                theirs.store(round, Relaxed);
            });
            while done.load(Relaxed) != round {
                thread::yield_now();
            }
        }
    });
    assert_eq!(failure.unwrap_err().kind(), FailureKind::Race);
}
