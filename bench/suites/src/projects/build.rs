//! One project built one way, and its tests. Results are kept until what they rest on changes.

use super::debian::{self, Package};
use super::list::Project;
use crate::findings::Findings;
use crate::results::Results;
use crate::tools::{ROOT, TIME_LIMIT, output};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

/// Line tables are what racewatch adds by itself, so the other builds must pay for them too.
const FLAGS: &str = "-O1 -g1";

#[derive(Clone, Copy, ValueEnum)]
pub enum Compiler {
    Gcc,
    Clang,
}

impl Compiler {
    /// For C and for C++.
    pub fn programs(self) -> [&'static str; 2] {
        match self {
            Self::Gcc => ["gcc", "g++"],
            Self::Clang => ["clang-22", "clang++-22"],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Checker {
    Native,
    Tsan,
    Racewatch,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Run {
    pub results: Results,
    /// Of the test programs, which can crash after their last test.
    pub statuses: Results,
    pub findings: Findings,
}

pub struct Build<'a> {
    project: &'a Project,
    checker: Checker,
    variables: Vec<(&'static str, String)>,
    pub tree: PathBuf,
    logs: PathBuf,
    /// All that the build rests on.
    inputs: String,
}

impl<'a> Build<'a> {
    pub fn new(project: &'a Project, compiler: Compiler, checker: Checker) -> Result<Self> {
        let [c, cxx] = compiler.programs();
        let mut variables = vec![("CFLAGS", FLAGS.into()), ("CXXFLAGS", FLAGS.into())];
        for (name, real, program, ours) in [
            ("CC", "RACEWATCH_CC", c, "cc"),
            ("CXX", "RACEWATCH_CXX", cxx, "c++"),
        ] {
            variables.extend(match checker {
                Checker::Native => vec![(name, program.into())],
                Checker::Tsan => vec![(name, format!("{program} -fsanitize=thread"))],
                Checker::Racewatch => {
                    vec![(name, format!("racewatch {ours}")), (real, program.into())]
                }
            });
        }
        let tool = if checker == Checker::Racewatch {
            "racewatch"
        } else {
            c
        };
        let tool = which::which(tool).with_context(|| format!("cannot find {tool}"))?;
        let changed = fs::metadata(tool)?.modified()?;
        let name = format!("{}/{c}-{checker:?}", project.name).to_lowercase();
        let [tree, logs] =
            ["target/projects", "target/logs"].map(|it| Path::new(ROOT).join(it).join(&name));
        fs::create_dir_all(&logs)?;
        Ok(Self {
            inputs: format!(
                "{} {} {variables:?} {changed:?}",
                project.version, project.build
            ),
            project,
            checker,
            variables,
            tree,
            logs,
        })
    }

    /// Builds the project, and returns the CPU time that configuring and building took.
    pub fn seconds(&self) -> Result<f64> {
        self.kept("build.json", &self.inputs, || {
            let package = Package {
                release: "bookworm",
                name: self.project.package,
                version: self.project.version,
                prepare: self.project.prepare,
            };
            let source = debian::fetch(&package, &Path::new(ROOT).join("target/debian"))?;
            fs::create_dir_all(&self.tree)?;
            fs::remove_dir_all(&self.tree)?;
            output(Command::new("cp").arg("-aT").arg(source).arg(&self.tree))?;
            let (start, log) = (seconds_of_children()?, self.logs.join("build.log"));
            let status = self.shell(&[], self.project.build, &log)?;
            ensure!(status.success(), "the build has failed: {}", log.display());
            Ok(seconds_of_children()? - start)
        })
    }

    pub fn test(&self) -> Result<Run> {
        self.seconds()?;
        let inputs = format!("{} {:?}", self.inputs, self.project.tests);
        self.kept("tests.json", &inputs, || {
            let mut run = Run::default();
            for (number, (format, script)) in self.project.tests.iter().enumerate() {
                let [log, report] =
                    ["log", "json"].map(|it| self.logs.join(format!("test-{number}.{it}")));
                let status = if self.checker == Checker::Racewatch {
                    File::create(&report)?;
                    // A finding must not change how a test ends.
                    let json = format!("--json={}", report.display());
                    let status = self.shell(
                        &["racewatch", "run", "--exitcode=0", &json, "--"],
                        script,
                        &log,
                    )?;
                    let findings = Findings::read(&report);
                    run.findings.merge(
                        findings.with_context(|| format!("no report of `{script}` ({status})"))?,
                    );
                    status
                } else {
                    self.shell(&[], script, &log)?
                };
                match format {
                    Some(format) => {
                        let printed = fs::read(log)?;
                        run.results
                            .add_printed(*format, &String::from_utf8_lossy(&printed));
                        run.statuses.add_program(script, status);
                    }
                    None => run.results.add_program(script, status),
                }
            }
            Ok(run)
        })
    }

    fn shell(&self, wrapper: &[&str], script: &str, log: &Path) -> Result<ExitStatus> {
        let log = File::create(log)?;
        Ok(Command::new("timeout")
            .arg(TIME_LIMIT)
            .args(wrapper)
            .args(["sh", "-ec", script])
            .envs(self.variables.iter().cloned())
            .env("TEST_TMPDIR", &self.tree)
            .current_dir(&self.tree)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .status()?)
    }

    fn kept<T: Serialize + DeserializeOwned>(
        &self,
        file: &str,
        inputs: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let path = self.logs.join(file);
        let old = fs::read(&path).ok();
        match old.and_then(|old| serde_json::from_slice::<(String, T)>(&old).ok()) {
            Some((old_inputs, value)) if old_inputs == inputs => return Ok(value),
            // An interrupted `make` must not leave the old result beside a new tree.
            _ => File::create(&path)?,
        };
        let value = make()?;
        fs::write(path, serde_json::to_vec_pretty(&(inputs, &value))?)?;
        Ok(value)
    }
}

fn seconds_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1e3)
}
