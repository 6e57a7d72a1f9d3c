//! OpenMP's libraries are modelled through a module's imports, so a link gets the shared ones.

use std::ffi::OsString;
use std::path::Path;

const SHARED_LIBGOMP: [&str; 3] = [
    "-Wl,--push-state,-Bdynamic",
    "-l:libgomp.so",
    "-Wl,--pop-state",
];

/// The words of a command, with the shared libraries where they ask for the compiler's static ones.
pub fn with_shared_library(words: &[OsString]) -> Vec<OsString> {
    let prefers_static = |word: &OsString| word.to_string_lossy().contains("-Bstatic");
    let is_archive = |index: usize, word: &OsString| {
        let is_output = index > 0 && words[index - 1] == "-o";
        word == "-l:libgomp.a"
            || word == "-lgomp" && words[..index].iter().any(prefers_static)
            || Path::new(word).ends_with("libgomp.a") && !is_output
    };
    let mut kept = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if is_archive(index, word) {
            kept.extend(SHARED_LIBGOMP.map(OsString::from));
        } else if word != "-static-openmp" {
            kept.push(word.clone());
        }
    }
    kept
}
