//! Asks a test program for its tests: libtest's, GoogleTest's or Catch2's.

use super::Program;
use super::subject::Subject;
use anyhow::Result;
use object::elf::{FileHeader64, SHT_STRTAB};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, ReadCache};
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;

/// The options of libtest that also bear on one test.
const KEPT: [&str; 7] = [
    "--bench",
    "--ignored",
    "--include-ignored",
    "--no-capture",
    "--nocapture",
    "--show-output",
    "--test",
];
/// With these, a program of GoogleTest or Catch2 runs no test.
const ONLY_TELLS: [&str; 4] = ["--gtest_list_tests", "--list-", "--help", "--gtest_help"];
/// Catch2's options that send its list and its results elsewhere.
const REDIRECTS: [&str; 4] = ["-o", "--out", "-r", "--reporter"];
const MAY_SKIP: &str = "--allow-running-no-tests";

type Cases = Result<Option<Vec<Subject>>>;

/// Whether the program succeeds with these arguments and `more`, and what it prints.
fn ask(program: &Program, arguments: &[OsString], more: &[&str]) -> Result<(bool, String)> {
    let mut command = (program.command)();
    let output = command.args(arguments).args(more).stdin(Stdio::null());
    let output = output.output()?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    Ok((output.status.success(), text))
}

fn with(arguments: &[OsString], more: &[&str]) -> Vec<OsString> {
    let more = more.iter().map(OsString::from);
    arguments.iter().cloned().chain(more).collect()
}

fn keep(program: &Program, is_kept: impl Fn(&str) -> bool) -> Vec<OsString> {
    let words = program.arguments.iter().cloned();
    Vec::from_iter(words.filter(|word| is_kept(&word.to_string_lossy())))
}

/// The tests that its arguments select, unless it has a harness of its own.
pub fn of_libtest(program: &Program) -> Cases {
    // The terse list has no last line by which to know it.
    let arguments = keep(program, |word| word != "--quiet" && word != "-q");
    let names = |list: &str| {
        let names = list.lines().filter_map(|line| line.strip_suffix(": test"));
        Vec::from_iter(names.map(str::to_owned))
    };
    let (has_listed, list) = ask(program, &arguments, &["--list"])?;
    let mut tests = names(&list);
    if !has_listed || tests.is_empty() && !list.contains(" tests, ") {
        return Ok(None);
    }
    // A harness that only mimics the list has no such last line, and may pass over the option.
    let is_libtest = list
        .lines()
        .last()
        .is_some_and(|it| it.contains(" benchmark"));
    if is_libtest && keep(program, |word| word.ends_with("-ignored")).is_empty() {
        let ignored = names(&ask(program, &arguments, &["--list", "--ignored"])?.1);
        tests.retain(|test| !ignored.contains(test));
    }
    let kept = keep(program, |word| KEPT.contains(&word));
    let test = |name: &String| program.test(name, with(&kept, &["--exact", name]));
    Ok(Some(tests.iter().map(test).collect()))
}

/// The cases that its arguments select, if it is a framework's program and they are several.
pub fn of_framework(program: &Program) -> Cases {
    let only_tells = |word: &str| ONLY_TELLS.iter().any(|start| word.starts_with(start));
    let cases = if !keep(program, only_tells).is_empty() {
        Vec::new()
    } else if has_symbol(program.path, "_ZN7testing8UnitTest") == Some(true) {
        of_googletest(program)?
    } else if has_symbol(program.path, "_ZN5Catch7AutoReg") == Some(true) {
        of_catch2(program)?
    } else {
        Vec::new()
    };
    Ok(Some(cases).filter(|cases| cases.len() > 1))
}

fn has_symbol(program: &Path, start: &str) -> Option<bool> {
    let data = &ReadCache::new(File::open(program).ok()?);
    let sections = FileHeader64::<Le>::parse(data).ok()?.sections(Le, data);
    let tables = (sections.ok()?.iter()).filter(|section| section.sh_type(Le) == SHT_STRTAB);
    let mut tables = tables.filter_map(|section| section.data(Le, data).ok());
    Some(tables.any(|names| String::from_utf8_lossy(names).contains(start)))
}

fn of_googletest(program: &Program) -> Result<Vec<Subject>> {
    // The program's own report is for its run as a whole.
    let arguments = with(program.arguments, &["--gtest_output="]);
    let (_, list) = ask(program, &arguments, &["--gtest_list_tests"])?;
    let runs_all = !keep(program, |word| word.starts_with("--gtest_also_run")).is_empty();
    let names = googletest_names(&list).into_iter();
    let names = names.filter(|name| runs_all || !name.contains("DISABLED_"));
    let case = |name: String| {
        let filter = format!("--gtest_filter={name}");
        program.test(&name, with(&arguments, &[&filter]))
    };
    Ok(names.map(case).collect())
}

/// A suite ends with a full stop, and its cases are indented. A comment may follow either.
fn googletest_names(list: &str) -> Vec<String> {
    let (mut suite, mut names) = (None, Vec::new());
    for line in list.lines() {
        let line = line.split_once("  # ").map_or(line, |(name, _)| name);
        let is_name = |text: &&str| !text.is_empty() && !text.contains(' ');
        match line.strip_prefix("  ").filter(is_name) {
            Some(case) => names.extend(suite.map(|suite| format!("{suite}{case}"))),
            None => suite = Some(line).filter(|it| is_name(it) && it.ends_with('.')),
        }
    }
    names
}

fn of_catch2(program: &Program) -> Result<Vec<Subject>> {
    let (mut arguments, mut words) = (Vec::new(), program.arguments.iter());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        match text.split_once('=') {
            Some((name, _)) if REDIRECTS.contains(&name) => {}
            _ if REDIRECTS.contains(&&*text) => drop(words.next()),
            _ => arguments.push(word.clone()),
        }
    }
    // Version 3 refuses version 2's option, whose status is the number of cases.
    let mut list = ask(program, &arguments, &["--list-test-names-only"])?.1;
    if list.trim().is_empty() {
        let options = ["--list-tests", "--verbosity", "quiet"];
        list = ask(program, &arguments, &options)?.1;
        // A case that skips itself would else fail.
        if keep(program, |word| word == MAY_SKIP).is_empty() {
            arguments.push(MAY_SKIP.into());
        }
    }
    let case = |line: &str| {
        let quoted = line.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        let name = quoted.filter(|name| name.starts_with('#')).unwrap_or(line);
        program.test(name, with(&arguments, &[&catch2_pattern(name)]))
    };
    Ok(list.lines().filter(|it| !it.is_empty()).map(case).collect())
}

fn catch2_pattern(name: &str) -> String {
    let escape = |(at, character): (usize, char)| {
        let is_special = r#"\,[]*"~"#.contains(character) || at == 0 && character == '-';
        is_special.then_some('\\').into_iter().chain([character])
    };
    name.char_indices().flat_map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn googletests_list_gives_whole_names() {
        let list = "Running main() from gtest_main.cc\n  noise\nQueue.\n  Drains\n\
                    Sizes/Ring/0.  # TypeParam = int\n  Wraps/1  # GetParam() = 4\n";
        let names = ["Queue.Drains", "Sizes/Ring/0.Wraps/1"];
        assert_eq!(googletest_names(list), names);
    }

    #[test]
    fn a_catch2_name_is_no_pattern() {
        assert_eq!(catch2_pattern("-a, b-c [d]"), r"\-a\, b-c \[d\]");
    }
}
