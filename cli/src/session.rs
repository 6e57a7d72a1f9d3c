//! The temporary directory through which the processes of one command talk.
//!
//! Files need no reader to be ready, cannot fill up like pipes, and keep what a process wrote
//! before it crashed.

use crate::explore::tally::{Outcome, Remark};
use crate::explore::{Kind, Plan};
use anyhow::{Context, Result};
use racewatch_abi::options::{self, FINDINGS_FILE, FINDINGS_VARIABLE, TSAN_VARIABLE};
use racewatch_sched::journal::SEARCHER_VARIABLE;
use serde::{Deserialize, Serialize};
use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{self, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const VARIABLE: &str = "RACEWATCH_SESSION";
const SETTINGS: &str = "settings";
const EVENTS: &str = "events";

/// What the command tells the link steps and the runners.
#[derive(Debug, Deserialize, Serialize)]
pub struct Settings {
    pub link: Option<LinkSettings>,
    pub repeat: Option<RepeatSettings>,
}

/// Paths are `OsString`s here, which serde takes even when they are not UTF-8.
#[derive(Debug, Deserialize, Serialize)]
pub struct LinkSettings {
    pub sysroot: OsString,
    pub runtime_object: OsString,
    pub exports: OsString,
    pub cache_dir: OsString,
    pub cache_limit: u64,
    pub linker: OsString,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct RepeatSettings {
    pub runs: u64,
    /// If it is wanted, it takes the place of the runs.
    pub search: Plan,
    /// The user's own target runner, with its arguments.
    pub runner: Vec<OsString>,
    /// What the programs are.
    pub kind: Kind,
    /// After the first run, show the output of a bad run only.
    pub terse: bool,
    /// The variables that were changed to make us the runner, with their former values.
    pub restore: Vec<(String, Option<OsString>)>,
}

impl RepeatSettings {
    /// For a program that is no test harness, and that we start ourselves.
    pub fn plain(runs: u64, search: Plan, kind: Kind) -> Self {
        Self {
            runs,
            search,
            runner: Vec::new(),
            kind,
            terse: false,
            restore: Vec::new(),
        }
    }
}

/// What the link steps and the runners tell the command.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub enum Event {
    /// The link step in process `link` has instrumented `done` of `total` modules.
    Progress {
        link: u32,
        name: String,
        done: usize,
        total: usize,
    },
    /// Racewatch cannot go on. The sender waits to be killed.
    Failure { message: String },
    /// A search is under way.
    Searching { text: String, percent: usize },
    /// A search or a replay has run, perhaps with a line for the user and whether that is bad news.
    Searched(Option<(bool, String)>),
    /// The search of the test that `key` tells from all others has ended.
    Concluded {
        key: String,
        name: String,
        outcome: Outcome,
    },
    /// The summary should say this of the test with that key.
    Remarked(Remark, String),
    /// A search runs at random addresses.
    Randomised,
    /// A program was repeated. It stopped at `run`, for a `fault` or because that was the last.
    Repeated {
        name: String,
        run: u64,
        fault: Option<String>,
    },
}

/// The command's end. Dropping it removes the directory.
pub struct Session(TempDir);

impl Session {
    /// `options` is the value of our variable for the checked processes.
    pub fn create(settings: &Settings, options: &str) -> Result<Self> {
        // Programs run in other directories than we do.
        let parent = path::absolute(env::temp_dir())?;
        let directory = TempDir::with_prefix_in("racewatch-", &parent).with_context(|| {
            let parent = parent.display();
            format!("cannot write in {parent}; set TMPDIR to a writable directory")
        })?;
        let session = Self(directory);
        fs::write(session.file(SETTINGS), serde_json::to_vec(settings)?)?;
        // For the processes whose parents clear the environment.
        fs::write(session.file(options::VARIABLE), options)?;
        let tsan = env::var_os(TSAN_VARIABLE).unwrap_or_default();
        fs::write(session.file(TSAN_VARIABLE), tsan.as_encoded_bytes())?;
        File::create(session.events())?;
        File::create(session.findings())?;
        Ok(session)
    }

    pub fn directory(&self) -> &path::Path {
        self.0.path()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn events(&self) -> PathBuf {
        self.file(EVENTS)
    }

    pub fn findings(&self) -> PathBuf {
        self.file(FINDINGS_FILE)
    }

    /// For work that the command does itself.
    pub fn member(&self) -> Member {
        Member(self.0.path().to_owned())
    }

    /// Makes `command` and all that it starts members.
    pub fn admit(&self, command: &mut Command) {
        command.env(VARIABLE, self.0.path());
        // That is an outer command's.
        command.env_remove(SEARCHER_VARIABLE);
        command.env(FINDINGS_VARIABLE, self.findings());
    }
}

/// A link step's or a runner's end.
#[derive(Clone)]
pub struct Member(PathBuf);

impl Member {
    pub fn join() -> Result<(Self, Settings)> {
        let alone = "this is a step of `cargo racewatch`, and cannot run without it";
        let directory = PathBuf::from(env::var_os(VARIABLE).context(alone)?);
        let settings = fs::read(directory.join(SETTINGS)).context(alone)?;
        Ok((Self(directory), serde_json::from_slice(&settings)?))
    }

    pub fn directory(&self) -> &path::Path {
        &self.0
    }

    pub fn findings(&self) -> PathBuf {
        self.0.join(FINDINGS_FILE)
    }

    /// For the programs whose parents clear the environment: while we hold the file, they take from it
    /// what they need to be searched by the command at `searcher`.
    pub fn offer_search(&self, searcher: &path::Path) -> Result<File> {
        let ours = [
            VARIABLE,
            FINDINGS_VARIABLE,
            options::VARIABLE,
            TSAN_VARIABLE,
        ];
        let ours = ours
            .into_iter()
            .filter_map(|name| Some((name, env::var_os(name)?)));
        let mut file = File::create(self.0.join(SEARCHER_VARIABLE))?;
        for (name, value) in ours.chain([(SEARCHER_VARIABLE, searcher.into())]) {
            file.write_all(&[name.as_bytes(), b"=", value.as_encoded_bytes(), b"\0"].concat())?;
        }
        Ok(file)
    }

    pub fn send(&self, event: &Event) -> Result<()> {
        let line = serde_json::to_string(event)? + "\n";
        // One appending write keeps the lines of concurrent senders whole.
        let mut events = File::options().append(true).open(self.0.join(EVENTS))?;
        Ok(events.write_all(line.as_bytes())?)
    }
}
