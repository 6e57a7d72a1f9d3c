//! The commands, with their help and their completions.

use crate::c::{self, Language};
use crate::flags::Flags;
use crate::{Program, litmus, mutate, tools};
use clap::{Arg, Command, CommandFactory, Parser, Subcommand, ValueHint};
use clap_complete::Shell;
use racewatch_abi::options::{TSAN_VARIABLE, VARIABLE};
use racewatch_abi::{EXIT_FAILURE, EXIT_FINDING};

/// The commands that take our flags among cargo's.
const CHECKING: [(&str, &str); 5] = [
    ("test", "Run the tests and doctests, and report their races"),
    (
        "run",
        "Run a program or an example, and report its races; or after `--`, one built with `cc` or libtsan.so.2",
    ),
    ("bench", "Run the benchmarks, and report their races"),
    (
        "nextest",
        "Run the tests with cargo-nextest, and report their races",
    ),
    (
        "build",
        "Build programs that report their own races, and instrumented libraries",
    ),
];

/// The commands whose arguments are all ours.
#[derive(Parser)]
#[command(args_override_self = true)]
pub enum Tool {
    Config(c::config::Flags),
    Litmus(litmus::Arguments),
    /// Build a small race with each toolchain, as it is set up here, and say what to mend
    Doctor,
    /// Print the completions for a shell
    Completions {
        shell: Shell,
    },
}

pub fn version() -> String {
    let version = env!("CARGO_PKG_VERSION");
    format!("racewatch {version} (runtime {})\n", tools::IDENTITY)
}

pub fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut all(), "racewatch", &mut script);
    script
}

fn all() -> Command {
    let files = Arg::new("files")
        .num_args(0..)
        .value_hint(ValueHint::AnyPath);
    let checking = CHECKING.map(|(name, about)| {
        let command = Flags::add_to(Command::new(name)).about(about);
        command.args(common_in_cargo()).arg(files.clone())
    });
    let compilers = Language::BOTH.map(|language| {
        let about = "Compile and link as gcc or clang does, with racewatch's checks";
        (Command::new(language.command()).about(about)).arg(files.clone())
    });
    let root = Command::new("racewatch").disable_help_subcommand(true);
    let root = root
        .subcommands(checking)
        .subcommand(mutate::Flags::command());
    Tool::augment_subcommands(root.subcommands(compilers))
}

/// Only for the completions.
fn common_in_cargo() -> [Arg; 11] {
    use clap::arg;
    [
        color(),
        arg!(--release "Use the release profile"),
        arg!(--workspace "Take all packages"),
        arg!(--package <NAME> "Take this package"),
        arg!(--features <NAMES> "Turn these features on"),
        arg!(--"all-features" "Turn all features on"),
        arg!(--lib "Take the library"),
        arg!(--bin <NAME> "Take this program"),
        arg!(--example <NAME> "Take this example"),
        arg!(--test <NAME> "Take this test program"),
        arg!(--"manifest-path" <FILE> "The path of Cargo.toml").value_hint(ValueHint::FilePath),
    ]
}

fn color() -> Arg {
    clap::arg!(--color <WHEN> "Colours, for cargo and for the reports")
        .value_parser(["auto", "always", "never"])
}

pub fn help(program: Program) -> String {
    let (name, limit) = (program.name(), tools::DEFAULT_CACHE_LIMIT);
    let usage = format!(
        "{name} <COMMAND> [OPTIONS] [CARGO'S ARGUMENTS] [-- ARGUMENTS]
       racewatch run [OPTIONS] -- PROGRAM [ARGUMENTS]
       racewatch <cc|c++> [THE COMPILER'S ARGUMENTS]"
    );
    let end = format!(
        "\
All other arguments go to cargo: see `cargo test --help`, `cargo run --help` and so on.
In a search, --jobs <N> also runs so many schedules at once (default 1).

Examples:
  {name} test
  {name} test --release --repeat 100 queue::
  {name} test --explore 2000
  cargo racewatch run --example server -- --port 8080
  make CC='racewatch cc' && racewatch run --halt-on-error -- ./server

Environment:
  RACEWATCH_CACHE_DIR    Where instrumented code is kept (default ~/.cache/racewatch)
  RACEWATCH_CACHE_LIMIT  The most that the cache holds, such as 500M (default {limit})
  RACEWATCH_CC           The real C compiler (default cc)
  RACEWATCH_CXX          The real C++ compiler (default c++)
  {VARIABLE}      Run-time options, as name=value:name=value
  {TSAN_VARIABLE}           The same; {VARIABLE} and the flags override it

Exit status:
  {EXIT_FINDING} after any finding, {EXIT_FAILURE} if racewatch itself failed, and otherwise cargo's or the program's"
    );
    let root = Flags::add_to(all().arg(color())).version(env!("CARGO_PKG_VERSION"));
    let root = root.about("Finds data races in Rust, C and C++ programs");
    (root.override_usage(usage).after_help(end).render_help()).to_string()
}
