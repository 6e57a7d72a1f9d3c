//! Reads a command line of gcc or clang: what it makes, and what in it racewatch cannot do.

use anyhow::{Result, bail};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

/// The options whose value is the next word.
const TAKE_A_VALUE: &str = "-A -B -D -F -G -I -L -MF -MJ -MQ -MT -T -Tbss -Tdata -Ttext -U \
    -Xanalyzer -Xassembler -Xclang -Xlinker -Xpreprocessor -arch -aux-info -cxx-isystem \
    -dependency-file -dumpbase -dumpbase-ext -dumpdir -e -gcc-toolchain -idirafter -imacros \
    -imultiarch -imultilib -include -include-pch -iprefix -iquote -isysroot -isystem \
    -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore -l -mllvm -o -resource-dir -rpath \
    -serialize-diagnostics -specs -target -u -wrapper -x -z --config --include --language \
    --output --param --serialize-diagnostics --specs --sysroot";
/// A file with such an extension is precompiled, not linked.
const HEADERS: [&str; 9] = ["h", "hh", "H", "hp", "hxx", "hpp", "HPP", "h++", "tcc"];
/// Sanitizers that want `malloc`, or the runtime's symbols, for themselves.
const RIVALS: &str = "address dataflow hwaddress kernel-address kernel-hwaddress \
    kernel-memory leak memory memtag numerical realtime safe-stack scudo type";
/// Reports need symbols and line tables.
const STRIPS: [&str; 4] = ["-s", "-S", "--strip-all", "--strip-debug"];

/// The last thing that a command does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// There is no input, as with `--version`.
    Query,
    Preprocess,
    Compile,
    /// A shared library or a relocatable object, which gets no runtime.
    Library,
    Executable,
}

pub struct Job<'a> {
    pub step: Step,
    /// Whether the preprocessor gives only the dependencies.
    pub only_lists: bool,
    /// Whether the C library's headers are not taken for granted.
    pub is_freestanding: bool,
    pub words: &'a [OsString],
    /// The flag that asks for a static link.
    static_link: Option<&'static str>,
    /// The flag that asks for other code than x86-64's.
    other_width: Option<&'static str>,
    /// The sanitizers besides `thread`.
    sanitizers: BTreeSet<String>,
    /// Those whose checks trap, and so need no runtime.
    trapping: BTreeSet<String>,
}

impl<'a> Job<'a> {
    /// `words` holds no response files.
    pub fn read(words: &'a [OsString]) -> Self {
        let mut job = Self {
            step: Step::Query,
            only_lists: false,
            is_freestanding: false,
            words,
            static_link: None,
            other_width: None,
            sanitizers: BTreeSet::new(),
            trapping: BTreeSet::new(),
        };
        let (mut preprocess, mut compile, mut library, mut query) = (false, false, false, false);
        let (mut headers, mut inputs, mut language) = (false, false, "none".to_owned());
        let mut words = words.iter().map(|word| word.to_string_lossy());
        while let Some(word) = words.next() {
            match &*word {
                "-E" | "--preprocess" => preprocess = true,
                "-M" | "-MM" => (preprocess, job.only_lists) = (true, true),
                "-ffreestanding" | "-fno-hosted" | "-nostdinc" => job.is_freestanding = true,
                "-c" | "-S" | "-fsyntax-only" | "--compile" | "--assemble" | "--precompile"
                | "--analyze" => compile = true,
                "-shared" | "--shared" | "-r" => library = true,
                "-static" | "--static" => job.static_link = Some("-static"),
                "-static-pie" | "--static-pie" => job.static_link = Some("-static-pie"),
                "-m32" => job.other_width = Some("-m32"),
                "-mx32" => job.other_width = Some("-mx32"),
                "-m64" => job.other_width = None,
                "-x" | "--language" => language = words.next().unwrap_or_default().into_owned(),
                "-dumpversion" | "-dumpfullversion" | "-dumpmachine" | "-dumpspecs" => query = true,
                _ if word.starts_with("-print-") || word.starts_with("--print-") => query = true,
                _ if takes_a_value(&word) => {
                    let value = words.next().unwrap_or_default();
                    inputs |= word == "-l" || word == "-Xlinker";
                    library |= word == "-Xlinker" && makes_library(&value);
                }
                _ if word.starts_with("-x") => language = word[2..].to_owned(),
                _ if word.starts_with("-l") => inputs = true,
                _ if word.starts_with("-Wl,") => {
                    inputs = true;
                    library |= word.split(',').any(makes_library);
                }
                _ if word.starts_with('-') && word != "-" => job.note_sanitizers(&word),
                _ if is_header(&word, &language) => headers = true,
                _ => inputs = true,
            }
        }
        job.step = match () {
            () if query || !(inputs || headers) => Step::Query,
            () if preprocess => Step::Preprocess,
            () if compile || !inputs => Step::Compile,
            () if library => Step::Library,
            () => Step::Executable,
        };
        job
    }

