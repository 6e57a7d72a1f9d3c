//! Finds the real compiler, and tells gcc from clang.

use crate::toolchain::locate;
use crate::tools;
use anyhow::{Context, Error, Result, anyhow, bail};
use racewatch_instrument::response;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt, io};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

impl Language {
    pub const BOTH: [Self; 2] = [Self::C, Self::Cxx];

    /// Our subcommand, and the default compiler.
    pub fn command(self) -> &'static str {
        match self {
            Self::C => "cc",
            Self::Cxx => "c++",
        }
    }

    /// Called by this name, we are `racewatch cc` or `racewatch c++`.
    pub fn single_word(self) -> &'static str {
        match self {
            Self::C => tools::CC,
            Self::Cxx => tools::CXX,
        }
    }

    /// Called by this name, we are the compiler of a build script.
    pub fn word_for_cargo(self) -> &'static str {
        match self {
            Self::C => tools::CARGO_CC,
            Self::Cxx => tools::CARGO_CXX,
        }
    }

    /// The language that we compile when we are called by `name`, which may end in a digest.
    pub fn of_name(name: &str) -> Option<Self> {
        Self::BOTH.into_iter().find(|language| {
            let rest = name.strip_prefix(language.single_word());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        })
    }

    /// The variable that names the real compiler.
    pub fn variable(self) -> &'static str {
        match self {
            Self::C => "RACEWATCH_CC",
            Self::Cxx => "RACEWATCH_CXX",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Gcc,
    Clang,
}

/// The user's compiler, with what comes before and after its name, as in `ccache gcc -m64`.
pub struct Compiler {
    language: Language,
    /// Never empty.
    words: Vec<OsString>,
}

impl Compiler {
    pub fn chosen(language: Language) -> Self {
        let value = env::var_os(language.variable()).unwrap_or_default();
        Self::new(language, &value)
    }

    /// A `value` that is empty or names racewatch, as a copy of `$CC` may, means the default.
    pub fn new(language: Language, value: &OsStr) -> Self {
        let words = match Self::is_named_by(value) {
            true => split(value),
            false => vec![language.command().into()],
        };
        Self { language, words }
    }

    /// Whether `value` names a compiler other than racewatch.
    pub fn is_named_by(value: &OsStr) -> bool {
        let words = split(value);
        !words.is_empty() && !words.iter().any(|word| is_ours(word))
    }

    pub fn language(&self) -> Language {
        self.language
    }

    pub fn words(&self) -> &[OsString] {
        &self.words
    }

    /// The words as a value for the variable.
    pub fn quoted(&self) -> Result<OsString> {
        let words = self.words.iter().map(|word| word.as_bytes());
        Ok(OsString::from_vec(shlex::bytes::try_join(words)?))
    }

    /// The files of the compiler and of its wrappers, past any links.
    pub fn programs(&self) -> impl Iterator<Item = PathBuf> {
        let words = self.words.iter();
        let words = words.take_while(|word| !word.as_bytes().starts_with(b"-"));
        words.filter_map(|word| locate(word)?.canonicalize().ok())
    }

    /// The cache and the compiler behind it, as in `ccache clang`, or where `clang` is a link to
    /// ccache, which then runs the next `clang` on PATH.
    pub fn without_cache(&self) -> Option<(PathBuf, Self)> {
        let cache = self.programs().next().filter(|path| is_cache(path))?;
        let skipped = usize::from(is_cache(Path::new(&self.words[0])));
        let mut words = self.words[skipped..].to_vec();
        let is_real = |path: &PathBuf| path.canonicalize().is_ok_and(|path| !is_cache(&path));
        let named = locate(words.first()?).filter(is_real);
        let name = Path::new(&words[0]).file_name()?;
        let path = env::var_os("PATH").unwrap_or_default();
        let mut others = env::split_paths(&path).map(|directory| directory.join(name));
        words[0] = named.or_else(|| others.find(is_real))?.into();
        let language = self.language;
        Some((cache, Self { language, words }))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).env(super::INSIDE, "1");
        command
    }

    pub fn cannot_run(&self, error: io::Error) -> Error {
        let variable = self.language.variable();
        anyhow!("cannot run the compiler `{self}`: {error}; set {variable} to gcc or clang")
    }

    /// Goes by the name where that tells, since asking costs a process for each source file.
    pub fn family(&self) -> Result<Family> {
        let real = self.without_cache().map(|(_, real)| real);
        let mut programs = real.as_ref().unwrap_or(self).programs();
        let named = programs.find_map(|path| family_by_name(&path));
        named.map_or_else(|| self.ask_family(), Ok)
    }

    fn ask_family(&self) -> Result<Family> {
        let mut command = self.command();
        command.args(["-E", "-dM", "-x", "c", "/dev/null"]);
        command.stdin(Stdio::null()).stderr(Stdio::inherit());
        let output = command.output().map_err(|error| self.cannot_run(error))?;
        let macros = String::from_utf8(output.stdout).ok();
        let macros = macros.with_context(|| format!("`{self}` printed no text"))?;
        if macros.contains("#define __clang__ ") {
            Ok(Family::Clang)
        } else if macros.contains("#define __GNUC__ ") {
            Ok(Family::Gcc)
        } else {
            let variable = self.language.variable();
            bail!("`{self}` does not answer as gcc or clang does; set {variable} to one of them")
        }
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.words.join(OsStr::new(" ")).to_string_lossy())
    }
}

fn split(value: &OsStr) -> Vec<OsString> {
    match Path::new(value).is_file() {
        true => vec![value.to_owned()],
        false => response::split(value.as_bytes()),
    }
}

fn is_ours(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().and_then(OsStr::to_str);
    let is_option = word.as_bytes().starts_with(b"-");
    let names = ["racewatch", tools::CARGO_CC, tools::CARGO_CXX];
    let is_known = |name| names.contains(&name) || Language::of_name(name).is_some();
    !is_option && name.is_some_and(is_known)
}

pub fn is_cache(program: &Path) -> bool {
    program.ends_with("ccache") || program.ends_with("sccache")
}

fn family_by_name(path: &Path) -> Option<Family> {
    let name = path.file_name()?.to_str()?;
    name.split('-').find_map(|part| match part {
        "clang" | "clang++" => Some(Family::Clang),
        "gcc" | "g++" => Some(Family::Gcc),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_may_have_arguments_and_is_never_racewatch() {
        let words = |value: &str| Compiler::new(Language::Cxx, value.as_ref()).words;
        assert_eq!(
            words("ccache '/a b/g++' -m64"),
            ["ccache", "/a b/g++", "-m64"]
        );
        for value in ["", " ", "racewatch c++", "ccache /bin/racewatch-c++"] {
            assert_eq!(words(value), ["c++"], "{value}");
        }
    }

    #[test]
    fn only_whole_parts_of_a_name_tell_the_family() {
        let family = |name| family_by_name(Path::new(name));
        assert_eq!(family("/bin/x86_64-linux-gnu-g++-12"), Some(Family::Gcc));
        assert_eq!(family("/gcc/clang++-22"), Some(Family::Clang));
        assert_eq!(family("/clang/mpicc"), None);
    }
}
