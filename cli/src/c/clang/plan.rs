//! The commands that clang's driver would run, as `clang -###` lists them.

use racewatch_instrument::speculation::READ_BEFORE_WRITE;
use racewatch_instrument::{ClangPass, Compilation, response};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Options of the front end that write a file, which the code generator would overwrite.
const SIDE_FILES: [&str; 2] = ["-serialize-diagnostic-file", "-opt-record-file"];
/// With an option that starts so, the code is optimised later or never, or TSan's pass is tuned.
const NOT_FOR_US: [&str; 5] = [
    "-flto",
    "-emit-llvm",
    "-disable-llvm-passes",
    "-fthinlto-index",
    "-tsan-",
];

/// The options that start so prepare the code for link-time optimisation.
const FOR_LTO: [&str; 6] = [
    "-flto",
    "-ffat-lto-objects",
    "-fsplit-lto-unit",
    "-funified-lto",
    "-fvirtual-function-elimination",
    "-fwhole-program-vtables",
];

pub struct Plan {
    /// What the driver said besides: its version, and its warnings.
    pub remarks: Vec<Vec<u8>>,
    pub tasks: Vec<Task>,
}

/// A program and its arguments.
#[derive(Debug)]
pub struct Task(pub Vec<OsString>);

impl Plan {
    /// A command is a line that starts with a space, and has each word in double quotes.
    pub fn read(mut text: &[u8]) -> Self {
        let (mut remarks, mut tasks) = (Vec::new(), Vec::new());
        while !text.is_empty() {
            let is_task = text.starts_with(b" \"");
            let (mut quoted, mut escaped) = (false, false);
            let end = text.iter().position(|&byte| {
                quoted ^= is_task && byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
                byte == b'\n' && !quoted
            });
            let (line, rest) = text.split_at(end.map_or(text.len(), |end| end + 1));
            match is_task {
                true => tasks.push(Task(response::split(line))),
                false => remarks.push(line.to_vec()),
            }
            text = rest;
        }
        Self { remarks, tasks }
    }
}

impl Task {
    pub fn program(&self) -> &Path {
        Path::new(&self.0[0])
    }

    fn has(&self, option: &str) -> bool {
        self.0.iter().any(|word| word == option)
    }

