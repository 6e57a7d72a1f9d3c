// expect: clean
// Shadow memory goes back to the system with the block or the mapping that it describes.

use std::ptr::null_mut;

use support::black_box;

const SIZE: usize = 48 << 20;
const READ_AND_WRITE: i32 = 3;
const PRIVATE_AND_ANONYMOUS: i32 = 0x22;

unsafe extern "C" {
    fn mmap(hint: *mut u8, size: usize, access: i32, flags: i32, fd: i32, at: i64) -> *mut u8;
    fn munmap(start: *mut u8, size: usize) -> i32;
}

fn resident() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kibibytes = line.unwrap().trim_end_matches("kB").trim();
    kibibytes.parse::<usize>().unwrap() << 10
}

fn use_and_give_back(start: *mut u8, piece: usize, give_back: impl FnOnce()) {
    let before = resident();
    for at in (0..SIZE).step_by(4096) {
        unsafe { black_box(start.add(at)).write_bytes(1, piece) };
    }
    assert!(resident() > before + 2 * SIZE);
    give_back();
    let kept = resident().saturating_sub(before);
    assert!(kept < SIZE / 4, "{} KiB are kept", kept >> 10);
}

fn main() {
    for piece in [1, 4096] {
        let mut block = Vec::with_capacity(SIZE);
        use_and_give_back(block.as_mut_ptr(), piece, || drop(block));

        let (access, flags) = (READ_AND_WRITE, PRIVATE_AND_ANONYMOUS);
        let mapping = unsafe { mmap(null_mut(), SIZE, access, flags, -1, 0) };
        use_and_give_back(mapping, piece, || {
            assert_eq!(unsafe { munmap(mapping, SIZE) }, 0)
        });
    }
}
