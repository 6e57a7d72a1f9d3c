//! The flags that only `mutate` has.

use super::output::Results;
use crate::console::Console;
use crate::{Program, explore, export, flags};
use anyhow::Result;
use clap::{Args, CommandFactory, Parser};
use std::ffi::OsString;
use std::path::PathBuf;

pub const COMMAND: &str = "mutate";

/// Weaken one ordering at a time, and say whether the tests notice
#[derive(Parser)]
#[command(name = COMMAND, no_binary_name = true, disable_help_flag = true)]
pub struct Flags {
    /// Take only the orderings in these files, also those of tests; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    pub file: Vec<String>,
    /// Leave out the orderings in these files
    #[arg(long, value_name = "PATTERN")]
    pub exclude_file: Vec<String>,
    /// Only list the mutants, with the number of tests that reach each
    #[arg(long)]
    pub list: bool,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the source with the results as one page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Flags {
    /// Takes them out of a command line, and gives the other words.
    pub fn take(words: &[OsString]) -> Result<(Self, Vec<OsString>)> {
        let (command, mut words) = (Self::command(), words.iter().cloned());
        let (mut own, mut others) = (Vec::new(), Vec::new());
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            let name = text.split('=').next().and_then(|it| it.strip_prefix("--"));
            match command.get_arguments().find(|flag| flag.get_long() == name) {
                Some(flag) if flag.get_action().takes_values() && !text.contains('=') => {
                    own.extend([word].into_iter().chain(words.next()));
                }
                Some(_) => own.push(word),
                None if text == "--" => others.extend([word].into_iter().chain(&mut words)),
                None => others.push(word),
            }
        }
        Ok((
            Self::try_parse_from(own).map_err(flags::in_one_line)?,
            others,
        ))
    }

    /// Fails before the run, not after it, for a file that cannot be written.
    pub fn prepare(&self) -> Result<()> {
        self.json
            .iter()
            .chain(&self.html)
            .try_for_each(|path| export::touch(path))
    }

    pub fn write(&self, results: &Results, console: Console) -> Result<()> {
        for (path, text) in [
            (&self.json, export::json(results)?),
            (&self.html, results.page()),
        ] {
            if let Some(path) = path {
                export::write(path, &text)?;
                console.status("Wrote", &path.display().to_string());
            }
        }
        Ok(())
    }
}

pub fn help(program: Program) -> String {
    let usage = format!(
        "{} {COMMAND} [OPTIONS] [CARGO'S ARGUMENTS] [-- ARGUMENTS]
       racewatch {COMMAND} [OPTIONS] -- PROGRAM [ARGUMENTS]",
        program.name()
    );
    let end = format!(
        "Each test is searched with `{}`, unless the flags say otherwise.\n\
         --shard and --budget are for all mutants together, and --jobs <N> tries so many at once.\n\n\
         Exit status:\n  0 if all are caught, 2 if one survives or never runs, and else 3 if one was not tried",
        super::DEFAULTS.join(" ")
    );
    let command = explore::flags::Flags::augment_args(Flags::command());
    let mut command = command.override_usage(usage).after_help(end);
    command.render_help().to_string()
}
