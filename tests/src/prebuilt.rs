//! The programs in `prebuilt/`, which use libraries as the system has them. One that exits with 77
//! says that the kernel lacks what it needs.
//!
//! | comment | meaning |
//! |---|---|
//! | `// package: NAME` | it needs the flags that pkg-config has for this |
//! | `// links: FLAGS` | and these |
//! | `// also: LABEL FLAGS` | it is built once more, with these in place of the `links` |
//! | `// only: clang` | gcc does not build it |

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use libtest_mimic::Trial;
use racewatch_testing::{does_not_apply, lacks};

use crate::{SCRATCH, c, programs, trial};

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

fn flags_of(package: &str) -> Option<Vec<String>> {
    let mut command = Command::new("pkg-config");
    let output = command
        .args(["--cflags", "--libs", package])
        .output()
        .ok()?;
    (output.status.success()).then(|| words(&String::from_utf8_lossy(&output.stdout)))
}

fn can_link(compiler: &str, is_cxx: bool, flags: &[String]) -> bool {
    let mut command = Command::new(compiler);
    let language = if is_cxx { "-xc++" } else { "-xc" };
    command.args([
        "-shared",
        "-o",
        "/dev/null",
        language,
        "/dev/null",
        "-xnone",
    ]);
    let status = command.args(flags).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success())
}

fn lacks_library(what: &str) -> ! {
    if c::are_the_systems() {
        lacks(&format!("`{what}`"));
    }
    does_not_apply(&format!("this compiler does not find `{what}`"))
}

pub fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    let [gcc, clang, _] = c::compilers();
    for (name, source) in programs("prebuilt")? {
        let text = fs::read_to_string(&source)?;
        let comments = |key| text.lines().filter_map(move |line| line.strip_prefix(key));
        let is_cxx = source.extension().is_some_and(|it| it == "cpp");
        let others = comments("// also: ").filter_map(|line| line.split_once(' '));
        let mut variants = vec![(
            name.clone(),
            comments("// links: ").next().unwrap_or_default(),
        )];
        variants.extend(others.map(|(label, flags)| (format!("{name}_{label}"), flags)));
        for (name, links) in variants {
            let needs_clang = text.contains("// only: clang") || links.contains("-stdlib");
            for (label, compilers, pass) in [&gcc, &clang].into_iter().skip(needs_clang.into()) {
                let program = Path::new(SCRATCH).join("prebuilt").join(label).join(&name);
                let (compiler, pass) = (compilers[usize::from(is_cxx)].clone(), *pass);
                let package = comments("// package: ").next().map(String::from);
                let (source, links) = (source.clone(), words(links));
                let make = move |source: &Path| {
                    c::need(&compiler);
                    let flags = package.as_deref().map_or(Some(Vec::new()), flags_of);
                    let flags = flags.map(|flags| [&flags[..], &links].concat());
                    let Some(flags) = flags.filter(|flags| can_link(&compiler, is_cxx, flags))
                    else {
                        lacks_library(&[Vec::from_iter(package), links].concat().join(" "));
                    };
                    c::build_with([&compiler, pass], is_cxx, source, program, &flags)
                };
                trials.push(trial(format!("{label}::prebuilt::{name}"), source, make));
            }
        }
    }
    Ok(trials)
}
