// Each run adds a line to the file `starts`: the real time at which its process has begun.
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static START: AtomicU32 = AtomicU32::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE: extern "C" fn() = note;

extern "C" fn note() {
    let cycles;
    // Written as bytes, so that it does not follow virtual time.
    unsafe { std::arch::asm!(".byte 0x0f, 0x31", out("eax") cycles, out("edx") _) };
    START.store(cycles, Relaxed);
}

#[test]
fn spawns() {
    std::thread::spawn(|| ()).join().unwrap();
    let file = std::fs::File::options().append(true).create(true).open("starts");
    writeln!(file.unwrap(), "{}", START.load(Relaxed)).unwrap();
}
