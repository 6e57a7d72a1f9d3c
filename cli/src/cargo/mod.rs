//! Drives cargo: checks the setting, builds its command line, and watches it run.

mod artifacts;
mod config;
mod flags;
mod native;
mod output;
mod profile;
mod runner;
mod target;
mod workspace;

use crate::TARGET;
use crate::arguments::{Action, Invocation};
use crate::console::Console;
use crate::progress::Meter;
use crate::session::{LinkSettings, Session, Settings};
use crate::signals::Signals;
use crate::toolchain::{self, Toolchain};
use crate::tools::{self, Tools};
use crate::watch::Watch;
use anyhow::{Context, Result, bail, ensure};
use artifacts::Artifacts;
use config::Config;
pub use flags::CFG;
use output::Output;
use racewatch_abi::options;
use std::env;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use target::{Compiler, Target};
use workspace::Workspace;

/// From Rust 1.89 on, doctests go through the target runner.
const DOCTEST_RUNNER_MINOR: u32 = 89;
/// The options with which the user decides whether a failure ends the tests.
const FAIL_FAST: [&str; 5] = [
    "--no-fail-fast",
    "--fail-fast",
    "--max-fail",
    "--ff",
    "--nff",
];

/// A cargo command that is ready to run, but for its trailing arguments.
struct Build {
    cargo: Command,
    settings: Settings,
    /// The level with which the user's rustflags override the profile's.
    opt_level: Option<String>,
}

/// Carries out `invocation`, and returns our exit status. Sets `console` as the user wants it.
pub fn run(invocation: &Invocation, console: &mut Console) -> Result<i32> {
    let config = load_config(invocation)?;
    let output = Output::choose(invocation, &config)?;
    *console = output.console;
    let Build {
        mut cargo,
        settings,
        opt_level,
    } = match prepare(invocation, &config, *console)? {
        ControlFlow::Continue(prepared) => prepared,
        ControlFlow::Break(code) => return Ok(code),
    };

    let signals = Signals::block();
    let session = Session::create(&settings, &output.chosen.text)?;
    session.admit(&mut cargo);
    cargo.env(options::VARIABLE, &output.chosen.text);
    let mut artifacts = (invocation.action == Action::Build)
        .then(|| Artifacts::listen(&mut cargo, invocation, &session))
        .transpose()?;
    cargo.args(&invocation.trailing);

    let meter = Meter::new(*console, output.cargo_has_bar);
    let (options, exports) = (&output.chosen.options, &invocation.ours.exports);
    let mut watch = Watch::new(&session, options, exports, *console, meter)?;
    let read_artifacts = || artifacts.as_mut().map_or(Ok(()), Artifacts::read);
    let mut outcome = watch.run(&mut cargo, &signals, read_artifacts);
    if let Some(artifacts) = artifacts {
        let run = |step: &mut Command| {
            session.admit(step);
            watch.run(step, &signals, || Ok(()))
        };
        outcome = artifacts.instrument_archives(outcome, opt_level.as_deref(), run);
        if let Ok(0) = outcome {
            artifacts.announce(*console);
        }
    }
    // Doctests are not searched, and have run.
    cargo.env("RUSTDOC", "true");
    let search = &invocation.ours.search;
    let outcome = watch.spend_budget(outcome, search, &session, &mut cargo, &signals);
    let outcome = watch.check_replayed(outcome, search);
    Ok(watch.finish(outcome, settings.repeat.map(|repeat| repeat.runs)))
}

