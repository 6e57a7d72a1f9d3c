//! Tests on made-up findings, and the means to make them up.

mod builtin;
mod c_frames;
mod collector;
mod doctests;
mod excerpts;
mod fingerprints;
mod folding;
mod libtest;
mod locks;
mod names;
mod reports;
mod suppressions;
mod tsan;

use std::path::Path;

use racewatch_abi::options::Options;
use racewatch_events::{AccessKind, ThreadNumber};

use crate::text::Renderer;
use crate::{
    Access, Collector, Finding, Frame, Location, Memory, Problem, Race, Stack, Thread, doctest,
    origin,
};

/// Reads `FUNCTION @ FILE:LINE:COLUMN`, in which `std/`, `dep/` and `./` stand for the roots of
/// std, of a registry and of the workspace.
fn frame(text: &str) -> Frame {
    let (function, place) = text.split_once(" @ ").unwrap_or((text, ""));
    let mut parts = place.split(':');
    let file = parts.next().unwrap();
    let file = match file.split_once('/') {
        Some(("std", rest)) => format!("/rustc/0123abcd/library/{rest}"),
        Some(("dep", rest)) => format!("/home/ann/.cargo/registry/src/some-registry/{rest}"),
        Some((".", rest)) => format!("/home/ann/app/{rest}"),
        _ => file.to_owned(),
    };
    let mut number = || parts.next().map(|number| number.parse().unwrap());
    let mut frame = Frame {
        function: Some(function.to_owned()),
        location: (!file.is_empty()).then(|| Location {
            file,
            line: number(),
            column: number(),
        }),
        module: Some("/home/ann/app/target/app".to_owned()),
        offset: 0x1234,
        ..Frame::default()
    };
    origin::mark(&mut frame);
    doctest::mark(&mut frame);
    frame
}

/// A last line `cut` marks the stack as cut.
fn stack(lines: &[&str]) -> Stack {
    let whole = lines.strip_suffix(&["cut"]);
    let mut frames: Vec<_> = whole.unwrap_or(lines).iter().map(|l| frame(l)).collect();
    crate::runtime_frames::tidy(&mut frames);
    origin::mark_start_up(&mut frames);
    let cut = whole.is_some();
    let task = None;
    Stack { frames, cut, task }
}

fn access(kind: AccessKind, thread: ThreadNumber, lines: &[&str]) -> Access {
    Access {
        kind,
        address: 0x1000,
        size: Some(8),
        thread,
        stack: stack(lines),
        neighbour: false,
        locks: None,
    }
}

fn thread(number: ThreadNumber, name: Option<&str>, parent: u32, spawn: &[&str]) -> Thread {
    Thread {
        number,
        system_id: 100 + number,
        name: name.map(str::to_owned),
        finished: false,
        spawned: Some((parent, stack(spawn))),
    }
}

fn finding(current: Access, previous: Access) -> Finding {
    Finding {
        program: "app".to_owned(),
        pid: 1,
        problem: Problem::Race(Box::new(Race {
            address: 0x1000,
            current,
            previous,
            memory: Memory::Unknown,
            external: None,
            cause: Default::default(),
            unseen: Vec::new(),
        })),
        locks: Vec::new(),
        log: None,
        schedule: None,
        threads: Vec::new(),
        tests: Vec::new(),
    }
}

/// A write by thread 1 after a read by thread 2.
fn race(write: &[&str], read: &[&str]) -> Finding {
    finding(
        access(AccessKind::Write, 1, write),
        access(AccessKind::Read, 2, read),
    )
}

fn race_of(finding: &mut Finding) -> &mut Race {
    match &mut finding.problem {
        Problem::Race(race) => race,
        other => panic!("not a race: {other:?}"),
    }
}

fn options(text: &str) -> Options {
    Options::parse(&format!("color=never {text}")).unwrap()
}

fn renderer() -> Renderer {
    renderer_with("")
}

fn renderer_with(settings: &str) -> Renderer {
    Renderer::new(&options(settings), Path::new("/home/ann/app"))
}

fn collector(settings: &str) -> Collector {
    Collector::in_folder(&options(settings), "/home/ann/app".into())
}

/// The lines that a report has for the stack of its first access, without their indent.
fn drawn(finding: &Finding) -> Vec<String> {
    let report = renderer().report(finding);
    let lines = report.lines().skip(4).take_while(|line| !line.is_empty());
    lines.map(|line| line[4..].to_owned()).collect()
}
