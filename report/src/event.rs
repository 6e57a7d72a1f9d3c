//! The lines of a findings file: one JSON object each, with a version.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Key};

const VERSION: u32 = 3;

/// Something that a checked process has to tell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Finding(Box<Finding>),
    /// The named entry of the built-in list kept a race out.
    KeptOut {
        entry: String,
        key: Key,
    },
    /// A suppression, given as `type:pattern`, kept a finding out.
    Suppressed {
        rule: String,
        key: Key,
        pid: u32,
    },
    /// The baseline kept a finding out.
    Known(Box<Finding>),
    /// The options of the process that bear on the text and the exit status, by name. Its hook
    /// may have set them, which the command cannot see.
    Options(Vec<(String, String)>),
    /// A setting is not honoured.
    Warning(String),
    /// A limit cost precision.
    Notice(String),
    /// The runtime failed, said why on standard error, and ended the process.
    Failure,
}

/// The line that says that the runtime failed. It may have no memory left to make one.
pub const FAILURE_LINE: &str = "{\"version\":3,\"event\":\"failure\"}\n";

#[derive(Serialize, Deserialize)]
struct Line<E> {
    version: u32,
    event: E,
}

impl Event {
    /// The line, with its line feed.
    pub fn to_line(&self) -> serde_json::Result<String> {
        let line = Line {
            version: VERSION,
            event: self,
        };
        Ok(serde_json::to_string(&line)? + "\n")
    }

    pub fn from_line(line: &str) -> Result<Self, Error> {
        // Another version's event may not parse, so look at the version alone first.
        let Line::<serde::de::IgnoredAny> { version, .. } = serde_json::from_str(line)?;
        if version != VERSION {
            return Err(Error::Version(version));
        }
        Ok(serde_json::from_str::<Line<Self>>(line)?.event)
    }
}

/// A line of a findings file that cannot be read.
#[derive(Debug)]
pub enum Error {
    /// It is damaged.
    Malformed(serde_json::Error),
    /// It is in this other version of the format.
    Version(u32),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(error) => write!(f, "a line of the findings file is damaged: {error}"),
            Self::Version(version) => write!(
                f,
                "a program wrote findings in format {version}, but this racewatch reads format \
                 {VERSION}; rebuild the program"
            ),
        }
    }
}

impl std::error::Error for Error {}
