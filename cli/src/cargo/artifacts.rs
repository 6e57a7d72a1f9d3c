//! Learns from cargo's JSON messages what `build` made, finishes it, and tells the user.

use crate::TARGET;
use crate::arguments::Invocation;
use crate::console::Console;
use crate::session::Session;
use crate::tail::Tail;
use crate::tools;
use anyhow::Result;
use racewatch_abi::EXIT_FINDING;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const FORMAT_OPTION: &str = "--message-format";

/// The messages of cargo's that we read.
#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact {
        filenames: Vec<PathBuf>,
        executable: Option<PathBuf>,
        profile: Profile,
    },
    #[serde(other)]
    Other,
}

#[derive(Clone, Deserialize)]
struct Profile {
    opt_level: String,
}

pub struct Artifacts {
    output: Tail,
    /// The user asked for JSON too.
    forward: bool,
    programs: BTreeSet<PathBuf>,
    /// The files that cargo put where users take them from.
    files: BTreeMap<PathBuf, Profile>,
}

impl Artifacts {
    /// Takes over the standard output and the message format of `cargo`.
    pub fn listen(cargo: &mut Command, invocation: &Invocation, session: &Session) -> Result<Self> {
        let asked = invocation.values(FORMAT_OPTION);
        let formats: Vec<_> = asked.iter().map(|word| word.to_string_lossy()).collect();
        let format = formats.join(",");
        let (format, forward) = match format.as_str() {
            "" | "human" => ("json-render-diagnostics", false),
            "short" => ("json-render-diagnostics,json-diagnostic-short", false),
            json => (json, true),
        };
        let file = session.file("messages");
        cargo.args([FORMAT_OPTION, format]);
        cargo.stdout(File::create(&file)?);
        Ok(Self {
            output: Tail::open(&file)?,
            forward,
            programs: BTreeSet::new(),
            files: BTreeMap::new(),
        })
    }

    pub fn read(&mut self) -> Result<()> {
        for line in self.output.lines()? {
            let message = serde_json::from_str::<Message>(&line).ok();
            if self.forward || message.is_none() {
                // The build goes on, though its reader has left.
                let _ = writeln!(io::stdout(), "{line}");
            }
            if let Some(Message::CompilerArtifact {
                filenames,
                executable,
                profile,
            }) = message
            {
                self.programs.extend(executable);
                let files = filenames.into_iter().filter(|file| is_handed_out(file));
                self.files.extend(files.map(|file| (file, profile.clone())));
            }
        }
        Ok(())
    }

    /// Has `run` instrument each static library, if the build's `outcome` is good. One that is
    /// left as bitcode is removed, since a linker might take it as it is.
    pub fn instrument_archives(
        &self,
        mut outcome: Result<i32>,
        opt_level: Option<&str>,
        mut run: impl FnMut(&mut Command) -> Result<i32>,
    ) -> Result<i32> {
        for (archive, profile) in self.libraries("a") {
            if let Ok(0) = outcome {
                let mut step = Command::new(env::current_exe()?);
                step.arg0(tools::ARCHIVER).arg(archive);
                outcome = run(step.arg(opt_level.unwrap_or(&profile.opt_level)));
            }
            if !matches!(outcome, Ok(0)) {
                // Cargo puts it back at the next build.
                let _ = fs::remove_file(archive);
            }
        }
        outcome
    }

    /// Says what a successful build made.
    pub fn announce(&self, console: Console) {
        let libraries = self.libraries("so").chain(self.libraries("a"));
        let libraries: Vec<_> = libraries.map(|(file, _)| file).collect();
        for file in self.programs.iter().chain(libraries.iter().copied()) {
            console.status("Instrumented", &shown(file));
        }
        if !self.programs.is_empty() {
            let text =
                format!("a program reports its own races, and then exits with {EXIT_FINDING}");
            console.status("Note", &text);
        }
        if !libraries.is_empty() {
            let text = "a library holds no runtime: link its program with `racewatch cc`, \
                        or build that with `cargo racewatch`";
            console.status("Note", text);
        } else if self.programs.is_empty() {
            let text = "no program was built; `cargo racewatch test` checks a library";
            console.status("Note", text);
        }
    }

    fn libraries(&self, extension: &str) -> impl Iterator<Item = (&PathBuf, &Profile)> {
        (self.files.iter())
            .filter(move |(file, _)| file.extension().is_some_and(|e| e == extension))
    }
}

/// Whether a file is in `<target>/<profile>/` or in its `examples/`. Cargo promises those places,
/// and nothing about where else it builds. A procedural macro is outside our target's directory.
fn is_handed_out(file: &Path) -> bool {
    let up = |steps| file.ancestors().nth(steps).unwrap_or(file);
    up(2).ends_with(TARGET) || up(1).ends_with("examples") && up(3).ends_with(TARGET)
}

fn shown(path: &Path) -> String {
    let here = env::current_dir().unwrap_or_default();
    path.strip_prefix(here)
        .unwrap_or(path)
        .display()
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_places_that_cargo_documents_are_handed_out() {
        let place = |rest: &str| is_handed_out(&Path::new("/t").join(TARGET).join(rest));
        assert!(place("debug/liba.a") && place("custom/examples/liba.so"));
        assert!(!place("debug/deps/liba-1f.a") && !place("debug/build/a/1f/out/liba-1f.a"));
        assert!(!is_handed_out(Path::new("/t/debug/libmacro.so")));
    }
}
