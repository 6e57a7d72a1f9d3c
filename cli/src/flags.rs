//! Our own flags of the commands that check programs.

use crate::explore;
use crate::export::{self, Exports};
use crate::options;
use anyhow::{Result, anyhow};
use clap::{Args, Command, FromArgMatches};
use std::ffi::OsString;
use std::num::NonZeroU64;

#[derive(Args)]
pub struct Flags {
    /// Run each program up to N times, until it races or fails
    #[arg(long, value_name = "N", value_parser = explore::flags::count)]
    pub repeat: Option<NonZeroU64>,
    #[command(flatten)]
    pub exports: Exports,
    #[command(flatten)]
    pub search: Option<explore::flags::Flags>,
    /// The run-time options that the flags set, in their order.
    #[arg(skip)]
    pub settings: Vec<String>,
}

impl Flags {
    pub fn add_to(command: Command) -> Command {
        let command = Self::augment_args(command.args_override_self(true));
        command.args(options::flags())
    }

    /// It knows these flags and no others.
    pub fn parser() -> Command {
        let command = Command::new("racewatch").no_binary_name(true);
        let mut parser = Self::add_to(command.disable_help_flag(true));
        parser.build();
        parser
    }

    pub fn parse(words: Vec<OsString>) -> Result<Self> {
        let matches = (Self::parser().try_get_matches_from(words)).map_err(in_one_line)?;
        let mut flags = Self::from_arg_matches(&matches)?;
        let mut settings = [options::settings(&matches), export::settings(&matches)].concat();
        settings.sort();
        flags.settings = settings.into_iter().map(|(_, setting)| setting).collect();
        Ok(flags)
    }
}

/// clap's complaint as one of our own, without the usage after it.
pub fn in_one_line(error: clap::Error) -> anyhow::Error {
    let text = error.render().to_string();
    let is_complaint = |line: &&str| !line.starts_with("Usage:") && !line.starts_with("For more");
    let lines = text.trim_start_matches("error: ").lines();
    let words = lines.take_while(is_complaint).map(str::trim);
    let complaint = words.collect::<Vec<_>>().join(" ");
    anyhow!(complaint.trim_end().replace("  tip: ", "; "))
}
