//! Runs loops of many shapes with and without the shortcuts, and compares the bytes that are checked.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Write as _;

use racewatch_abi::entry::{
    ENTER, ENTER_MISS, MAP, Pattern, Pieces, READ, READ_MISS, READ_PIECE, READ_SWEEP, THREAD,
    WRITE, WRITE_MISS, WRITE_PIECE, WRITE_SWEEP,
};
use racewatch_abi::shadow::{MAP_SIZE, stamp};

use super::*;

#[derive(Default)]
struct Checked {
    /// Each byte, with whether it was written.
    bytes: BTreeSet<(usize, bool)>,
    sweeps: usize,
}

thread_local!(static CHECKED: RefCell<Checked> = RefCell::default());

extern "C" fn note(start: usize, end: usize, pattern: u64, writes: u64) {
    CHECKED.with_borrow_mut(|checked| {
        let Pattern { run, stride, .. } = Pattern::decode(pattern);
        let is_touched =
            |byte: &usize| pattern == 0 || (byte - start) % usize::from(stride) < run.into();
        let bytes = Pieces::unchecked(pattern, start..end).filter(is_touched);
        checked.bytes.extend(bytes.map(|byte| (byte, writes != 0)));
        checked.sweeps += usize::from(pattern != 0);
    });
}

/// A runtime in which every access misses, and goes to the function in `@note`.
fn runtime() -> String {
    let unchecked = "disable_sanitizer_instrumentation";
    let mut source = format!(
        "@{MAP} = global [{MAP_SIZE} x i8] zeroinitializer, align 8
        @{THREAD} = thread_local(initialexec) global [4 x i64] [i64 {}, i64 0, i64 0, i64 0]
        @note = global ptr null
        define preserve_mostcc void @{ENTER_MISS}(ptr) {unchecked} {{ ret void }}
        define i64 @{ENTER}(ptr) {unchecked} {{ ret i64 0 }}\n",
        stamp(7)
    );
    let tell = "%note = load ptr, ptr @note\n call void %note(i64 %start, i64 %end";
    let entries = [
        [READ, READ_MISS, READ_SWEEP, READ_PIECE],
        [WRITE, WRITE_MISS, WRITE_SWEEP, WRITE_PIECE],
    ];
    for (writes, [plain, miss, sweep, piece]) in entries.into_iter().enumerate() {
        for (convention, name) in [("", plain), ("preserve_mostcc", miss)] {
            source += &format!(
                "define {convention} void @{name}(ptr %p, i64 %size) {unchecked} {{
                    %start = ptrtoint ptr %p to i64
                    %end = add i64 %start, %size
                    {tell}, i64 0, i64 {writes})
                    ret void
                }}\n"
            );
        }
        for (convention, name) in [("", sweep), ("preserve_mostcc", piece)] {
            source += &format!(
                "define {convention} void @{name}(i64 %start, i64 %end, i64 %pattern) {unchecked} {{
                    {tell}, i64 %pattern, i64 {writes})
                    ret void
                }}\n"
            );
        }
    }
    source + &sized_misses()
}