    fn texts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|word| word.to_str())
    }

    /// Where the value of the last `option` stands.
    fn place_of(&self, option: &str) -> Option<usize> {
        let place = self.0.iter().rposition(|word| word == option)? + 1;
        (place < self.0.len()).then_some(place)
    }

    fn value(&self, option: &str) -> Option<&OsStr> {
        Some(&self.0[self.place_of(option)?])
    }

    pub fn output(&self) -> Option<&OsStr> {
        self.value("-o")
    }

    /// What the task compiles, if it makes instrumented machine code that our pass can serve.
    pub fn compilation(&self) -> Option<Compilation> {
        let sanitizers = self.texts().filter_map(|w| w.strip_prefix("-fsanitize="));
        let triple = self.value("-triple")?.to_str()?;
        let fits = self.0.get(1)? == "-cc1"
            && (self.has("-emit-obj") || self.has("-S"))
            && sanitizers.flat_map(|s| s.split(',')).any(|s| s == "thread")
            && (triple.starts_with("x86_64-") && triple.ends_with("-linux-gnu"))
            && !(self.texts().filter(|word| *word != READ_BEFORE_WRITE))
                .any(|word| NOT_FOR_US.iter().any(|no| word.starts_with(no)))
            && self.place_of("-x")? + 2 == self.0.len()
            && self.output().is_some();
        let level = self.texts().rfind(|word| word.starts_with("-O"));
        fits.then_some(Compilation {
            optimises: level.is_some_and(|level| level != "-O0"),
            cpu: self.value("-target-cpu")?.to_str()?.to_owned(),
            // Also with `-fPIE`, the usual default, since such objects often do link into libraries.
            shared: self.has("-pic-level"),
        })
    }

    /// Makes a compilation under `-flto` give machine code, which such a link takes as well. The
    /// optimiser at the link would move our checks, and the frames of the functions that it inlines.
    pub fn leave_out_lto(&mut self) {
        let starts = |word: &OsString, start: &str| word.as_bytes().starts_with(start.as_bytes());
        // These are of no use without it.
        let needs_lto = |word: &str| {
            word.starts_with("-fthin-link-bitcode")
                || word.starts_with("-fsanitize=") && word.contains("cfi")
        };
        if !self.0.iter().any(|word| starts(word, "-flto")) || self.texts().any(needs_lto) {
            return;
        }
        let kept = (self.0.iter()).filter(|word| !FOR_LTO.iter().any(|lto| starts(word, lto)));
        let words = kept.map(|word| match word.to_str() {
            Some("-emit-llvm-bc") => "-emit-obj".into(),
            Some("-emit-llvm") => "-S".into(),
            _ => word.clone(),
        });
        let plain = Self(words.filter(|word| word != "-emit-llvm-uselists").collect());
        if plain.compilation().is_some() {
            *self = plain;
        }
    }

    /// The first half of a [`compilation`](Self::compilation): from the source to `bitcode`.
    pub fn front_half(&self, bitcode: &Path, pass: &ClangPass) -> Self {
        let mut words = self.0.clone();
        words[self.place_of("-o").expect("a compilation has an output")] = bitcode.into();
        for word in &mut words {
            if word == "-emit-obj" || word == "-S" {
                *word = "-emit-llvm-bc".into();
            }
        }
        for option in pass.options() {
            words.extend(["-mllvm".into(), option.into()]);
        }
        // It would drop the stores to a static variable that nothing reads, and their races. With
        // this option clang 23 crashes on some C++.
        let language = &self.0[self.0.len() - 2];
        if language == "c" || language == "cpp-output" {
            words.push("-fkeep-persistent-storage-variables".into());
        }
        Self(words)
    }

    /// The second half: from `bitcode` to the output, with the user's options and no optimiser.
    pub fn back_half(&self, bitcode: &Path) -> Self {
        let mut words = Vec::new();
        // The last three are `-x`, the language and the source.
        let mut rest = self.0[..self.0.len() - 3].iter();
        while let Some(word) = rest.next() {
            if SIDE_FILES.iter().any(|option| word == option) {
                rest.next();
            } else if word != "-v" && !word.as_bytes().starts_with(b"-ftime-trace=") {
                words.push(word.clone());
            }
        }
        words.extend(["-disable-llvm-passes", "-x", "ir"].map(Into::into));
        words.push(bitcode.into());
        Self(words)
    }

    /// The line that `clang -v` prints, from which build systems learn the linker's directories.
    pub fn line(&self) -> String {
        let word = |(place, word): (usize, &OsString)| {
            let word = word.to_string_lossy();
            match place == 0 || word.contains([' ', '"', '\\', '$']) {
                true => format!(" {word:?}"),
                false => format!(" {word}"),
            }
        };
        self.0.iter().enumerate().map(word).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use racewatch_instrument::speculation;

    fn task(options: &str) -> Task {
        let line = format!(
            "clang -cc1 -triple x86_64-pc-linux-gnu -target-cpu k8 {options} -o a.o -x c a.c"
        );
        Task(line.split(' ').map(Into::into).collect())
    }

    #[test]
    fn words_may_hold_quotes_and_line_ends() {
        let plan = Plan::read(
            b"clang: warning: a \" alone\n \"clang\" \"-DA=\\\"\\$\\\\\" \"two\n \" \"\"\n \"ld\"",
        );
        assert_eq!(plan.remarks, [b"clang: warning: a \" alone\n"]);
        assert_eq!(plan.tasks[0].0, ["clang", "-DA=\"$\\", "two\n ", ""]);
        assert_eq!(plan.tasks[1].0, ["ld"]);
    }

    #[test]
    fn only_instrumented_machine_code_is_ours() {
        let ours = "-emit-obj -fsanitize=null,thread -O0 -Os -pic-level 2";
        let expected = Compilation {
            optimises: true,
            cpu: "k8".into(),
            shared: true,
        };
        assert_eq!(task(ours).compilation(), Some(expected));
        let with_our_flags = format!("{ours} {}", speculation::clang_flags(&[]).join(" "));
        assert!(task(&with_our_flags).compilation().is_some());
        for options in [
            "-emit-obj",
            "-emit-pch -fsanitize=thread",
            "-emit-obj -fsanitize=thread -flto=full",
            "-emit-obj -fsanitize=thread -mllvm -tsan-instrument-atomics=0",
            "-emit-obj -fsanitize=thread -triple x86_64-linux-musl",
        ] {
            assert_eq!(task(options).compilation(), None, "{options}");
        }
    }
}
