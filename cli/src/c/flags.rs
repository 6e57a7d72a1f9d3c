//! The flags that make gcc or clang instrument code, and link it with our runtime.

use super::arguments::{Job, Step};
use super::compiler::Family;
use crate::tools::Tools;
use racewatch_instrument::speculation;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// gcc expands these in place after it has instrumented the code, which leaves them unchecked.
/// `include/gcc/stdc-predef.h` covers their `__builtin_` names.
const EXPANDED: &str = "bcmp bcopy bzero memcmp memcpy memmove mempcpy memset snprintf sprintf \
    stpcpy stpncpy strcat strcmp strcpy strncat strncmp strncpy vsnprintf vsprintf";
/// These keep the comparisons of strings calls, under any name.
const NO_INLINE_STRINGS: [&str; 2] = [
    "-fno-optimize-strlen",
    "--param=builtin-string-cmp-inline-length=0",
];

/// What goes before the user's own flags.
pub fn for_job(job: &Job, family: Family, tools: &Tools, runtime: PathBuf) -> Vec<OsString> {
    let (step, mut flags) = (job.step, instrument(family, tools));
    if family == Family::Gcc && job.is_freestanding {
        // Then gcc does not read it unasked.
        flags.extend(["-include", "stdc-predef.h"].map(Into::into));
    }
    if family == Family::Clang {
        flags.extend(
            speculation::clang_flags(job.words)
                .into_iter()
                .map(Into::into),
        );
    }
    if step != Step::Preprocess {
        // Line tables. Any `-g` of the user's comes later, and wins.
        flags.push("-g1".into());
    }
    if matches!(step, Step::Library | Step::Executable) {
        flags.extend(without_stock_runtime(family, tools));
    }
    if step == Step::Executable {
        flags.push(runtime.into());
        flags.extend(["-Xlinker".into(), export(tools)]);
        flags.extend(SYSTEM_LIBRARIES.map(Into::into));
    }
    if family == Family::Clang {
        // An assembly file uses few of them, and `-Werror` would make an error of that.
        flags.insert(0, "--start-no-unused-arguments".into());
        flags.push("--end-no-unused-arguments".into());
    }
    flags
}

/// Goes after the user's flags. Between the runtime's thread-locals and a zeroed one that is aligned
/// above a page, GNU ld leaves a hole, which the loader then fails to make read-only.
pub const NO_RELRO: &str = "-Wl,-z,norelro";

/// What the runtime needs of a glibc older than 2.34.
pub const SYSTEM_LIBRARIES: [&str; 2] = ["-lpthread", "-ldl"];

pub fn instrument(family: Family, tools: &Tools) -> Vec<OsString> {
    let mut flags = vec!["-fsanitize=thread".into(), "-D__RACEWATCH__=1".into()];
    flags.push(joined("-isystem", tools.headers()));
    if family == Family::Gcc {
        // It warns that fences are not modelled, and here they are.
        flags.push("-Wno-tsan".into());
        // It would drop the stores to a static variable that nothing reads, and their races.
        flags.push("-fno-ipa-reference-addressable".into());
        flags.extend(speculation::GCC_FLAGS.map(Into::into));
        let names = EXPANDED.split_whitespace();
        flags.extend(names.map(|name| joined("-fno-builtin-", name)));
        flags.extend(NO_INLINE_STRINGS.map(Into::into));
        flags.push(joined("-isystem", tools.headers().join("gcc")));
        flags.push(joined("-B", tools.assembler().join("")));
    }
    flags
}

/// Keeps ThreadSanitizer's runtime out of a link that has `-fsanitize=thread` or `-ltsan`.
pub fn without_stock_runtime(family: Family, tools: &Tools) -> Vec<OsString> {
    // gcc has no flag for it, and needs `-fsanitize=thread` at the link for `-flto`. So it is
    // given empty files under the names that it looks for.
    let stubs = tools.stubs();
    let own = match family {
        Family::Gcc => joined("-B", stubs.join("")),
        Family::Clang => "-fno-sanitize-link-runtime".into(),
    };
    vec![own, joined("-L", stubs)]
}

/// The linker's option that exports the runtime to libraries which the program loads.
pub fn export(tools: &Tools) -> OsString {
    joined("--dynamic-list=", tools.exports())
}

pub fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut word = OsString::from(option);
    word.push(value);
    word
}
