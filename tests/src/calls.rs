//! Makes each call of the runtime's table by each of its routes, in a C program made from the rows.
//!
//! `calls/driver.h` says what is checked.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use racewatch_abi::EXIT_FINDING;
use racewatch_abi::options::VARIABLE;
use regex_lite::Regex;

use crate::{ROOT, SCRATCH, c, programs};

const TABLE: &str = "../ffi/src/exports/calls/table";
const ROW: &str = r"(?xs)^\s* (?:\#\[(?<mark>dry|apart|may_fail)\])? \s* \[(?<libc>.*?)\] \s* \[(?<kernel>.*?)\]
    \((?<arguments>.*?)\) \s* (?:->\s*(?<returns>\w+)(?:\((?<result>\w+)\))?)? \s* => (?<effects>.*)$";

pub fn trials() -> Vec<Trial> {
    let [any, with_our_pass, _] = c::compilers();
    let routes: [&[&str]; 2] = [&["LIBC", "SYSCALL", "HOOKS", "ASSEMBLY"], &["ASSEMBLY"]];
    let trials = [any, with_our_pass].into_iter().zip(routes);
    let trials = trials.map(|((label, [compiler, _], pass), routes)| {
        let run = move || {
            c::need(&compiler);
            check(label, [&compiler, pass], routes).map_err(|error| format!("{error:#}").into())
        };
        racewatch_testing::trial(format!("{label}::table_of_calls"), run)
    });
    trials.collect()
}

fn rows() -> Result<Vec<String>> {
    let comment = Regex::new("//.*")?;
    let mut rows = Vec::new();
    for (_, file) in programs(TABLE)?
        .into_iter()
        .filter(|(name, _)| name != "mod")
    {
        let text = fs::read_to_string(file)?;
        let text = comment.replace_all(&text, "");
        let (_, table) = text.split_once("calls! {").context("no table")?;
        let (table, _) = table.rsplit_once(';').context("no row")?;
        rows.extend(table.split(';').map(str::to_owned));
    }
    Ok(rows)
}

/// The program, and how many calls it makes.
fn generate(routes: &[&str]) -> Result<(String, usize)> {
    let (syntax, size, effect) = (
        Regex::new(ROW)?,
        Regex::new(r"size_of::<(\w+)>\(\)")?,
        Regex::new(r"(\w+)\(")?,
    );
    let mut text = format!("#include \"{ROOT}/calls/driver.h\"\n");
    let mut cases = Vec::new();
    for (index, row) in rows()?.iter().enumerate() {
        let row = syntax
            .captures(row)
            .with_context(|| format!("cannot read the row {row}"))?;
        let part = |name| row.name(name).map_or("", |part| part.as_str());

        let (mut samples, mut names) = (String::new(), String::new());
        let arguments = part("arguments").split(',').map(str::trim).enumerate();
        for (place, name) in arguments.filter(|(_, name)| !["", "_"].contains(name)) {
            let sample = name.trim_start_matches("other_");
            write!(samples, "a[{place}] = (long)sample_{sample}(); ")?;
            write!(names, "long {name} = a[{place}]; ")?;
        }
        if let Some(name) = row.name("result") {
            write!(names, "long {} = returned; ", name.as_str())?;
        }
        let effects = size.replace_all(part("effects"), "sizeof (struct $1)");
        let effects = effect.replace_all(&effects, "does_$1(");
        let is_dry = match part("mark") {
            "apart" => continue,
            mark => mark == "dry",
        };
        writeln!(text, "static void prepare_{index}(long *a) {{ {samples}}}")?;
        writeln!(
            text,
            "static void describe_{index}(long *a) {{ {names}{effects}; }}"
        )?;

        let returns = row.name("returns").map_or("Int", |it| it.as_str());
        for &route in routes.iter().filter(|&&route| !is_dry || route == "HOOKS") {
            let names = part(if route == "LIBC" { "libc" } else { "kernel" });
            for name in names
                .split_whitespace()
                .filter_map(|name| name.split('@').next())
            {
                // Races are told apart by their lines, so each call has its own.
                let make = format!("{route}_{name}");
                let route = if is_dry { "DRY_HOOKS" } else { route };
                writeln!(
                    text,
                    "static long {make}(long *a) {{ return BY_{route}({name}); }}"
                )?;
                let [is_dry, may_fail] = [is_dry, part("mark") == "may_fail"].map(u8::from);
                cases.push(format!(
                    "{{\"{make}\", prepare_{index}, describe_{index}, {make}, {returns}, {is_dry}, {may_fail}}},\n"
                ));
            }
        }
    }
    write!(
        text,
        "struct call calls[] = {{\n{}{{0}}}};\n",
        cases.concat()
    )?;
    Ok((text, cases.len()))
}

fn check(label: &str, compiler: [&str; 2], routes: &[&str]) -> Result<()> {
    let (text, count) = generate(routes)?;
    let program = Path::new(SCRATCH).join(format!("calls-{label}"));
    let source = program.with_extension("c");
    fs::write(&source, text)?;
    let program = c::build(compiler, false, &source, program)?;
    for (fixed, status) in [(None, EXIT_FINDING), (Some(("FIXED", "1")), 0)] {
        let folder = tempfile::tempdir()?;
        let output = Command::new("timeout")
            .args(["--kill-after=5", "300"])
            .args([&program, folder.path()])
            .env_remove(VARIABLE)
            .env_remove("TSAN_OPTIONS")
            .envs(fixed)
            .output()?;
        let said = String::from_utf8_lossy(&output.stdout);
        let agrees = said.ends_with(&format!("{count} calls agree with their rows\n"));
        ensure!(
            agrees && output.status.code() == Some(status),
            "{}\n{said}",
            output.status
        );
    }
    Ok(())
}
