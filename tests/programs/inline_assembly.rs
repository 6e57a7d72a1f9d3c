// expect: race
//! Atomics and system calls in assembly order what comes before them, and no more.
use std::arch::asm;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering::*};

use support::*;

const WRITE: usize = 1;
const MMAP: usize = 9;
const MUNMAP: usize = 11;

fn system_call(mut number: usize, arguments: [usize; 4]) -> usize {
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number,
            in("rdi") arguments[0],
            in("rsi") arguments[1],
            in("rdx") arguments[2],
            in("r10") arguments[3],
            in("r8") -1_isize,
            in("r9") 0_usize,
            lateout("rcx") _,
            lateout("r11") _,
        );
    }
    number
}

fn main() {
    let (flag, data, late) = (AtomicU64::new(0), Shared::new(0), Shared::new(0));
    let publish = || unsafe {
        *data.get() += 1;
        asm!("lock inc qword ptr [{}]", in(reg) flag.as_ptr());
        if !fixed() {
            *late.get() = 1; // side A
        }
    };
    let consume = || unsafe {
        assert_eq!(flag.load(Acquire), 1);
        *data.get() += 1;
        *late.get() = 2; // side A
    };
    unordered(publish, consume);

    let (ready, mail) = (AtomicU64::new(0), Shared::new(0));
    let store = || unsafe {
        *mail.get() += 1;
        asm!("mov qword ptr [{}], 1", in(reg) ready.as_ptr());
    };
    let load = || unsafe {
        asm!("mov {}, qword ptr [{}]", out(reg) _, in(reg) ready.as_ptr());
        *mail.get() += 1;
    };
    unordered(store, load);

    let publish = || unsafe {
        *data.get() += 1;
        flag.store(2, Release);
    };
    let consume = || unsafe {
        asm!("xchg qword ptr [{}], {}", in(reg) flag.as_ptr(), inout(reg) 0_u64 => _);
        *data.get() += 1;
    };
    unordered(publish, consume);

    let (sender, mut receiver) = UnixStream::pair().unwrap();
    let send = || unsafe {
        *data.get() += 1;
        let (fd, byte) = (sender.as_raw_fd() as usize, c"x".as_ptr() as usize);
        assert_eq!(system_call(WRITE, [fd, byte, 1, 0]), 1);
    };
    unordered(send, || unsafe {
        receiver.read_exact(&mut [0]).unwrap();
        *data.get() += 1;
    });

    // Readable and writable, private and anonymous; the second asks for the first one's address.
    let address = AtomicU64::new(0);
    let use_a_page = || {
        let page = system_call(MMAP, [address.load(Relaxed) as usize, 4096, 3, 0x22]);
        unsafe { (page as *mut u8).write_volatile(1) };
        system_call(MUNMAP, [page, 4096, 0, 0]);
        address.store(page as u64, Relaxed);
    };
    unordered(use_a_page, use_a_page);
}
