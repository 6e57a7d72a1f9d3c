//! A small C program in two files, and a shell to build it in.

use crate::project::{Outcome, Project, Run};
use racewatch_testing::{need, works};
use std::env;
use std::path::Path;

const MAIN: &str = include_str!("files/main.c");
const STORE: &str = include_str!("files/store.c");

/// A project with `main.c` and `store.c`.
pub fn project(name: &str) -> Project {
    let project = Project::new(&format!("c_{name}"));
    project.file("main.c", MAIN).file("store.c", STORE);
    project
}

/// Calls `test` with a project for each compiler, whose shell has that compiler chosen.
pub fn with_each_compiler(name: &str, test: impl Fn(&Project, &str)) {
    let clang = ["clang-22", "clang"].into_iter().find(|name| works(name));
    let clang = clang.unwrap_or("clang");
    for compiler in ["gcc", clang] {
        need(compiler);
        let project = project(&format!("{name}_{}", &compiler[..1]));
        let cxx = compiler.replace("gcc", "g++").replace("clang", "clang++");
        let variables = format!("export RACEWATCH_CC={compiler} RACEWATCH_CXX={cxx}");
        project.file("variables", &variables);
        test(&project, compiler);
    }
}

impl Project {
    /// Runs `script` with racewatch on PATH, up to its first failure.
    pub fn sh(&self, script: &str) -> Outcome {
        let ours = Path::new(env!("CARGO_BIN_EXE_racewatch")).parent().unwrap();
        let path = env::var_os("PATH").unwrap();
        let path = [ours.to_owned()].into_iter().chain(env::split_paths(&path));
        let mut shell = self.command("sh");
        shell.env("PATH", env::join_paths(path).unwrap());
        for name in [
            "CC",
            "CXX",
            "CFLAGS",
            "CXXFLAGS",
            "MAKEFLAGS",
            "TSAN_OPTIONS",
        ] {
            shell.env_remove(name);
        }
        let script = format!("if [ -f variables ]; then . ./variables; fi\n{script}");
        shell.args(["-ec", &script]).outcome()
    }

    /// Runs `script`, which must succeed without a warning.
    #[track_caller]
    pub fn build(&self, script: &str) -> &Self {
        self.sh(script).exits(0).omits("warning");
        self
    }

    /// Checks both twins of the program that `command` runs.
    #[track_caller]
    pub fn check(&self, command: &str) -> Outcome {
        self.sh(command).clean().prints("value 2");
        let racy = self.sh(&format!("{command} racy"));
        racy.exits(66).says("data race").says(&the_update());
        racy
    }

    /// The same, where the other access is that of `store.c`.
    #[track_caller]
    pub fn check_c(&self, command: &str) -> Outcome {
        let racy = self.check(command);
        racy.says(&the_store());
        racy
    }
}

pub fn the_store() -> String {
    format!("store.c:{}", line_of(STORE, "the store"))
}

pub fn the_update() -> String {
    format!("main.c:{}", line_of(MAIN, "the update"))
}

pub fn line_of(text: &str, mark: &str) -> usize {
    text.lines().position(|line| line.contains(mark)).unwrap() + 1
}
