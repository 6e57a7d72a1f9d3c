//! Runs the inlined hit test, and compares it with the definition in [`racewatch_abi::shadow`].

use std::collections::BTreeSet;
use std::fmt::Write as _;

use racewatch_abi::entry::{ENTER_MISS, MAP, READ_MISS, THREAD, WRITE_MISS};
use racewatch_abi::shadow::{
    self, ATOMIC, EPOCH_SHIFT, FREED, MAP_SIZE, MAP_TABLE_OFFSET, READ_CELL_OFFSET, ROW_SIZE,
    SITE_SHIFT, WRITE_CELL_OFFSET,
};

use super::*;

const REGION: usize = 1 << shadow::REGION_SHIFT;
const STAMP: u64 = shadow::stamp(7);

/// An access of `size` bytes at `offset` from a pointer of some `alignment`.
#[derive(Clone, Copy, Debug)]
struct Probe {
    write: bool,
    alignment: usize,
    offset: usize,
    size: usize,
}

fn probes() -> Vec<Probe> {
    let mut probes = Vec::new();
    for write in [false, true] {
        for size in [1, 2, 3, 4, 8, 12, 16, 32] {
            let places = [
                (1, 0),
                (2, 0),
                (4, 0),
                (8, 0),
                (8, 3),
                (8, 12),
                (16, 0),
                (32, 0),
            ];
            probes.extend(places.map(|(alignment, offset)| Probe {
                write,
                alignment,
                offset,
                size,
            }));
        }
    }
    probes
}

/// A library of the probes, with a runtime that only counts misses.
fn build(probes: &[Probe]) -> libloading::Library {
    let unchecked = "disable_sanitizer_instrumentation";
    let mut source = format!(
        "@{MAP} = global [{MAP_SIZE} x i8] zeroinitializer, align 8
        @{THREAD} = thread_local(initialexec) global [4 x i64] [i64 {STAMP}, i64 0, i64 0, i64 0]
        @missed = global i64 0
        define preserve_mostcc void @{ENTER_MISS}(ptr) {unchecked} {{ ret void }}\n"
    );
    for miss in [READ_MISS, WRITE_MISS] {
        let body = "store i64 %size, ptr @missed\n ret void";
        writeln!(
            source,
            "define preserve_mostcc void @{miss}(ptr %p, i64 %size) {unchecked} {{ {body} }}"
        )
        .unwrap();
    }
    for (
        number,
        &Probe {
            write,
            alignment,
            offset,
            size,
        },
    ) in probes.iter().enumerate()
    {
        let stated = if offset == 0 { alignment } else { 1 };
        let access = match write {
            true => format!("store <{size} x i8> zeroinitializer"),
            false => format!("load <{size} x i8>"),
        };
        writeln!(
            source,
            "define void @probe{number}(ptr align {alignment} %p) {{
                %q = getelementptr i8, ptr %p, i64 {offset}
                {access}, ptr %q, align {stated}
                ret void
            }}"
        )
        .unwrap();
    }
    load(&(source + &sized_misses()), settings(Level::O2))
}