/// Refuses what cannot work, and then makes cargo's command.
/// Breaks with cargo's status if cargo finds no workspace.
fn prepare(
    invocation: &Invocation,
    config: &Config,
    console: Console,
) -> Result<ControlFlow<i32, Build>> {
    check_request(invocation, config)?;
    let cache_limit = tools::cache_limit()?;
    let rustc = env::var_os("RUSTC").map(Into::into);
    let rustc = rustc.or_else(|| config.program(&["build", "rustc"]));
    let toolchain = Toolchain::find(rustc.unwrap_or("rustc".into()))?;
    let target = Target::resolve(config, |flags| toolchain.cfg(flags))?;
    let rustflags = target.flags(Compiler::Rustc);
    flags::check(&rustflags, Compiler::Rustc)?;
    if invocation.action == Action::Test {
        flags::check(&target.flags(Compiler::Rustdoc), Compiler::Rustdoc)?;
    }
    let linker = toolchain::c_driver(flags::linker(&rustflags).or_else(|| target.linker()))?;
    let workspace = match Workspace::locate(invocation, console)? {
        ControlFlow::Continue(workspace) => workspace,
        ControlFlow::Break(code) => return Ok(ControlFlow::Break(code)),
    };
    let tools = Tools::install(&workspace.target_dir().join("cache"), console)?;

    let mut cargo = users_command(invocation);
    cargo.args(["--target", TARGET, "--target-dir"]);
    cargo.arg(workspace.target_dir());
    if let Some(directory) = workspace.build_dir(config.get(&["build", "build-dir"]).is_some()) {
        cargo.arg(path_setting("build.build-dir", &directory)?);
    }
    let manifest = config::read_toml(&workspace.root_manifest())?;
    let full_debuginfo = flags::debuginfo(&rustflags).map_or_else(
        || profile::has_full_debuginfo(invocation, config, &manifest),
        profile::is_full,
    );
    let ours = flags::ours(&tools.directory().join(tools::LINKER), full_debuginfo)?;
    for compiler in [Compiler::Rustc, Compiler::Rustdoc] {
        flags::pass(&mut cargo, &target, compiler, &ours);
    }

    native::install(&mut cargo, config, &tools)?;

    let mut repeat = (invocation.ours.repeat)
        .map(|runs| runner::install(&mut cargo, invocation, &target, &tools, runs.get()))
        .transpose()?;
    if let Some(repeat) = &mut repeat {
        repeat.search.read_settings(&workspace.workspace_root)?;
    }
    if repeat.is_some()
        && !invocation.ours.search.is_wanted()
        && invocation.action == Action::Test
        && toolchain.minor < DOCTEST_RUNNER_MINOR
    {
        console.warning(&format!(
            "before Rust 1.{DOCTEST_RUNNER_MINOR}, `--repeat` runs doctests only once"
        ));
    }
    let link = Some(LinkSettings {
        sysroot: toolchain.sysroot.into(),
        runtime_object: tools.runtime_object().into(),
        exports: tools.exports().into(),
        cache_dir: tools.module_cache().into(),
        cache_limit,
        linker: linker.into(),
    });
    Ok(ControlFlow::Continue(Build {
        cargo,
        settings: Settings { link, repeat },
        opt_level: flags::opt_level(&rustflags).map(str::to_owned),
    }))
}

fn load_config(invocation: &Invocation) -> Result<Config> {
    let directory = env::current_dir().context("cannot find the current directory")?;
    let variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    Config::load(
        &directory,
        home::cargo_home().ok().as_deref(),
        variables.collect(),
        &invocation.values("--config"),
    )
}

fn check_request(invocation: &Invocation, config: &Config) -> Result<()> {
    let is_ours = |target: &str| target == TARGET || target == "host-tuple";
    let asked = invocation.values("--target");
    if let Some(other) = asked.iter().find(|t| !is_ours(&t.to_string_lossy())) {
        let other = other.to_string_lossy();
        bail!("racewatch checks programs for {TARGET} only; leave out `--target {other}`");
    }
    let configured = config
        .get(&["build", "target"])
        .filter(|_| asked.is_empty());
    let configured = configured
        .map(|setting| setting.words())
        .unwrap_or_default();
    if let Some(other) = configured.iter().find(|target| !is_ours(target)) {
        bail!(
            "racewatch checks programs for {TARGET} only, and cargo's `build.target` is {other}; \
             add `--target {TARGET}`"
        );
    }
    if invocation.ours.repeat.is_some() {
        runner::check(config)?;
    }
    if let Action::Nextest(_) = invocation.action {
        let in_cargo_home = home::cargo_home().map(|home| home.join("bin/cargo-nextest"));
        ensure!(
            toolchain::is_installed("cargo-nextest".as_ref())
                || in_cargo_home.is_ok_and(|path| toolchain::is_installed(path.as_ref())),
            "nextest is not installed; run `cargo install --locked cargo-nextest`, \
             or use `cargo racewatch test`"
        );
    }
    Ok(())
}

/// The cargo that started us, which belongs to the toolchain that the user chose.
fn cargo_command() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Cargo with the user's options, less those that we give it ourselves.
fn users_command(invocation: &Invocation) -> Command {
    let mut cargo = cargo_command();
    let (words, runs_tests) = match invocation.action {
        Action::Bench => (vec!["bench"], true),
        Action::Build => (vec!["build"], false),
        Action::Nextest(name) => (vec!["nextest", name], !matches!(name, "list" | "archive")),
        Action::Run => (vec!["run"], false),
        Action::Test => (vec!["test"], true),
    };
    cargo.args(words);
    // A race fails its test program, which must not keep the others from being checked.
    if runs_tests && !invocation.has(&FAIL_FAST) && !invocation.has(&["--no-run"]) {
        cargo.arg("--no-fail-fast");
    }
    let mut replaced = vec!["--target", "--target-dir"];
    if invocation.action == Action::Build {
        replaced.push(artifacts::FORMAT_OPTION);
    }
    for argument in &invocation.cargo {
        // One that lacks its value stays, for cargo to complain of.
        if !(replaced.iter()).any(|name| argument.is(name) && invocation.value(name).is_some()) {
            cargo.args(&argument.words);
        }
    }
    cargo
}

/// The `--config` argument that sets `key` to `path`.
fn path_setting(key: &str, path: &Path) -> Result<String> {
    let text = path.to_str();
    let text = text.with_context(|| format!("cargo needs {} to be UTF-8", path.display()))?;
    Ok(format!("--config={key}={}", toml::Value::from(text)))
}
