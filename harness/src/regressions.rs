//! The file in which failures are kept, to be tried first.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use crate::case::Token;
use crate::draw::printable;
use crate::invocation::variable;

const MAGIC: &str = "racewatch-regressions";
const VERSION: &str = "1";
const PREAMBLE: &str = "\
# Cases that have failed, which are tried before new ones. Keep this file under version control.
# Each line is a token; what follows `#` is for the reader.";

pub(crate) struct Regressions(pub(crate) PathBuf);

impl Regressions {
    /// The file for tests in `source`, a path from the workspace's root.
    pub(crate) fn beside(source: &Path) -> Self {
        let package = PathBuf::from(variable("CARGO_MANIFEST_DIR").unwrap_or_default());
        let within = package.ancestors().find_map(|root| {
            let source = root.join(source);
            let within = source.strip_prefix(&package).ok()?;
            source.is_file().then(|| within.to_owned())
        });
        let parts = within.as_deref().unwrap_or(source).components();
        let path: PathBuf = parts
            .filter(|part| matches!(part, Component::Normal(_)))
            .collect();
        Self(package.join(MAGIC).join(path).with_extension("txt"))
    }

    /// With line feeds for all line ends. Files that were joined have a byte-order mark inside.
    fn text(&self) -> io::Result<String> {
        let bytes = match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// The tokens, each with the number of its line.
    pub(crate) fn read(&self) -> Result<Vec<(usize, Token)>, String> {
        let path = self.0.display();
        let text = self
            .text()
            .map_err(|error| format!("cannot read {path}: {error}"))?;
        let (mut tokens, mut has_version) = (Vec::new(), false);
        for (line, number) in text.lines().zip(1..) {
            let content = line.split('#').next().unwrap_or_default();
            let error = |message: String| format!("{path}:{number}: {message}");
            match content.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                // Two tests that fail at once may both begin the file.
                [MAGIC, VERSION] => has_version = true,
                [MAGIC, version] => {
                    return Err(error(format!("format {version:?} needs another racewatch")));
                }
                _ if has_version => tokens.push((number, Token::parse(content).map_err(error)?)),
                _ => return Err(error(format!("expected `{MAGIC} {VERSION}`"))),
            }
        }
        Ok(tokens)
    }

    pub(crate) fn add(&self, token: &str, comment: &str) -> io::Result<()> {
        let old = self.text()?;
        let mut new = String::new();
        if !old.is_empty() && !old.ends_with('\n') {
            new.push('\n');
        }
        if !old.lines().any(|line| line.trim_start().starts_with(MAGIC)) {
            new += &format!("{MAGIC} {VERSION}\n{PREAMBLE}\n");
        }
        new += &format!("{token} # {}\n", printable(comment));
        if let Some(folder) = self.0.parent() {
            fs::create_dir_all(folder)?;
        }
        // One appending write, so that tests in other threads and processes lose nothing.
        let mut file = OpenOptions::new().append(true).create(true).open(&self.0)?;
        file.write_all(new.as_bytes())
    }
}
