//! Finds data races in Rust, C and C++ programs.
//!
//! One executable plays several parts, told apart by the name under which it is called: the command
//! that the user types, which drives cargo or runs a program; the C and C++ compilers; the linker
//! that rustc calls; and, for `--repeat`, the runner through which programs start. The last two
//! talk to the first through the files of a session.

mod arguments;
mod c;
mod cargo;
mod commands;
mod console;
mod doctor;
mod explore;
mod export;
mod flags;
mod link;
mod litmus;
mod mutate;
mod options;
mod processes;
mod progress;
mod repeat;
mod run;
mod session;
mod signals;
mod tail;
mod toolchain;
mod tools;
mod watch;

use anyhow::Result;
use arguments::Request;
use c::Language;
use clap::{Parser, Subcommand};
use commands::Tool;
use console::Console;
use racewatch_abi::EXIT_FAILURE;
use racewatch_abi::options::Color;
use racewatch_sched::journal::SEARCHER;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

/// The one target that racewatch supports.
const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Which of the two programs is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// `cargo racewatch`.
    Subcommand,
    /// `racewatch`.
    Standalone,
}

impl Program {
    /// What the user types.
    fn name(self) -> &'static str {
        match self {
            Self::Subcommand => "cargo racewatch",
            Self::Standalone => "racewatch",
        }
    }
}

/// Does what the process's arguments ask, and returns the exit status.
pub fn main(program: Program) -> i32 {
    let mut words = std::env::args_os();
    let called = words.next().unwrap_or_default();
    let words: Vec<_> = words.collect();
    let mut console = Console::new(Color::Auto, false);
    let outcome = match Path::new(&called)
        .file_name()
        .and_then(|name| name.to_str())
    {
        Some(tools::LINKER) => link::main(&words),
        Some(tools::REPEATER) => repeat::main(&words),
        Some(SEARCHER) => repeat::search_started(&words),
        Some(tools::ARCHIVER) => link::archive(&words),
        Some(tools::ASSEMBLER) => c::assembler::main(&words),
        Some(tools::CARGO_CC) => c::for_cargo(Language::C, &words),
        Some(tools::CARGO_CXX) => c::for_cargo(Language::Cxx, &words),
        name => match name.and_then(Language::of_name) {
            Some(language) => c::main(language, &words),
            None => command(program, &words, &mut console),
        },
    };
    outcome.unwrap_or_else(|error| {
        console.error(&format!("{error:#}"));
        EXIT_FAILURE
    })
}

fn command(program: Program, words: &[OsString], console: &mut Console) -> Result<i32> {
    // Cargo repeats a subcommand's name as its first argument.
    let words = match words {
        [first, rest @ ..] if program == Program::Subcommand && first == "racewatch" => rest,
        _ => words,
    };
    if let [first, rest @ ..] = words {
        if let Some(language) = Language::BOTH.into_iter().find(|l| first == l.command()) {
            return c::main(language, rest);
        } else if first == mutate::COMMAND {
            return mutate::main(program, rest, console);
        } else if first.to_str().is_some_and(Tool::has_subcommand) {
            return tool(words, *console);
        }
    }
    let text = match arguments::parse(words)? {
        Request::Cargo(mut invocation) => {
            invocation.ours.search.called_as(program.name());
            return match invocation
                .program()
                .filter(|_| program == Program::Standalone)
            {
                Some(words) => run::main(&invocation, words, console),
                None => cargo::run(&invocation, console),
            };
        }
        Request::Help => commands::help(program),
        Request::Version => commands::version(),
        Request::Nothing => {
            console.print(&commands::help(program));
            return Ok(EXIT_FAILURE);
        }
    };
    Ok(print(text.as_bytes()))
}

fn tool(words: &[OsString], console: Console) -> Result<i32> {
    match Tool::try_parse_from([&["racewatch".into()], words].concat()) {
        Ok(Tool::Config(flags)) => Ok(print(&c::config::text(&flags)?)),
        Ok(Tool::Litmus(arguments)) => litmus::main(arguments, console),
        Ok(Tool::Doctor) => doctor::main(),
        Ok(Tool::Completions { shell }) => Ok(print(&commands::completions(shell))),
        Err(error) if error.use_stderr() => Err(flags::in_one_line(error)),
        Err(help) => Ok(print(help.render().to_string().as_bytes())),
    }
}

/// Prints an answer, and gives the exit status.
fn print(text: &[u8]) -> i32 {
    // A reader that has seen enough, such as `head`, is no failure.
    let _ = io::stdout().write_all(text);
    0
}
