//! Reads suppressions: one `type:pattern` a line.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use super::{Pattern, Rule, Scope, Suppressions};
use crate::text::escape;

/// The version of the format. A file names its own in a comment, which TSan skips.
const VERSION: &str = "1";
const VERSION_KEY: &str = "racewatch-suppressions";

const TYPES: &[(&str, Scope)] = &[
    ("race", Scope::Race),
    ("race_top", Scope::RaceTop),
    ("mutex", Scope::Mutex),
    ("deadlock", Scope::Deadlock),
    ("called_from_lib", Scope::CalledFromLib),
    ("thread", Scope::Thread),
    ("signal", Scope::Signal),
];

impl Suppressions {
    /// Adds those of a file. A relative path is also tried beside the program.
    pub fn add_file(&mut self, path: &str) -> Result<(), SuppressionError> {
        let path = locate(Path::new(path));
        let source = path.to_string_lossy();
        match fs::read(&path) {
            Ok(bytes) => self.add_text(&source, &bytes),
            Err(error) => Err(SuppressionError {
                place: source.into_owned(),
                reason: format!("cannot read the suppressions: {error}"),
            }),
        }
    }

    /// Adds those of a text, which an error calls `source`.
    pub fn add_text(&mut self, source: &str, bytes: &[u8]) -> Result<(), SuppressionError> {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            // Files that were joined have a byte-order mark in the middle.
            let line = line.trim_start_matches('\u{feff}').trim();
            self.rules
                .extend(rule(line).map_err(|reason| SuppressionError {
                    place: format!("{source}:{number}"),
                    reason,
                })?);
        }
        Ok(())
    }
}

fn locate(path: &Path) -> PathBuf {
    let beside = || Some(env::current_exe().ok()?.parent()?.join(path));
    let beside = (!path.exists()).then(beside).flatten();
    beside
        .filter(|path| path.exists())
        .unwrap_or_else(|| path.to_owned())
}

/// A `#` after white space starts a comment. Within a word it is part of a name: `{lambda()#1}`.
fn without_comment(line: &str) -> &str {
    let mut marks = line.match_indices('#').map(|(at, _)| &line[..at]);
    (marks.find(|before| before.ends_with(char::is_whitespace))).unwrap_or(line)
}

fn rule(line: &str) -> Result<Option<Rule>, String> {
    let parts = without_comment(line).split_once(':');
    let parts = parts.map(|(name, pattern)| (name.trim(), pattern.trim()));
    if line.is_empty() || line.starts_with('#') {
        return match parts {
            Some((key, version)) if key[1..].trim() == VERSION_KEY && version != VERSION => {
                Err(format!(
                    "the suppressions are in format {version:?}, and this racewatch reads format {VERSION}"
                ))
            }
            _ => Ok(None),
        };
    }
    let (name, pattern) = parts.ok_or_else(|| format!("expected type:pattern, found {line:?}"))?;
    let Some(&(_, scope)) = TYPES.iter().find(|(known, _)| *known == name) else {
        let known: Vec<_> = TYPES.iter().map(|(known, _)| *known).collect();
        let known = known.join(", ");
        return Err(format!("unknown type {name:?}; the types are {known}"));
    };
    if pattern.is_empty() {
        return Err(format!(
            "the pattern is empty; write {name}:* to match everything"
        ));
    }
    Ok(Some(Rule {
        text: format!("{name}:{pattern}"),
        scope,
        pattern: Pattern::new(pattern),
    }))
}

/// Suppressions, or a baseline, that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SuppressionError {
    /// The file, and the line if one is at fault.
    pub(super) place: String,
    pub(super) reason: String,
}

impl fmt::Display for SuppressionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", escape(&self.place), self.reason)
    }
}

impl std::error::Error for SuppressionError {}
