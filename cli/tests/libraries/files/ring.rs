//! One thread submits a read, and another takes its completion.

use io_uring::{opcode, types, IoUring};
use std::hint::black_box;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

static mut BEFORE: u32 = 0;
static mut BUFFER: [u8; 8] = [0; 8];
static mut AFTER: u32 = 0;

fn main() {
    let racy = std::env::args().len() > 1;
    let ring = IoUring::new(4).unwrap();
    let (mut near, far) = UnixStream::pair().unwrap();
    // The kernel would cancel a read that still waits when its thread ends.
    near.write_all(b"8 bytes.").unwrap();
    let read = opcode::Read::new(types::Fd(far.as_raw_fd()), (&raw mut BUFFER).cast(), 8).build();
    std::thread::scope(|scope| unsafe {
        scope.spawn(|| {
            BEFORE = 1;
            ring.submission_shared().push(&read).unwrap();
            ring.submit().unwrap();
            if racy {
                AFTER = 1; // too late
            }
        });
        scope.spawn(|| {
            if racy {
                BUFFER[0] = 1; // too early
            }
        });
        let completion = loop {
            match ring.completion_shared().next() {
                Some(completion) => break completion,
                None => std::thread::yield_now(),
            }
        };
        black_box((BEFORE, AFTER, BUFFER[1]));
        println!("read {}", completion.result());
    });
}
