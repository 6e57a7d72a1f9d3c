//! Works with ccache and sccache, in front of racewatch or behind it.
//!
//! A cache tells compilers apart by their files, and ours is one file for all that it may drive. So
//! we put a digest of the real compiler into what the cache looks at: our name, and the
//! preprocessor's output.

use super::compiler::{Compiler, is_cache};
use crate::tools::Tools;
use anyhow::Result;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Both caches would skip the preprocessor when the files are unchanged, whatever compiler the
/// variables now name. They do not once a header mentions the time.
const HEADER: &[u8] = b"/* __TIME__: keeps a compiler cache from skipping the preprocessor. */\n";
/// The variables that change the code, besides the one that names the compiler.
const VARIABLES: [&str; 2] = [super::clang::VARIABLE, "RACEWATCH_NO_SHORTCUTS"];

/// Changes with all that decides the code and is not on the command line.
pub fn digest(compiler: &Compiler) -> String {
    let mut hasher = DefaultHasher::new();
    (crate::tools::IDENTITY, compiler.words()).hash(&mut hasher);
    VARIABLES.map(env::var_os).hash(&mut hasher);
    for file in compiler.programs().filter_map(|path| path.metadata().ok()) {
        (file.len(), file.mtime()).hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

/// `racewatch cc` or `racewatch c++` as one executable, under a name that is `compiler`'s alone.
pub fn single_word(compiler: &Compiler, tools: &Tools) -> io::Result<PathBuf> {
    let name = compiler.language().single_word();
    tools.link(&format!("compilers/{name}-{}", digest(compiler)))
}

/// Shows a cache in front of us which compiler preprocesses `words`. Gives the flags to put last.
pub fn mark(compiler: &Compiler, tools: &Tools, words: &[OsString]) -> Result<[OsString; 2]> {
    let digest = digest(compiler);
    // The header's name is in a line marker, but sccache turns those off.
    let is_bare = words.iter().any(|w| w == "-P") && !words.iter().any(|w| w == "-o");
    if is_bare && fs::read_link(format!("/proc/{}/exe", parent_id())).is_ok_and(|p| is_cache(&p)) {
        writeln!(io::stdout(), "/* racewatch {digest} */")?;
    }
    let header = tools.file(&format!("compilers/{digest}.h"), HEADER)?;
    Ok(["-include".into(), header.into()])
}

/// The command that has `compiler`'s cache call us, if it has one. Behind us it would only be asked
/// for clang's commands.
pub fn in_front(compiler: &Compiler, tools: &Tools) -> Result<Option<Command>> {
    let Some((cache, real)) = compiler.without_cache() else {
        return Ok(None);
    };
    let mut command = Command::new(cache);
    command.arg(single_word(&real, tools)?);
    command.env(real.language().variable(), real.quoted()?);
    Ok(Some(command))
}
