//! Generated projects, and what came of running racewatch in them.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub const TARGET: &str = "x86_64-unknown-linux-gnu";

/// A module in which two threads write one variable, ordered unless `racy`.
const SUBJECT: &str = r#"
use std::sync::atomic::{AtomicBool, Ordering::*};

pub fn contend(racy: bool) -> u64 {
    let (store, load) = if racy { (Relaxed, Relaxed) } else { (Release, Acquire) };
    let (mut value, written) = (0_u64, AtomicBool::new(false));
    let address = std::hint::black_box(&raw mut value) as usize;
    std::thread::scope(|scope| {
        let _unjoined = scope.spawn(|| {
            unsafe { *(address as *mut u64) = 1 }; // first
            written.store(true, store);
        });
        while !written.load(load) {
            std::thread::yield_now();
        }
        unsafe { *(address as *mut u64) += 1 }; // second
    });
    value
}
"#;

/// A program that races if its first argument is `racy`.
pub const PROGRAM: &str = r#"
mod subject;
fn main() {
    let racy = std::env::args().nth(1).is_some_and(|word| word == "racy");
    println!("value {}", subject::contend(racy));
}
"#;

/// Where all projects, their one target directory and their one cache lie.
pub fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cargo")
}

pub struct Project {
    pub root: PathBuf,
}

impl Project {
    /// A package with `src/subject.rs`. Its name must be unique, as the target directory is shared.
    pub fn new(name: &str) -> Self {
        let root = scratch().join("projects").join(name);
        if root.exists() {
            fs::remove_dir_all(&root).unwrap();
        }
        let project = Self { root };
        project.manifest("2021", "").file("src/subject.rs", SUBJECT);
        project
    }

    /// A package of [`PROGRAM`].
    pub fn program(name: &str) -> Self {
        let project = Self::new(name);
        project.file("src/main.rs", PROGRAM);
        project
    }

    /// Writes the manifest. `rest` continues its `[workspace]` table.
    pub fn manifest(&self, edition: &str, rest: &str) -> &Self {
        let name = self.root.file_name().unwrap().to_str().unwrap();
        let name = name.replace(' ', "_");
        let text =
            format!("[package]\nname = '{name}'\nedition = '{edition}'\n[workspace]\n{rest}");
        self.file("Cargo.toml", &text)
    }

    pub fn file(&self, name: &str, text: &str) -> &Self {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        self.file(name, &format!("#!/bin/sh\n{body}\n"));
        let path = self.root.join(name);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    /// `program` in the project, free of the settings under which the tests themselves run.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            let setting = ["CARGO_", "NEXTEST", "RACEWATCH_", "RUST"].map(|p| text.starts_with(p));
            if setting.contains(&true) && text != "CARGO_HOME" && !text.starts_with("RUSTUP_") {
                command.env_remove(name);
            }
        }
        command.current_dir(&self.root).stdin(Stdio::null());
        command.env("CARGO_TARGET_DIR", scratch().join("target"));
        command.env("RACEWATCH_CACHE_DIR", scratch().join("the cache"));
        command
    }

    /// `cargo racewatch` with the words of `line`, called as cargo calls it.
    pub fn racewatch(&self, line: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_cargo-racewatch"));
        command.arg("racewatch").args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.racewatch(line).outcome()
    }

    /// Checks both twins of [`PROGRAM`] under `run` with `options`.
    #[track_caller]
    pub fn check_twins(&self, options: &str) {
        self.run(&format!("run {options} -- racy")).raced();
        let clean = self.run(&format!("run {options}"));
        assert_eq!(clean.clean().stdout, "value 2\n");
    }
}

pub trait Run {
    fn outcome(&mut self) -> Outcome;
}

impl Run for Command {
    fn outcome(&mut self) -> Outcome {
        let output = self.output().unwrap();
        Outcome {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    fn require(&self, holds: bool, what: &str) -> &Self {
        let (code, stdout, stderr) = (self.code, &self.stdout, &self.stderr);
        assert!(
            holds,
            "expected {what}; exit {code:?}\n-- stdout\n{stdout}\n-- stderr\n{stderr}"
        );
        self
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        self.require(self.code == Some(code), &format!("exit {code}"))
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.require(self.stderr.contains(text), &format!("{text:?} on stderr"))
    }

    #[track_caller]
    pub fn omits(&self, text: &str) -> &Self {
        self.require(
            !self.stderr.contains(text),
            &format!("no {text:?} on stderr"),
        )
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        self.require(self.stdout.contains(text), &format!("{text:?} on stdout"))
    }

    #[track_caller]
    pub fn clean(&self) -> &Self {
        self.exits(0).omits("data race")
    }

    /// The subject's race was reported, with both of its lines.
    #[track_caller]
    pub fn raced(&self) -> &Self {
        for mark in ["// first", "// second"] {
            let line = SUBJECT.lines().position(|l| l.ends_with(mark)).unwrap() + 1;
            self.says(&format!("subject.rs:{line}"));
        }
        self.exits(66).says("data race")
    }

    /// The summary's list of the tests that raced holds `text`.
    #[track_caller]
    pub fn summary_names(&self, text: &str) -> &Self {
        let (_, summary) = self.stderr.rsplit_once(" raced\n").unwrap_or_default();
        self.require(summary.contains(text), &format!("{text:?} in the summary"))
    }

    /// We gave up with one line that holds `text`, before cargo built anything.
    #[track_caller]
    pub fn refused(&self, text: &str) -> &Self {
        let one_line = self.stderr.starts_with("error: ") && self.stderr.lines().count() == 1;
        self.exits(70).says(text).require(one_line, "one message")
    }
}