/// A loop `@loop{number}(start, steps)` of a few blocks. Each block is a step, and some leave the
/// loop once that many steps are done.
fn random_loop(number: usize, rng: &mut fastrand::Rng) -> String {
    let (blocks, size) = (rng.usize(1..5), rng.choice([1, 2, 8, 16]).unwrap());
    let reach = size * blocks as i64;
    let stride = rng
        .choice([1, size, reach, reach, reach, reach + 8])
        .unwrap()
        * rng.choice([1, -1]).unwrap();
    let (variable, address) = match rng.bool() {
        true => (
            "%a = phi ptr [%p, %entry], [%a.next, %latch]".to_owned(),
            "%a",
        ),
        false => (
            format!("%j = mul i64 %i, {stride}\n %a = getelementptr i8, ptr %p, i64 %j"),
            "%p",
        ),
    };
    let mut text = format!(
        "define void @loop{number}(ptr %p, i64 %steps) {{
        entry:
            br label %b0
        b0:
            %i = phi i64 [0, %entry], [%i.next, %latch]
            {variable}
            %done = mul i64 %i, {blocks}\n"
    );
    let (is_tidy, writes) = (rng.u8(..4) > 0, rng.bool());
    for block in 0..blocks {
        let place = match is_tidy {
            true => block as i64 * stride.signum(),
            false => rng.i64(-2..3),
        };
        writeln!(
            text,
            "%at{block} = getelementptr i8, ptr %a, i64 {}",
            place * size
        )
        .unwrap();
        let access = match writes ^ (!is_tidy && rng.bool()) {
            true => format!("store <{size} x i8> zeroinitializer, ptr %at{block}, align 1"),
            false => format!("load <{size} x i8>, ptr %at{block}, align 1"),
        };
        let exit = format!(
            "%step{block} = add i64 %done, {block}
            %stop{block} = icmp uge i64 %step{block}, %steps
            br i1 %stop{block}, label %out, label %on{block}
        on{block}:"
        );
        let sometimes = format!(
            "%odd{block} = trunc i64 %i to i1
            br i1 %odd{block}, label %do{block}, label %skip{block}
        do{block}:
            {access}
            br label %skip{block}
        skip{block}:"
        );
        let parts = match rng.u8(..8) {
            0 => [&sometimes, &exit],
            1..3 => [&exit, &access],
            3..7 if block + 1 < blocks => [&access, &String::new()],
            _ => [&access, &exit],
        };
        writeln!(text, "{}\n {}", parts[0], parts[1]).unwrap();
    }
    text + &format!(
        "br label %latch
        latch:
            %i.next = add i64 %i, 1
            %a.next = getelementptr i8, ptr {address}, i64 {stride}
            br label %b0
        out:
            ret void
        }}\n"
    )
}

#[test]
fn a_sweep_checks_exactly_the_bytes_that_its_loop_has_touched() {
    let mut rng = fastrand::Rng::with_seed(4);
    let loops: Vec<_> = (0..300).map(|it| random_loop(it, &mut rng)).collect();
    let source = runtime() + &loops.concat();
    let [plain, short] = [false, true].map(|shortcuts| {
        let settings = Settings {
            shortcuts,
            ..settings(Level::O2)
        };
        load(&source, settings)
    });
    let mut memory = vec![0_u8; 8 << 20];
    let middle = memory[4 << 20..].as_mut_ptr();
    let mut swept = 0;
    for (number, text) in loops.iter().enumerate() {
        // A few go on for several pieces.
        let long = (number % 30 == 20).then(|| rng.u64(6..9) * Pieces::ROUNDS as u64 - 3);
        for steps in (0..14).chain(long) {
            let [expected, found] = [&plain, &short].map(|library| {
                // SAFETY: the symbols have these types, and no loop leaves `memory`.
                unsafe {
                    **library.get::<*mut usize>(b"note").unwrap() = note as *const () as usize;
                    let name = format!("loop{number}");
                    let run = library.get::<extern "C" fn(*mut u8, u64)>(name.as_bytes());
                    run.unwrap()(middle, steps);
                }
                CHECKED.take()
            });
            // A write's check stands for that of a read.
            let essence = |bytes: &BTreeSet<(usize, bool)>| -> Vec<_> {
                let matters = |it: &(usize, bool)| it.1 || !bytes.contains(&(it.0, true));
                bytes.iter().copied().filter(matters).collect()
            };
            assert_eq!(
                essence(&found.bytes),
                essence(&expected.bytes),
                "{steps} steps of {text}"
            );
            assert_eq!(expected.sweeps, 0);
            swept += usize::from(steps == 0 && found.sweeps > 0);
        }
    }
    assert!((100..280).contains(&swept), "{swept} loops had a sweep");
}
