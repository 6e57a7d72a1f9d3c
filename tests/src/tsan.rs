//! `format=tsan` beside clang's own TSan, on the C and C++ programs.
//!
//! Each report of TSan's must be among ours, line for line. We may have more: it misses races.
//! docs/reports.md lists what differs on purpose.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use racewatch_abi::options::{FINDINGS_VARIABLE, TSAN_VARIABLE, VARIABLE};
use regex_lite::{Captures, Regex};

use crate::{ROOT, SCRATCH, c};

/// The programs on whose findings the two agree, each with whose pass instruments our build.
const PROGRAMS: [[&str; 2]; 13] = [
    ["access_sizes.c", "compiler"],
    ["annotated_static.c", "racewatch"],
    ["descriptor_closed.c", "racewatch"],
    ["freed_blocks.cpp", "compiler"],
    ["heap_blocks.cpp", "compiler"],
    ["heap_blocks.cpp", "racewatch"],
    ["held_locks_destroyed.c", "racewatch"],
    ["lock_ring.c", "racewatch"],
    ["locks_held.c", "racewatch"],
    ["memory_ranges.c", "compiler"],
    ["mutex_lifetime.c", "racewatch"],
    ["nearly_a_hit.c", "racewatch"],
    ["vptr.cpp", "compiler"],
];
const RULE: &str = "==================\n";

/// What must differ, and what takes its place.
static MASKS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    [
        (r"\b([pt]id)=[1-9]\d*", "$1"),
        (r"\+0x[0-9a-f]+\)", "+OFFSET)"),
        (r"BuildId: [0-9a-f]{16,}", "BuildId"),
        // The programs do not wait for a thread's end.
        (r", (running|finished)\)", ", STATE)"),
        // A TSan without debug data takes its own frame for the program's.
        (
            r"(?s)^([^#]*#0 [^\n]* <null> \([^\n]*\n +#1 ([^\n]*) (\S+) \([^\n]*\+OFFSET.*SUMMARY: [^\n]*) \(/[^\n]*",
            "$1 $3 in $2",
        ),
        (r"0x[0-9a-f]{12}", "ADDRESS"),
    ]
    .map(|(pattern, mask)| (Regex::new(pattern).expect("it is valid"), mask))
});

pub fn trials() -> Vec<Trial> {
    let trial = |[file, pass]: [&'static str; 2]| {
        let test = move || Ok(compare(file, pass).map_err(|error| format!("{error:#}"))?);
        racewatch_testing::trial(format!("like_tsan::{pass}::{file}"), test)
    };
    PROGRAMS.map(trial).into()
}

fn compare(file: &str, pass: &str) -> Result<()> {
    let source = Path::new(ROOT).join("c").join(file);
    let is_cxx = file.ends_with(".cpp");
    let (compiler, language) = match is_cxx {
        true => ("clang++-22", "-std=c++20"),
        false => ("clang-22", "-D_GNU_SOURCE"),
    };
    c::need(compiler);
    // Reports name the module, so only the folders differ.
    let folder = Path::new(SCRATCH).join("like_tsan").join(pass).join(file);
    let ours = c::build(
        [compiler, pass],
        is_cxx,
        &source,
        folder.join("ours/program"),
    )?;
    let theirs = folder.join("theirs/program");
    fs::create_dir_all(theirs.with_file_name(""))?;
    crate::build(
        Command::new(compiler)
            .args([language, "-fsanitize=thread", "-O1", "-g", "-pthread"])
            .args([
                concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../ffi/include"),
                "-o",
            ])
            .args([&theirs, &source]),
    )?;
    let both = ["second_deadlock_stack=0", "second_deadlock_stack=1"];
    for options in &both[..if file == "lock_ring.c" { 2 } else { 1 }] {
        let (ours, theirs) = (reports(&ours, options)?, reports(&theirs, options)?);
        // TSan has `memcmp` read on past the first difference.
        for report in theirs.into_iter().filter(|it| !it.contains("#0 memcmp ")) {
            let all = ours.join(RULE);
            ensure!(
                ours.contains(&report),
                "TSan has\n{report}\nand we have\n{all}"
            );
        }
    }
    Ok(())
}

/// At least one, each masked.
fn reports(program: &Path, options: &str) -> Result<Vec<String>> {
    let output = Command::new(program)
        .env(
            TSAN_VARIABLE,
            format!("format=tsan atexit_sleep_ms=0 {options}"),
        )
        .env_remove(VARIABLE)
        .env_remove(FINDINGS_VARIABLE)
        .output()?;
    let text = String::from_utf8(output.stderr)?;
    let (reports, end) = text
        .rsplit_once(RULE)
        .with_context(|| format!("no report: {text}"))?;
    let reports = reports.split(RULE).filter(|report| !report.is_empty());
    let reports: Vec<_> = reports.map(masked).collect();
    let count = format!("ThreadSanitizer: reported {} warnings\n", reports.len());
    ensure!(
        end == count && output.status.code() == Some(66),
        "it ends wrongly: {text}"
    );
    Ok(reports)
}

fn masked(report: &str) -> String {
    let mask =
        |text: String, (pattern, mask): &(Regex, &str)| pattern.replace_all(&text, *mask).into();
    MASKS.iter().fold(with_offsets(report), mask)
}

/// Gives each address in the report's object as its offset.
fn with_offsets(report: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"Location is .* of size (\d+) at 0x(\w+)",
            r"0x([0-9a-f]{12})",
        ]
        .map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let [location, address] = &*PATTERNS;
    let Some(object) = location.captures(report) else {
        return report.to_owned();
    };
    let number = |digits: &str, radix| u64::from_str_radix(digits, radix).expect("it has matched");
    let (size, start) = (number(&object[1], 10), number(&object[2], 16));
    let offset = |found: &Captures| match number(&found[1], 16).wrapping_sub(start) {
        offset if offset < size => format!("OBJECT+{offset}"),
        _ => found[0].to_owned(),
    };
    address.replace_all(report, offset).into()
}
