//! Tells our arguments from cargo's.
//!
//! Cargo's arguments pass on unchanged, those that a later cargo may add too. clap cannot let
//! unknown options through while knowing where their values end, so it gets only ours.

use crate::explore::{self, Plan};
use crate::export::Exports;
use crate::flags::Flags;
use anyhow::{Result, bail};
use clap::{Arg, Args, Command};
use std::ffi::{OsStr, OsString};
use std::num::NonZeroU64;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

/// The options of cargo and nextest whose value may be the next word.
const TAKE_A_VALUE: &str = "--artifact-dir --bench --bin --cargo-profile --color --config \
    --config-file --example --exclude --features --filterset --jobs --lockfile-path \
    --manifest-path --message-format --package --profile --target --target-dir --test \
    --tool-config-file --user-config-file -E -F -P -Z -j -m -p";
/// The subcommands of nextest that build something.
const NEXTEST_COMMANDS: [&str; 6] = ["run", "r", "list", "archive", "bench", "b"];

static OURS: LazyLock<Command> = LazyLock::new(Flags::parser);

/// What the user asked for.
#[derive(Debug, PartialEq)]
pub enum Request {
    Cargo(Box<Invocation>),
    Help,
    Version,
    Nothing,
}

/// A cargo command that racewatch can check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Bench,
    Build,
    /// With nextest's own subcommand.
    Nextest(&'static str),
    Run,
    Test,
}

/// The options that are racewatch's own.
#[derive(Debug, Default, PartialEq)]
pub struct Ours {
    /// With a search it is 1: programs start through the same runner.
    pub repeat: Option<NonZeroU64>,
    pub search: Box<Plan>,
    /// The run-time options that flags set.
    pub settings: Vec<String>,
    pub exports: Exports,
}

/// One of cargo's options with its value, or a positional argument.
#[derive(Debug, PartialEq)]
pub struct Argument {
    /// As the user wrote it.
    pub words: Vec<OsString>,
    /// Each option in it, with its value. Only a cluster such as `-rp name` has several.
    options: Vec<(String, Option<OsString>)>,
}

impl Argument {
    pub fn is(&self, name: &str) -> bool {
        self.options.iter().any(|(option, _)| option == name)
    }

    /// If it is one of our flags: its name, and it as one word.
    fn as_ours(&self) -> Option<(&str, OsString)> {
        let [(name, value)] = &self.options[..] else {
            return None;
        };
        find(&OURS, name)?;
        let mut word = OsString::from(name);
        word.extend(value.iter().flat_map(|value| ["=".as_ref(), &**value]));
        Some((name, word))
    }

    /// Whether it is the option `name`, and no cluster.
    pub fn is_only(&self, name: &str) -> bool {
        self.options.len() == 1 && self.is(name)
    }
}

/// A command line, taken apart.
#[derive(Debug, PartialEq)]
pub struct Invocation {
    pub action: Action,
    pub ours: Ours,
    pub cargo: Vec<Argument>,
    /// What belongs to the program or the tests, with its `--` if there was one.
    pub trailing: Vec<OsString>,
}

impl Invocation {
    /// Whether cargo is given any of the options `names`.
    pub fn has(&self, names: &[&str]) -> bool {
        let given = |name: &&str| self.cargo.iter().any(|argument| argument.is(name));
        names.iter().any(given)
    }

    /// Every value of cargo's option `name`.
    pub fn values(&self, name: &str) -> Vec<&OsStr> {
        let options = self.cargo.iter().flat_map(|argument| &argument.options);
        options
            .filter(|(option, _)| option == name)
            .filter_map(|(_, value)| value.as_deref())
            .collect()
    }

    /// What follows `run --`, unless that is nothing.
    pub fn program(&self) -> Option<&[OsString]> {
        let (first, words) = self.trailing.split_first()?;
        (self.action == Action::Run && first == "--" && !words.is_empty()).then_some(words)
    }

    /// The last value of cargo's option `name`.
    pub fn value(&self, name: &str) -> Option<&OsStr> {
        self.values(name).pop()
    }
}

