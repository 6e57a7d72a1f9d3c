//! The three places that options come from.

use std::collections::BTreeMap;
use std::env;

use super::{Log, OptionError, Options, SourceError, TSAN_VARIABLE, VARIABLE, syntax, tsan};

/// A place that options come from. Each overrides those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The program's `__tsan_default_options`.
    Hook,
    /// [`TSAN_VARIABLE`].
    TsanVariable,
    /// [`VARIABLE`].
    Variable,
}

impl Source {
    /// What a message calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hook => "__tsan_default_options()",
            Self::TsanVariable => TSAN_VARIABLE,
            Self::Variable => VARIABLE,
        }
    }
}

/// Options, and what the user should be told of the settings that made them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Loaded {
    /// The options.
    pub options: Options,
    /// By the option's name, so that a later setting takes back the warning of an earlier one.
    warnings: BTreeMap<String, String>,
}

impl Loaded {
    /// Reads both environment variables.
    pub fn from_environment() -> Result<Self, SourceError> {
        let mut loaded = Self::default();
        for source in [Source::TsanVariable, Source::Variable] {
            let text = env::var_os(source.name()).unwrap_or_default();
            loaded.apply(source, &text.to_string_lossy())?;
        }
        Ok(loaded)
    }

    /// Adds the settings in `text`.
    pub fn apply(&mut self, source: Source, text: &str) -> Result<(), SourceError> {
        let blame = |error| SourceError { source, error };
        for (name, value) in syntax::settings(text).map_err(blame)? {
            match self.set(source, name, value).map_err(blame)? {
                Some(text) => {
                    let warning = format!("{}: {text}", source.name());
                    self.warnings.insert(name.to_owned(), warning)
                }
                None => self.warnings.remove(name),
            };
        }
        Ok(())
    }

    /// One for each setting that is not honoured. The checked processes print them.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.values().map(String::as_str)
    }

    /// Settings that make the relative paths among the options absolute, to be added to
    /// [`VARIABLE`] for programs that run in another directory.
    pub fn absolute_paths(&self) -> Vec<String> {
        let absolute = |name, path: &str| {
            let path = std::path::absolute(path).ok()?;
            syntax::setting(name, path.to_str()?)
        };
        let mut settings = Vec::new();
        // A file that is not here may yet be beside the program, or in its directory.
        if std::path::Path::new(&self.options.suppressions).exists() {
            settings.extend(absolute("suppressions", &self.options.suppressions));
        }
        if !self.options.baseline.is_empty() {
            settings.extend(absolute("baseline", &self.options.baseline));
        }
        if let Log::Files(path) = &self.options.log_path {
            settings.extend(absolute("log_path", path));
        }
        settings
    }

    /// Returns the warning that the setting deserves.
    fn set(
        &mut self,
        source: Source,
        name: &str,
        value: &str,
    ) -> Result<Option<String>, OptionError> {
        let Err(error) = self.options.set(name, value) else {
            return Ok(None);
        };
        // What was written for TSan must not stop a run that TSan would have made.
        let lenient = source != Source::Variable;
        match error {
            OptionError::Unknown { .. } => match tsan::find(name) {
                Some(option) => option.warning(value),
                None if lenient => Ok(Some(format!("unknown option {name:?} is ignored"))),
                None => Err(error),
            },
            _ if lenient => {
                let (value, warning) = tsan::respell(name, value).ok_or(error)?;
                self.options.set(name, &value).map(|()| warning)
            }
            _ => Err(error),
        }
    }
}