#[test]
fn an_access_hits_exactly_when_its_cells_show_all_its_bytes() {
    let probes = probes();
    let library = build(&probes);
    let symbol = |name: &str| {
        // SAFETY: the address of any symbol is a pointer.
        *unsafe { library.get::<*mut u8>(name.as_bytes()) }.unwrap()
    };
    let (map, missed) = (symbol(MAP), symbol("missed").cast::<u64>());

    // The program's memory holds the end of one region. Only that region has cells.
    let mut memory = vec![0u8; 2 * REGION + 256];
    let end = (memory.as_mut_ptr() as usize + 256).next_multiple_of(REGION);
    let mut cells = vec![0u64; 2 * ROW_SIZE / 8];
    let distance = (cells.as_mut_ptr() as usize).wrapping_sub(map as usize);
    let entry = MAP_TABLE_OFFSET + (end / REGION - 1) * 8;
    // SAFETY: the entry is inside the map.
    unsafe { map.add(entry).cast::<usize>().write(distance) };
    for row in cells.chunks_mut(ROW_SIZE / 8) {
        row[REGION / 8 - 32..REGION / 8].fill(STAMP | 0x1234 << SITE_SHIFT);
    }

    for (number, probe) in probes.iter().enumerate() {
        let function = symbol(&format!("probe{number}"));
        let misses = |pointer: usize| {
            // SAFETY: the symbol is such a function, and the pointer is into `memory`.
            let size = unsafe {
                std::mem::transmute::<*mut u8, extern "C" fn(usize)>(function)(pointer);
                missed.replace(0)
            };
            assert!(size == 0 || size == probe.size as u64);
            size != 0
        };
        for pointer in (end - 192..end - 160).step_by(probe.alignment) {
            let accessed = pointer + probe.offset..pointer + probe.offset + probe.size;
            assert!(!misses(pointer), "{probe:?}");
            for (word, is_write_cell) in (end - 200..end - 104)
                .step_by(8)
                .flat_map(|w| [(w, false), (w, true)])
            {
                let bytes = (0..8).filter(|byte| accessed.contains(&(word + byte)));
                let bytes = bytes.fold(0, |bytes, byte| bytes | 1 << byte);
                let row = [READ_CELL_OFFSET, WRITE_CELL_OFFSET][usize::from(is_write_cell)];
                let cell = (row + word % REGION) / 8;
                for flaw in (0..8)
                    .map(|byte| 1 << byte)
                    .chain([ATOMIC, FREED, 1 << EPOCH_SHIFT])
                {
                    cells[cell] ^= flaw;
                    let matters = bytes != 0 && is_write_cell == probe.write;
                    let expected = matters && !shadow::hits(cells[cell], STAMP, bytes);
                    assert_eq!(
                        misses(pointer),
                        expected,
                        "{probe:?} at {pointer:#x}, {flaw:#x}"
                    );
                    cells[cell] ^= flaw;
                }
            }
        }
        for pointer in (end - 32..end + 32).step_by(probe.alignment) {
            if pointer + probe.offset + probe.size > end {
                assert!(misses(pointer), "{probe:?} passes the end of its region");
            }
        }
    }
}

#[test]
fn code_that_unwinds_or_cannot_return_gets_calls() {
    let body = "
            invoke void @unknown() to label %usual unwind label %pad
        pad:
            %caught = landingpad { ptr, i32 } cleanup
            store i8 1, ptr %p
            resume { ptr, i32 } %caught
        usual:
            br i1 %c, label %fatal, label %endless
        fatal:
            store i16 1, ptr %p
            call void @unknown()
            unreachable
        endless:
            store i32 1, ptr %p
            call void @unknown()
            br label %endless
        never:";
    let compiled = function(Level::O2, body, "");
    let mut calls = compiled.calls();
    calls.sort();
    let expected = [
        "write(ptr %p, i64 1)",
        "write(ptr %p, i64 2)",
        "write_miss4_c(ptr %p",
    ];
    assert_eq!(calls, expected);
}

#[test]
fn each_miss_has_a_slot_of_its_own() {
    let body = "store i32 1, ptr %p\n store i8 1, ptr %q\n load i64, ptr @g";
    let compiled = function(Level::O2, body, "@g = global i64 0");
    let misses = compiled
        .lines()
        .into_iter()
        .filter(|line| line.contains("call "));
    let slots = misses.filter_map(|line| line.split_once("_c(")?.1.split_once(", "));
    let slots: BTreeSet<_> = slots
        .map(|(_, slot)| slot.rsplit_once(')').unwrap().0)
        .collect();
    assert_eq!(slots.len(), 3, "{slots:?}");
    assert!(compiled.text.contains("global [2 x i64] zeroinitializer"));
}