pub fn parse(words: &[OsString]) -> Result<Request> {
    let (mut action, mut own, mut cargo) = (None, Vec::new(), Vec::new());
    let search = explore::flags::Flags::augment_args(Command::new("search"));
    // The words that are not the search's, before and after its first flag.
    let (mut kept, mut has_searched) = ([Vec::new(), Vec::new()], false);
    let mut awaits_subcommand = false;
    let mut rest = words;
    while let [word, after @ ..] = rest {
        let positional = !is_option(word);
        if word == "--" || (positional && action == Some(Action::Run)) {
            break;
        }
        let before = rest;
        let subcommand = NEXTEST_COMMANDS.into_iter().find(|name| word == name);
        if positional && action.is_none() {
            if word == "help" {
                return Ok(Request::Help);
            }
            action = Some(parse_action(word)?);
            awaits_subcommand = word == "nextest";
            rest = after;
        } else if let Some(name) = subcommand.filter(|_| awaits_subcommand) {
            action = Some(Action::Nextest(name));
            awaits_subcommand = false;
            rest = after;
        } else {
            let argument = first_argument(rest);
            rest = &rest[argument.words.len()..];
            awaits_subcommand &= !positional;
            if argument.is("--help") || argument.is("-h") {
                return Ok(Request::Help);
            } else if argument.is("--version") || argument.is("-V") {
                return Ok(Request::Version);
            } else if let Some((name, word)) = argument.as_ours() {
                own.push(word);
                if find(&search, name).is_some() {
                    has_searched = true;
                    continue;
                }
            } else {
                cargo.push(argument);
            }
        }
        kept[usize::from(has_searched)].extend(lossy(&before[..before.len() - rest.len()]));
    }
    let Some(action) = action else {
        return Ok(Request::Nothing);
    };
    kept[1].extend(lossy(rest));
    let flags = Flags::parse(own)?;
    let ours = Ours {
        repeat: flags.repeat,
        search: Box::default(),
        settings: flags.settings,
        exports: flags.exports,
    };
    let mut invocation = Invocation {
        action,
        ours,
        cargo,
        trailing: rest.to_vec(),
    };
    let only_builds = matches!(action, Action::Build | Action::Nextest("list" | "archive"));
    if invocation.ours.repeat.is_some() && (only_builds || invocation.has(&["--no-run"])) {
        bail!("`--repeat` has nothing to repeat, since this command runs nothing");
    }
    if only_builds && !invocation.ours.exports.is_empty() {
        bail!("there are no findings to write, since this command runs nothing");
    }
    if let Some(search) = flags.search {
        if only_builds || invocation.has(&["--no-run"]) {
            bail!("there is nothing to search, since this command runs nothing");
        } else if invocation.ours.repeat.replace(NonZeroU64::MIN).is_some() {
            bail!("a search repeats the program by itself; leave out `--repeat`");
        }
        let jobs = invocation.value("--jobs").or(invocation.value("-j"));
        *invocation.ours.search = Plan::new(search, jobs, kept)?;
    }
    Ok(Request::Cargo(invocation.into()))
}

fn parse_action(word: &OsStr) -> Result<Action> {
    Ok(match &*word.to_string_lossy() {
        "bench" => Action::Bench,
        "build" | "b" => Action::Build,
        "nextest" => Action::Nextest("run"),
        "run" | "r" => Action::Run,
        "test" | "t" => Action::Test,
        toolchain if toolchain.starts_with('+') => {
            bail!("the toolchain comes first: `cargo {toolchain} racewatch ...`")
        }
        other => {
            bail!("no command `{other}`; `--help` lists them")
        }
    })
}

fn is_option(word: &OsStr) -> bool {
    word.len() > 1 && word.as_bytes()[0] == b'-'
}

fn lossy(words: &[OsString]) -> impl Iterator<Item = String> {
    words.iter().map(|word| word.to_string_lossy().into_owned())
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let name = name.strip_prefix("--")?;
    (command.get_arguments()).find(|flag| flag.get_long() == Some(name))
}

fn takes_a_value(name: &str) -> bool {
    let ours = find(&OURS, name).and_then(Arg::get_num_args);
    ours.is_some_and(|count| count.takes_values()) || TAKE_A_VALUE.split(' ').any(|it| it == name)
}

/// The argument with which `words` begins.
fn first_argument(words: &[OsString]) -> Argument {
    let mut argument = Argument {
        words: vec![words[0].clone()],
        options: split_options(&words[0]),
    };
    if let (Some((name, value @ None)), Some(next)) = (argument.options.last_mut(), words.get(1)) {
        let negative_number = next.to_str().is_some_and(|n| n.parse::<i64>().is_ok());
        if takes_a_value(name) && (!is_option(next) || negative_number) {
            *value = Some(next.clone());
            argument.words.push(next.clone());
        }
    }
    argument
}

