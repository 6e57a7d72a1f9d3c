//! What a search does with the orderings of its subject, beside running it.

use anyhow::{Context, Result};
use racewatch_abi::options::{self, Options};
use racewatch_abi::reorder::{Change, NAMES_VARIABLE, REACHED_VARIABLE};
use serde::{Deserialize, Serialize};
use std::env;
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Orderings {
    /// Each test is entered in the roster in this folder, with the orderings that it reaches.
    pub roster: Option<PathBuf>,
    /// Where the processes share the names of their orderings, and where they list those reached.
    pub names: Option<PathBuf>,
    pub reached: Option<PathBuf>,
    /// The run-time options, where they differ from ours.
    options: Option<String>,
}

impl Orderings {
    /// The same with `changes` after the user's own. A race then ends its run.
    pub fn with(&self, changes: &[Change]) -> Result<Self> {
        let own = self
            .options
            .clone()
            .or_else(|| env::var(options::VARIABLE).ok());
        let own = own.unwrap_or_default();
        let all = Change::join(Options::parse(&own)?.reorder.iter().chain(changes));
        let reorder = options::setting("reorder", &all);
        let reorder = reorder.with_context(|| format!("`{all}` has both kinds of quote"))?;
        Ok(Self {
            options: Some(format!("{own} {reorder} halt_on_error=1")),
            reached: None,
            ..self.clone()
        })
    }

    /// For a test that another process has met, whose options were `own`.
    pub fn after(&self, own: String) -> Self {
        Self {
            options: Some(own),
            roster: None,
            ..self.clone()
        }
    }

    pub fn prepare(&self, command: &mut Command) {
        command.envs(self.names.iter().map(|it| (NAMES_VARIABLE, it)));
        command.envs(self.reached.iter().map(|it| (REACHED_VARIABLE, it)));
        command.envs(self.options.iter().map(|it| (options::VARIABLE, it)));
    }
}
