//! Keeps optimisers from adding accesses that the source does not make.
//!
//! A compiler may load any memory that it knows to be there, and drop the value. A check of that
//! load would be a false report. LLVM's `sanitize_thread` stops only some of its passes, and gcc's
//! `-fsanitize=thread` none. `cli/tests/c/speculation` generates programs that show it.
//!
//! Each list holds for all versions that get it, so the driver need not ask a compiler for its own.

use std::ffi::OsString;

/// For gcc, whose vectorisers and later loop passes run after its checks are in.
pub const GCC_FLAGS: [&str; 9] = [
    // Loads before a loop what only some rounds load or store.
    "-fno-tree-loop-im",
    // Moves the load of an argument into the callers.
    "-fno-ipa-sra",
    // Loads both fields of `c ? p->a : p->b`.
    "-fno-hoist-adjacent-loads",
    // Loads where a pointer is chosen, though it may never be followed.
    "-fno-tree-phiprop",
    // With `-Ofast`, writes back the old value in place of a branch around a store.
    "-fno-tree-cselim",
    // These add no access. They make one of two branches', which has the line of either.
    "-fno-tree-sink",
    "-fno-code-hoisting",
    "-fno-tree-tail-merge",
    "-fno-crossjumping",
];

/// For every LLVM from 14 on.
const LLVM: [&str; 5] = [
    // Loads before a loop what only some rounds store.
    "-disable-licm-promotion",
    // Loads for the next round after a call, which may have been an unlock in the last round.
    "-enable-load-in-loop-pre=false",
    // Loads the fields between those that a loop uses.
    "-enable-interleaved-mem-accesses=false",
    // Vectorises loops with branches: it loads past an early exit, and its masked loads lose
    // their masks where the memory is known to be there.
    "-enable-if-conversion=false",
    // Loads the gaps between the cells that straight code uses.
    "-vectorize-slp=false",
];

/// These add no access. They keep those of two branches from becoming one, which has no line.
const UNMERGED: [&str; 2] = ["-hoist-common-insts=false", "-sink-common-insts=false"];

/// Gives what is merged all the same the line of one of its sources. LLVM has it from 21 on.
pub const MERGED_LINES: &str = "-pick-merged-source-locations";

pub(crate) fn for_merged_lines(version: u32) -> Option<&'static str> {
    (version >= 21).then_some(MERGED_LINES)
}

/// Clang's pass would leave a read to the write that follows, which may be suppressed.
pub const READ_BEFORE_WRITE: &str = "-tsan-instrument-read-before-write";

/// Where clang's own pass makes the checks.
const BEFORE_CLANGS_PASS: [&str; 3] = [
    // It has none for masked or wide vectors.
    "-vectorize-loops=false",
    READ_BEFORE_WRITE,
    // Makes one call of the checks of two branches, which has no line.
    "-enable-tail-merge=false",
];

/// Where ours does, on LLVM 19 or later. These come after [`BEFORE_CLANGS_PASS`], and win.
const BEFORE_OUR_PASS: [&str; 2] = [
    "-vectorize-loops=true",
    // Masks a loop's last round, and that mask too can be lost.
    "-force-tail-folding-style=none",
];

/// Turns off argument promotion, which loads in the callers what a function may never load. LLVM
/// has this option from 22 on. Without it, the cure is the pipeline of `O2`, which lacks the pass.
pub const NO_PROMOTION: &str = "-opt-disable=argpromotion";

/// The newest LLVM that is known to have all of these options.
pub(crate) const NEWEST_TRIED: u32 = 23;

/// Those of [`for_our_pass`] whose names are not in the bytes of a libLLVM. Its C API cannot be
/// asked, and skips an unknown option in silence, where clang stops with an error.
pub(crate) fn missing_from(library: &[u8]) -> Vec<&'static str> {
    let is_missing = |option: &&str| {
        let name = format!("{}\0", &name(option)[1..]);
        memchr::memmem::find(library, name.as_bytes()).is_none()
    };
    for_our_pass().filter(is_missing).collect()
}

fn name(option: &str) -> &str {
    option.split_once('=').map_or(option, |(name, _)| name)
}

/// The options of an LLVM whose code gets our pass.
pub(crate) fn for_our_pass() -> impl Iterator<Item = &'static str> {
    LLVM.into_iter().chain(UNMERGED).chain(BEFORE_OUR_PASS)
}

/// The options of an LLVM whose code may get clang's pass.
pub fn for_any_pass() -> impl Iterator<Item = &'static str> {
    LLVM.into_iter().chain(UNMERGED).chain(BEFORE_CLANGS_PASS)
}

/// The flags for a clang that gets the user's `words` too.
pub fn clang_flags(words: &[OsString]) -> Vec<&'static str> {
    let mut words = words.iter().filter_map(|word| word.to_str());
    // LLVM 14 refuses an option that it gets twice.
    let is_new = |option: &&str| !words.clone().any(|word| word.contains(name(option)));
    let options = for_any_pass().filter(is_new);
    let mut flags: Vec<_> = options.flat_map(|option| ["-mllvm", option]).collect();
    let level = words.rfind(|word| word.starts_with("-O"));
    let promotes = |level: &str| level == "fast" || level.parse().is_ok_and(|level: u32| level > 2);
    if level.is_some_and(|level| promotes(&level[2..])) {
        // The front end gets this after the user's level, and keeps what else `-Ofast` stands for.
        flags.extend(["-Xclang", "-O2"]);
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(line: &str) -> String {
        let words: Vec<_> = line.split(' ').map(OsString::from).collect();
        clang_flags(&words).join(" ")
    }

    #[test]
    fn only_a_last_level_above_two_is_lowered() {
        for line in ["-O3", "-O0 -Ofast a.c", "-O4"] {
            assert!(flags(line).ends_with("-Xclang -O2"), "{line}");
        }
        for line in ["a.c", "-O3 -O0", "-Os", "-O", "-O2"] {
            assert!(!flags(line).contains("-O2"), "{line}");
        }
    }

    #[test]
    fn a_renamed_option_is_missing() {
        let names: Vec<_> = for_our_pass().map(name).collect();
        let library = names.join("\0").replace("slp", "slp-too") + "\0";
        assert_eq!(missing_from(library.as_bytes()), ["-vectorize-slp=false"]);
    }

    #[test]
    fn an_option_that_the_user_gives_is_not_repeated() {
        let flags = flags("-mllvm --vectorize-slp=0 -Wp,-mllvm,-disable-licm-promotion");
        assert!(!flags.contains("slp") && !flags.contains("licm"));
        assert!(flags.contains("-mllvm -vectorize-loops=false"));
    }
}
