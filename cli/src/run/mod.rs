//! `racewatch run -- PROGRAM`: runs a program that is built already, and merges its reports.

mod host;
mod runtime;

use crate::arguments::{Argument, Invocation};
use crate::console::Console;
use crate::explore::Kind;
use crate::options::Chosen;
use crate::progress::Meter;
use crate::session::{RepeatSettings, Session, Settings};
use crate::signals::Signals;
use crate::toolchain::locate;
use crate::tools::{self, Tools};
use crate::watch::Watch;
use anyhow::{Context, Result, anyhow, bail};
use racewatch_abi::options::VARIABLE;
use runtime::Runtime;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// The options that this command has in common with cargo's.
const SHARED: [&str; 3] = ["--color", "--quiet", "-q"];
const USE_CARGO: &str = "to give arguments to a cargo project's program, use `cargo racewatch run`";

/// Runs `words`, a program and its arguments, and returns our exit status.
pub fn main(invocation: &Invocation, words: &[OsString], console: &mut Console) -> Result<i32> {
    let search = &invocation.ours.search;
    let is_jobs = |argument: &&Argument| argument.is_only("--jobs") || argument.is_only("-j");
    let mut others = (invocation.cargo.iter()).filter(|one| !search.is_wanted() || !is_jobs(one));
    if let Some(other) = others.find(|argument| !SHARED.iter().any(|name| argument.is_only(name))) {
        let other = other.words[0].to_string_lossy();
        bail!("`racewatch run -- PROGRAM` has no flag `{other}`; {USE_CARGO}");
    }
    let mut flags = invocation.ours.settings.clone();
    if invocation.has(&["--color"]) {
        match invocation.value("--color").and_then(OsStr::to_str) {
            Some(when @ ("auto" | "always" | "never")) => flags.push(format!("color={when}")),
            _ => bail!("`--color` takes auto, always or never"),
        }
    }
    let chosen = Chosen::new(&[], &flags)?;
    *console = Console::new(chosen.options.color, invocation.has(&["--quiet", "-q"]));

    let runs = invocation.ours.repeat.map(u64::from);
    let mut command = match runs {
        Some(_) => {
            let mut repeater = Command::new(env::current_exe()?);
            repeater.arg0(tools::REPEATER).arg(&words[0]);
            repeater
        }
        None => Command::new(&words[0]),
    };
    command.args(&words[1..]).env(VARIABLE, &chosen.text);
    let kind = provide_runtime(&mut command, &words[0], search.is_wanted(), *console)?;
    let mut plan = (**search).clone();
    plan.read_settings(Path::new(""))?;

    let signals = Signals::block();
    let settings = Settings {
        link: None,
        repeat: runs.map(|runs| RepeatSettings::plain(runs, plan, kind)),
    };
    let session = Session::create(&settings, &chosen.text)?;
    session.admit(&mut command);
    let meter = Meter::new(*console, false);
    let exports = &invocation.ours.exports;
    let mut watch = Watch::new(&session, &chosen.options, exports, *console, meter)?;
    let outcome = watch.run(&mut command, &signals, || Ok(()));
    let outcome = watch.spend_budget(outcome, search, &session, &mut command, &signals);
    let mut outcome = watch.check_replayed(outcome, search);
    if matches!(outcome, Ok(0)) && search.is_wanted() && !watch.has_searched() {
        outcome = Err(anyhow!(
            "nothing was searched: the command started no program that this racewatch has built"
        ));
    }
    Ok(watch.finish(outcome, runs))
}

/// Says so if `program` is not one of ours, and has what gcc linked load our `libtsan.so.2`.
/// A host gets the runtime itself. Returns what the program is to a search.
fn provide_runtime(
    command: &mut Command,
    program: &OsStr,
    searches: bool,
    console: Console,
) -> Result<Kind> {
    let name = Path::new(program).display();
    let path = locate(program)
        .with_context(|| format!("there is no program `{name}` that can be run; {USE_CARGO}"))?;
    let (mut ours, mut kind) = (Vec::new(), Kind::Plain);
    match Runtime::of(&path) {
        Runtime::Ours => return Ok(Kind::Plain),
        Runtime::Replaceable => {
            console.status("Replacing", &format!("libtsan.so.2 under {name}"));
        }
        Runtime::Fixed(reason) => bail!(
            "`{name}` was not built with racewatch, and its ThreadSanitizer cannot be replaced: \
             {reason}. Link it with `racewatch cc` or `racewatch c++`."
        ),
        Runtime::None if searches && host::runs_tests(&path) => kind = Kind::Runner,
        Runtime::None if host::is_one(&path) => {
            let what = format!("the instrumented libraries in {name}, which was not rebuilt");
            console.status("Checking", &what);
            host::preload(command);
            kind = Kind::Host;
            ours.push(Tools::for_c()?.libraries());
        }
        // It may be a script or a test runner.
        Runtime::None => {
            kind = Kind::Script;
            console.warning(&format!(
            "`{name}` was not built with racewatch and is not checked, though the programs that \
             it starts may be; build with `racewatch cc` or `racewatch c++`"
        ));
        }
    }
    ours.push(Tools::for_c()?.libtsan());
    let others = env::var_os(LIBRARY_PATH).filter(|path| !path.is_empty());
    let others = others.iter().flat_map(env::split_paths);
    let path = env::join_paths(ours.into_iter().chain(others))
        .context("the loader needs a cache directory without a colon; set RACEWATCH_CACHE_DIR")?;
    command.env(LIBRARY_PATH, path);
    Ok(kind)
}