    fn note_sanitizers(&mut self, option: &str) {
        let (name, list) = option.split_once('=').unwrap_or((option, "all"));
        let (set, is_on) = match name {
            "-fsanitize" => (&mut self.sanitizers, true),
            "-fno-sanitize" => (&mut self.sanitizers, false),
            "-fsanitize-trap" | "-fsanitize-undefined-trap-on-error" => (&mut self.trapping, true),
            "-fno-sanitize-trap" => (&mut self.trapping, false),
            _ => return,
        };
        for name in list.split(',').filter(|&name| name != "thread") {
            match is_on {
                true => set.extend((!name.is_empty()).then(|| name.to_owned())),
                false => set.retain(|on| name != "all" && name != on),
            }
        }
    }

    /// Whether the code calls the runtime of UndefinedBehaviorSanitizer.
    pub fn checks_undefined(&self) -> bool {
        let traps = |name| self.trapping.contains(name) || self.trapping.contains("all");
        let is_other = |name: &str| name.starts_with("cfi") || name.starts_with("fuzzer");
        (self.sanitizers.iter()).any(|name| !is_other(name) && !traps(name))
    }

    pub fn fuzzes(&self) -> bool {
        self.sanitizers.contains("fuzzer")
    }

    /// Refuses what cannot be checked.
    pub fn check(&self) -> Result<()> {
        let is_rival = |name: &&String| RIVALS.split(' ').any(|rival| rival == *name);
        if let Some(name) = self.sanitizers.iter().find(is_rival) {
            bail!(
                "`-fsanitize={name}` cannot be used with racewatch: its runtime and racewatch's \
                 cannot share a process. Check with each in a build of its own."
            );
        }
        if let Some(flag) = self.other_width {
            bail!("`{flag}` cannot be used with racewatch, which works on x86-64 only");
        }
        if let (Some(flag), Step::Executable) = (self.static_link, self.step) {
            bail!(
                "cannot check a statically linked program: racewatch intercepts the C library \
                 through the dynamic loader. Link without `{flag}`."
            );
        }
        Ok(())
    }

    /// The words, without those that strip a link or forbid a library's undefined symbols. The
    /// runtime's are undefined until the library meets an executable.
    pub fn kept(&self) -> Vec<OsString> {
        if !matches!(self.step, Step::Library | Step::Executable) {
            return self.words.to_vec();
        }
        let mut kept = Vec::new();
        let mut rest = self.words;
        while let [word, after @ ..] = rest {
            rest = after;
            let text = word.to_str().unwrap_or_default();
            let next = |index: usize| after.get(index).and_then(|word| word.to_str());
            let skipped = match (text, next(0), next(1), next(2)) {
                ("-s", ..) => Some(0),
                ("-Xlinker", Some(option), ..) if self.drops(option) => Some(1),
                ("-z", Some("defs"), ..) | ("-Wl,-z", Some("-Wl,defs"), ..) => {
                    self.drops("-zdefs").then_some(1)
                }
                ("-Xlinker", Some("-z"), Some("-Xlinker"), Some("defs")) => {
                    self.drops("-zdefs").then_some(3)
                }
                _ => None,
            };
            if let Some(count) = skipped {
                rest = &after[count..];
            } else if let Some(options) = text.strip_prefix("-Wl,") {
                kept.extend(self.kept_linker_options(options));
            } else {
                kept.push(word.clone());
                if let ([value, after @ ..], true) = (after, takes_a_value(text)) {
                    kept.push(value.clone());
                    rest = after;
                }
            }
        }
        kept
    }

