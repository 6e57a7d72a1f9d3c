//! Reports on this program's own code and data. It needs the debug data of the dev profile.

use std::hint::black_box;
use std::process::Command;
use std::sync::atomic::AtomicU64;

use racewatch_abi::options::Options;
use racewatch_events as raw;
use racewatch_report::{Collector, Finding, Memory, Origin, Reporter, Verdict};

static TOTALS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

/// The return addresses of the caller and of all outside it.
#[inline(never)]
fn here() -> raw::Stack {
    let mut addresses = [std::ptr::null_mut(); 128];
    // SAFETY: the buffer has room for that many addresses.
    let depth = unsafe { libc::backtrace(addresses.as_mut_ptr(), 128) };
    let frames = addresses[1..depth as usize].iter().map(|a| *a as usize);
    raw::Stack {
        frames: frames.collect(),
        cut: false,
    }
}

#[inline(always)]
fn inlined() -> (raw::Stack, u32) {
    // The accent shows that columns count bytes.
    (/* é */ here(), line!())
}

fn race(current: raw::Stack, previous: raw::Stack) -> raw::Race {
    let access = |thread, stack| raw::Access {
        kind: raw::AccessKind::Write,
        address: TOTALS[2].as_ptr().addr(),
        size: Some(8),
        thread,
        stack,
        neighbour: false,
        locks: None,
    };
    raw::Race {
        address: black_box(&TOTALS[2]).as_ptr() as usize,
        current: access(0, current),
        previous: access(1, previous),
        memory: raw::Memory::Other,
        external: None,
        clues: raw::Clues::default(),
        locks: Vec::new(),
        threads: Vec::new(),
    }
}

/// The findings file that a run leaves.
fn lines(run: impl FnOnce(&mut Reporter)) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut reporter = Reporter::new(&Options::default(), Some(file.path().to_owned()));
    run(&mut reporter);
    reporter.finish();
    let text = std::fs::read_to_string(file.path()).unwrap();
    text.lines().map(str::to_owned).collect()
}

fn submit(reporter: &mut Reporter, race: raw::Race) -> Verdict {
    reporter.submit(&raw::Report::Race(Box::new(race)))
}

fn resolved(race: raw::Race) -> Finding {
    let lines = lines(|reporter| assert_eq!(submit(reporter, race), Verdict::New));
    let mut line: serde_json::Value = serde_json::from_str(&lines[0]).unwrap();
    assert_eq!(line["version"], 3);
    serde_json::from_value(line["event"]["finding"].take()).unwrap()
}

#[test]
fn functions_statics_and_the_test_get_their_names() {
    let (stack, line) = inlined();
    let finding = resolved(race(stack, raw::Stack::default()));
    let [inner, outer, rest @ ..] = &finding.race().unwrap().current.stack.frames[..] else {
        panic!("too few frames: {finding:?}");
    };
    assert_eq!((inner.name(), inner.inlined), ("in_process::inlined", true));
    assert!(inner.file().ends_with("tests/in_process.rs"));
    assert_eq!(inner.line(), Some(line));
    assert_eq!(inner.excerpt.as_ref().unwrap().marked, "here");
    let test = "functions_statics_and_the_test_get_their_names";
    assert_eq!(outer.name(), format!("in_process::{test}"));
    assert_eq!((&outer.origin, outer.inlined), (&Origin::User, false));
    assert!(rest.iter().all(|frame| frame.origin == Origin::Std));

    let memory = &finding.race().unwrap().memory;
    let Memory::Global {
        name, size, offset, ..
    } = memory
    else {
        panic!("not a global: {memory:?}");
    };
    assert_eq!((&**name, *size, *offset), ("in_process::TOTALS", 32, 16));
    assert_eq!(finding.program, "in_process");
    assert_eq!(finding.tests[0].name, test);
}

#[test]
fn a_shared_library_has_symbols_and_a_wild_address_has_none() {
    // SAFETY: the name is a C string.
    let qsort = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"qsort".as_ptr()) } as usize;
    let stack = raw::Stack {
        frames: vec![qsort + 1, 0x11, 0, usize::MAX],
        cut: false,
    };
    let mut race = race(stack, raw::Stack::default());
    race.address = 8;
    let finding = resolved(race);
    let frames = &finding.race().unwrap().current.stack.frames;
    assert_eq!(frames[0].name(), "qsort");
    assert!(frames[0].module.as_ref().unwrap().contains("libc.so"));
    assert_eq!((&frames[1].module, frames[1].offset), (&None, 0x10));
    assert_eq!(finding.race().unwrap().memory, Memory::Unknown);
}

#[test]
fn the_file_gets_each_event_once() {
    let (first, second) = (here(), here());
    let other = here();
    let lines = lines(|reporter| {
        for previous in [&first, &first, &second, &other] {
            let race = race(first.clone(), previous.clone());
            assert_ne!(submit(reporter, race), Verdict::Dropped);
            reporter.notice("out of sites");
        }
    });
    assert_eq!(lines.len(), 3);
    let mut collector = Collector::new(&Options::default());
    for line in lines {
        assert!(collector.add_line(&line).unwrap().is_some());
    }
    assert_eq!(collector.findings(), 2);
}

#[test]
fn without_a_usable_file_it_prints() {
    const NAME: &str = "without_a_usable_file_it_prints";
    if let Ok(file) = std::env::var("FINDINGS") {
        let file = (!file.is_empty()).then(|| file.into());
        Reporter::new(&Options::default(), file.clone()).finish();
        let mut reporter = Reporter::new(&Options::default(), file);
        submit(&mut reporter, race(here(), here()));
        // The runtime hands the reporter from thread to thread.
        std::thread::spawn(move || reporter.finish())
            .join()
            .unwrap();
        return;
    }
    for file in ["", "/no/such/folder/findings"] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.arg(NAME).env("FINDINGS", file).output().unwrap();
        let text = String::from_utf8(output.stderr).unwrap();
        let headline = "\nracewatch: data race at tests/in_process.rs:";
        assert!(text.starts_with(headline), "{text}");
        let summary = format!("racewatch: 1 test raced\n  {NAME} (in_process): finding 1\n");
        assert!(text.ends_with(&summary), "{text}");
    }
}