/// The options in one word, with the values that are attached to them.
fn split_options(word: &OsStr) -> Vec<(String, Option<OsString>)> {
    let owned = |bytes| OsStr::from_bytes(bytes).to_owned();
    let bytes = word.as_bytes();
    let mut options = Vec::new();
    if bytes.starts_with(b"--") {
        let mut parts = bytes.splitn(2, |&byte| byte == b'=');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        options.push((name.into_owned(), parts.next().map(owned)));
    } else if is_option(word) {
        for (index, &letter) in bytes.iter().enumerate().skip(1) {
            let (name, rest) = (format!("-{}", char::from(letter)), &bytes[index + 1..]);
            if takes_a_value(&name) && !rest.is_empty() {
                options.push((name, Some(owned(rest.strip_prefix(b"=").unwrap_or(rest)))));
                break;
            }
            options.push((name, None));
        }
    }
    options
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use std::os::unix::ffi::OsStringExt;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    pub fn invocation(line: &str) -> Invocation {
        match parse(&words(line)).unwrap() {
            Request::Cargo(invocation) => *invocation,
            other => panic!("`{line}` gave {other:?}"),
        }
    }

    fn cargos(invocation: Invocation) -> Vec<OsString> {
        invocation.cargo.into_iter().flat_map(|a| a.words).collect()
    }

    #[test]
    fn our_options_may_stand_anywhere_among_cargos() {
        let parsed = invocation("--full-stacks -p run test queue --repeat 3 --new-flag -j -1");
        assert_eq!(parsed.action, Action::Test);
        assert_eq!(parsed.ours.settings, ["full_stacks=1"]);
        assert_eq!(parsed.ours.repeat, NonZeroU64::new(3));
        assert_eq!(cargos(parsed), words("-p run queue --new-flag -j -1"));
    }

    #[test]
    fn flags_become_settings_in_their_order() {
        let line = "test --no-halt-on-error --log-path a:b --update-baseline --halt-on-error \
                    --format tsan --exitcode 3 --no-halt-on-error --no-format --halt_on_error";
        let parsed = invocation(line);
        assert_eq!(
            parsed.ours.settings.join(" ").replace('"', ""),
            "halt_on_error=0 log_path=a:b exitcode=0 halt_on_error=1 format=tsan exitcode=3 \
             halt_on_error=0"
        );
        assert_eq!(cargos(parsed), words("--no-format --halt_on_error"));
    }

    #[test]
    fn the_programs_arguments_are_never_ours() {
        for (line, trailing) in [
            ("test -- --repeat 2 --help", "-- --repeat 2 --help"),
            ("run --bin b input --repeat 2", "input --repeat 2"),
            ("run -qp name - --full-stacks", "- --full-stacks"),
            ("run -pname input -V -- x", "input -V -- x"),
        ] {
            let parsed = invocation(line);
            assert_eq!(parsed.ours, Ours::default(), "{line}");
            assert_eq!(parsed.trailing, words(trailing), "{line}");
        }
    }

    #[test]
    fn values_are_found_in_every_spelling() {
        let parsed = invocation("build --config a=1 --config=b=2 -rZx -Z y -Z=z");
        assert_eq!(parsed.values("--config"), ["a=1", "b=2"]);
        assert_eq!(parsed.values("-Z"), ["x", "y", "z"]);
        assert!(parsed.has(&["-r"]) && !parsed.has(&["-x"]));
    }

    #[test]
    fn words_need_not_be_utf8() {
        let word = OsString::from_vec(b"--target-dir=\xff".to_vec());
        let Request::Cargo(parsed) = parse(&["build".into(), word.clone()]).unwrap() else {
            panic!("not a cargo command");
        };
        assert_eq!(parsed.value("--target-dir").unwrap().as_bytes(), b"\xff");
        assert_eq!(cargos(*parsed), [word]);
    }

    #[test]
    fn nextest_runs_unless_told_otherwise() {
        for (line, subcommand, rest) in [
            ("nextest", "run", ""),
            ("nextest run list", "run", "list"),
            ("nextest queue list", "run", "queue list"),
            ("nextest --color never list", "list", "--color never"),
        ] {
            let parsed = invocation(line);
            assert_eq!(parsed.action, Action::Nextest(subcommand), "{line}");
            assert_eq!(cargos(parsed), words(rest), "{line}");
        }
    }

    #[test]
    fn bad_usage_is_named() {
        for (line, message) in [
            (
                "test --repeat 0",
                "'0' for '--repeat <N>': it takes a number, 1 or",
            ),
            ("test --repeat -2", "'-2' for '--repeat <N>'"),
            ("test --repeat=many", "'many'"),
            ("test --repeat --release", "value is required for '--repeat"),
            ("test --explore 0", "1 or more"),
            ("test --explore 5 -j many", "`--jobs many`"),
            ("test --explore 5 --repeat 2", "leave out `--repeat`"),
            ("build --explore 5", "nothing to search"),
            ("run --shard 0/2", "with I from 1 to N"),
            ("run --shard 1/2 --strategy exhaustive", "cannot be split"),
            ("run --time-limit soon", "a time such as"),
            ("run --strategy best", "there are mix, random"),
            ("run --replay rw1AAAA", "'rw1AAAA' for '--replay"),
            ("build --repeat 2", "nothing to repeat"),
            (
                "test --full-stacks=1",
                "unexpected value '1' for '--full-stacks'",
            ),
            ("test --format xml", "github, racewatch, tsan"),
            (
                "test --exitcode --release",
                "value is required for '--exitcode",
            ),
            (
                "test --suppressions nowhere",
                "'nowhere' for '--suppressions <PATH>': the file",
            ),
            ("check", "no command `check`"),
            ("+nightly test", "`cargo +nightly racewatch"),
        ] {
            let error = parse(&words(line)).unwrap_err().to_string();
            assert!(error.contains(message), "{line}: {error}");
        }
    }
}
