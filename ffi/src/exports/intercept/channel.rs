//! Tells the detector's [`Channels`] what a descriptor is. We ask the kernel each time, so it does
//! not matter how it was opened or duplicated.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use racewatch_rt::{Channels, Descriptor, SpinLock};

use crate::runtime::context::{Thread, with_runtime, with_thread};
use crate::sys::errno::keeping_errno;

static CHANNELS: SpinLock<Channels> = SpinLock::new(Channels::new());

fn identify(fd: c_int) -> Descriptor {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the status is used only if it was filled in.
    let status = keeping_errno(|| unsafe {
        (libc::syscall(libc::SYS_fstat, fd, status.as_mut_ptr()) == 0).then(|| status.assume_init())
    });
    let Some(status) = status else {
        return Descriptor::Silent;
    };
    let inode = (status.st_dev, status.st_ino);
    match status.st_mode & libc::S_IFMT {
        libc::S_IFCHR | libc::S_IFDIR => Descriptor::Silent,
        libc::S_IFSOCK => Descriptor::Socket(inode),
        0 => Descriptor::Nameless(fd),
        _ => Descriptor::File(inode),
    }
}

pub fn release(fd: c_int) {
    with_thread(|thread| {
        // The kernel is asked before the lock is taken.
        let descriptor = identify(fd);
        CHANNELS.lock().write(thread, descriptor);
    });
}

pub fn acquire(thread: &mut Thread, fd: c_int) {
    let descriptor = identify(fd);
    CHANNELS.lock().read(thread, descriptor);
}

pub fn release_to_epoll() {
    with_thread(|thread| CHANNELS.lock().register(thread));
}

pub fn acquire_from_epoll(thread: &mut Thread, fd: c_int) {
    let descriptor = identify(fd);
    CHANNELS.lock().hear(thread, descriptor);
}

pub fn submit(request: usize) {
    with_thread(|thread| CHANNELS.lock().submit(thread, request));
}

pub fn complete(request: usize) {
    with_thread(|thread| CHANNELS.lock().complete(thread, request));
}

pub fn add_pair(ends: [c_int; 2]) {
    with_runtime(|_| {
        if let [Descriptor::Socket(first), Descriptor::Socket(second)] = ends.map(identify) {
            CHANNELS.lock().add_pair(first, second);
        }
    });
}

pub fn add_event(fd: c_int) {
    with_runtime(|_| CHANNELS.lock().add_event(fd));
}

/// The number is about to mean something else.
pub fn retire(fd: c_int) {
    with_runtime(|_| CHANNELS.lock().retire(fd));
}
