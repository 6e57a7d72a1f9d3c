//! Makes us cargo's target runner, for `--repeat`.

use super::config::{Config, variable_name};
use super::target::Target;
use crate::TARGET;
use crate::arguments::{Action, Invocation};
use crate::explore::Kind;
use crate::session::RepeatSettings;
use crate::tools::{REPEATER, Tools};
use anyhow::{Context, Result, ensure};
use std::env;
use std::process::Command;

const KEY: [&str; 3] = ["target", TARGET, "runner"];
/// With these, the user wants to see what tests print.
const SHOW_OUTPUT: [&str; 3] = ["--nocapture", "--no-capture", "--show-output"];

/// Refuses a runner that would win over ours.
pub fn check(config: &Config) -> Result<()> {
    ensure!(
        config.in_arguments(&KEY).is_none(),
        "`--repeat` and `--explore` cannot wrap a runner that `--config` sets; set it with {} instead",
        variable_name(&KEY)
    );
    Ok(())
}

/// Has `cargo` start programs through us, and returns what we then need to know.
pub fn install(
    cargo: &mut Command,
    invocation: &Invocation,
    target: &Target,
    tools: &Tools,
    runs: u64,
) -> Result<RepeatSettings> {
    // Only the variable overrides a configured runner of either form, string or array. It is split
    // at spaces, so it gets a bare name.
    let variable = variable_name(&KEY);
    cargo.env(&variable, REPEATER);
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(
        [tools.directory()]
            .into_iter()
            .chain(env::split_paths(&path)),
    )
    .context("the runner needs a cache directory without a colon; set RACEWATCH_CACHE_DIR")?;
    cargo.env("PATH", path);

    let shows_output = invocation.has(&SHOW_OUTPUT)
        || (invocation.trailing.iter()).any(|word| SHOW_OUTPUT.iter().any(|flag| word == flag));
    let tests = matches!(
        invocation.action,
        Action::Test | Action::Nextest("run" | "r")
    );
    Ok(RepeatSettings {
        runs,
        search: (*invocation.ours.search).clone(),
        runner: target.runner(),
        kind: match invocation.action {
            Action::Run => Kind::Plain,
            _ => Kind::Tests,
        },
        terse: tests && !shows_output,
        restore: vec![(variable.clone(), env::var_os(variable))],
    })
}