    fn kept_linker_options(&self, options: &str) -> Option<OsString> {
        let mut kept = Vec::new();
        for option in options.split(',') {
            if option == "defs" && kept.last() == Some(&"-z") && self.drops("-zdefs") {
                kept.pop();
            } else if !self.drops(option) {
                kept.push(option);
            }
        }
        (!kept.is_empty()).then(|| format!("-Wl,{}", kept.join(",")).into())
    }

    fn drops(&self, linker_option: &str) -> bool {
        let forbids_undefined = matches!(
            linker_option.trim_start_matches('-'),
            "no-undefined" | "zdefs" | "no-allow-shlib-undefined" | "unresolved-symbols=report-all"
        );
        STRIPS.contains(&linker_option) || (forbids_undefined && self.step == Step::Library)
    }
}

fn takes_a_value(word: &str) -> bool {
    TAKE_A_VALUE.split(' ').any(|option| option == word)
}

fn makes_library(linker_option: &str) -> bool {
    matches!(
        linker_option,
        "-shared" | "--shared" | "-Bshareable" | "-r" | "--relocatable"
    )
}

fn is_header(file: &str, language: &str) -> bool {
    let extension = Path::new(file).extension().unwrap_or_default();
    match language {
        "none" => HEADERS.iter().any(|header| extension == *header),
        _ => language.ends_with("-header"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn the_step_follows_from_flags_and_inputs() {
        for (line, step) in [
            ("--version", Step::Query),
            ("-v -o a -I b", Step::Query),
            ("-print-file-name=a a.c", Step::Query),
            ("-c -MM a.c", Step::Preprocess),
            ("-MD -MF a.d -c a.c", Step::Compile),
            ("a.h -o a.h.gch", Step::Compile),
            ("-x c++-header a.in", Step::Compile),
            ("-xc a.h", Step::Executable),
            ("-x c -", Step::Executable),
            ("-v -lmain", Step::Executable),
            ("a.o -Xlinker -E -o -c", Step::Executable),
            ("-r a.o", Step::Library),
            ("a.o -Wl,-soname,a,-shared", Step::Library),
        ] {
            assert_eq!(Job::read(&words(line)).step, step, "{line}");
        }
    }

    #[test]
    fn only_libraries_may_leave_symbols_undefined() {
        let strict = "a.o -Wl,-z,now,-z,defs -z defs -Wl,-z -Wl,defs -Xlinker -z -Xlinker defs \
                      -Xlinker --no-undefined -Wl,--no-undefined -o -s";
        assert_eq!(Job::read(&words(strict)).kept(), words(strict));
        let library = words(&format!("{strict} -shared -s -Wl,--strip-all"));
        assert_eq!(
            Job::read(&library).kept(),
            words("a.o -Wl,-z,now -o -s -shared")
        );
    }

    #[test]
    fn sanitizers_count_until_they_are_turned_off() {
        let allowed = |line| Job::read(&words(line)).check().is_ok();
        assert!(!allowed("a.c -fsanitize=thread,address"));
        assert!(allowed("a.c -fsanitize=address -fno-sanitize=all"));
        assert!(allowed("-c a.c -static"));
        for (line, needs_runtime) in [
            ("-fsanitize=thread,undefined", true),
            ("-fsanitize=thread,cfi,fuzzer", false),
            ("-fsanitize=null -fsanitize-trap", false),
            ("-fsanitize=null,shift -fsanitize-trap=null", true),
            ("-fsanitize=null -fsanitize-trap -fno-sanitize-trap", true),
        ] {
            let calls = Job::read(&words(line)).checks_undefined();
            assert_eq!(calls, needs_runtime, "{line}");
        }
    }
}
