//! The run-time options, as flags and from the variables.

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, ValueHint};
use racewatch_abi::options::{self, Help, Loaded, Options, Source, TSAN_VARIABLE, VARIABLE};
use std::env;
use std::path::Path;

/// `--help` is the command's own, `--color` is shared with cargo, and `--format` with the exports.
const WITHOUT_FLAG: [&str; 3] = ["help", "color", "format"];

/// An option and its value, as the variable would hold them.
#[derive(Clone)]
struct Setting(String);

/// For each option `--NAME VALUE`, or for a switch `--NAME` and `--no-NAME`.
pub fn flags() -> Vec<Arg> {
    let options = Options::HELP.iter();
    let options = options.filter(|option| !WITHOUT_FLAG.contains(&option.name));
    let both = options.flat_map(|option| match option.values {
        "0 or 1" => vec![switch(option, "1"), switch(option, "0")],
        _ => vec![valued(option)],
    });
    both.collect()
}

fn flag(option: &'static Help, prefix: &str) -> Arg {
    let name = format!("{prefix}{}", option.name.replace('_', "-"));
    let flag = Arg::new(name.clone()).long(name).action(ArgAction::Append);
    flag.help_heading("Run-time options, with their names in the variables")
}

/// Help shows only the one that changes the default.
fn switch(option: &'static Help, value: &'static str) -> Arg {
    let (prefix, text) = match (value, option.text.split_at_checked(1)) {
        ("0", Some((first, rest))) => ("no-", format!("Do not {}{rest}", first.to_lowercase())),
        _ => ("", option.text.to_owned()),
    };
    let setting = |value: &str| anyhow::Ok(Setting(format!("{}={value}", option.name)));
    let flag = flag(option, prefix)
        .value_parser(setting)
        .num_args(0)
        .default_missing_value(value);
    (flag.hide(value == option.default)).help(format!("{text} ({}={value})", option.name))
}

fn valued(option: &'static Help) -> Arg {
    let (name, text, values) = (option.name, option.text, option.values);
    let help = match option.default {
        "" => format!("{text} ({name}: {values})"),
        default => format!("{text} ({name}: {values}; default {default})"),
    };
    let (value_name, hint) = match values.ends_with("a path") {
        true => ("PATH", ValueHint::FilePath),
        false => ("VALUE", ValueHint::Other),
    };
    let flag = flag(option, "").value_parser(|value: &str| setting(option, value));
    (flag.value_name(value_name).value_hint(hint)).help(help)
}

fn setting(&Help { name, values, .. }: &Help, value: &str) -> Result<Setting> {
    ensure!(
        Options::default().set(name, value).is_ok(),
        "it takes {values}"
    );
    ensure!(
        name != "suppressions" || value.is_empty() || Path::new(value).exists(),
        "the file was not found"
    );
    let setting = options::setting(name, value).map(Setting);
    setting.context("it cannot hold both kinds of quote")
}

/// What those flags set, each with its place on the command line.
pub fn settings(matches: &ArgMatches) -> Vec<(usize, String)> {
    let given = matches.ids().filter_map(|id| {
        let settings = matches.try_get_many::<Setting>(id.as_str()).ok()??;
        Some((matches.indices_of(id.as_str())?).zip(settings.map(|it| it.0.clone())))
    });
    given.flatten().collect()
}

/// The options of a run.
pub struct Chosen {
    pub options: Options,
    /// The value of our variable for the checked processes. They read ThreadSanitizer's too.
    pub text: String,
}

impl Chosen {
    /// The last setting wins: ThreadSanitizer's variable, `defaults`, our variable, `flags`.
    pub fn new(defaults: &[String], flags: &[String]) -> Result<Self> {
        let variable = |name| {
            let value = env::var_os(name).unwrap_or_default();
            value.to_string_lossy().into_owned()
        };
        let mut settings = [defaults, &[variable(VARIABLE)], flags].concat();
        settings.retain(|setting| !setting.is_empty());

        let mut loaded = Loaded::default();
        loaded.apply(Source::TsanVariable, &variable(TSAN_VARIABLE))?;
        // One by one, so that an open quote cannot swallow what follows it.
        for setting in &settings {
            loaded.apply(Source::Variable, setting)?;
        }
        // Tests run in other directories than we do.
        for setting in loaded.absolute_paths() {
            loaded.apply(Source::Variable, &setting)?;
            settings.push(setting);
        }
        Ok(Self {
            options: loaded.options,
            text: settings.join(":"),
        })
    }
}
