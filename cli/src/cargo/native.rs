//! Has build scripts compile C and C++ through us.
//!
//! The `cc` crate, and `cmake` through it, takes its compiler from variables. They cannot tell a
//! build dependency from the program, as both have one triple, so our compiler does that itself.

use super::config::Config;
use crate::TARGET;
use crate::c::{Compiler, Language, digest};
use crate::tools::Tools;
use anyhow::{Context, Result};
use std::env;
use std::ffi::OsString;
use std::process::Command;

pub fn install(cargo: &mut Command, config: &Config, tools: &Tools) -> Result<()> {
    for (language, name) in [(Language::C, "CC"), (Language::Cxx, "CXX")] {
        // In the order in which the `cc` crate reads them.
        let for_target = [TARGET, &TARGET.replace('-', "_")].map(|t| format!("{name}_{t}"));
        let general = [format!("HOST_{name}"), name.to_owned()];
        let ours = [language.variable().to_owned()];
        let names = ours.iter().chain(&for_target).chain(&general);
        let mut values = names.filter_map(|name| variable(config, name));
        let real = values.find(|value| Compiler::is_named_by(value));
        let real = real.unwrap_or_default();

        // Cargo reruns build scripts when the path changes, and so when the real compiler does.
        let digest = digest(&Compiler::new(language, &real));
        let us = tools.link(&format!("{digest}/{}", language.word_for_cargo()));
        let us = us.context("cannot write in the cache directory")?;
        cargo.env(language.variable(), real);
        // The first wins, and the second gets past a shell, which drops names with hyphens.
        cargo.envs(for_target.map(|name| (name, &us)));
    }
    Ok(())
}

/// The value that a build script would see: from the environment, or from cargo's `[env]`.
fn variable(config: &Config, name: &str) -> Option<OsString> {
    let inherited = env::var_os(name);
    let Some(setting) = config.get(&["env", name]) else {
        return inherited;
    };
    let is_set = |key| setting.value.get(key).and_then(|v| v.as_bool()) == Some(true);
    let text = setting.value.get("value").unwrap_or(&setting.value);
    match text.as_str() {
        _ if inherited.is_some() && !is_set("force") => inherited,
        Some(path) if is_set("relative") => Some(setting.resolve(&format!("./{path}")).into()),
        text => text.map(Into::into),
    }
}
