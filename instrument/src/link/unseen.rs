//! Marks a program with the names of its static libraries that are not instrumented, for reports.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object as _, ObjectSymbol as _, SymbolKind};
use racewatch_abi::entry::{PREFIX, UNSEEN};

use super::input::is_left_alone;
use crate::file::{self, Code};

/// The driver's arguments that define a symbol for each such library among `arguments`.
pub fn unseen_marks(arguments: &[OsString]) -> Vec<OsString> {
    let archives = archives(arguments).into_iter();
    let names = archives.filter_map(|path| name(&path).filter(|_| is_unseen(&path)));
    let mark = |name| format!("-Wl,--defsym={UNSEEN}{name}=0").into();
    BTreeSet::from_iter(names).into_iter().map(mark).collect()
}

/// Those that are named by path, and those that `-l` finds in a directory of `-L`.
fn archives(arguments: &[OsString]) -> Vec<PathBuf> {
    let words = joined(arguments);
    let directories = words.iter().filter_map(|word| word.strip_prefix("-L"));
    let directories: Vec<_> = directories.map(Path::new).collect();
    let (mut archives, mut is_static) = (Vec::new(), false);
    for word in &words {
        match (word.as_str(), word.strip_prefix("-l")) {
            ("-Wl,-Bstatic", _) => is_static = true,
            ("-Wl,-Bdynamic", _) => is_static = false,
            (_, Some(name)) => {
                let files = match name.strip_prefix(':') {
                    Some(file) => vec![file.to_owned()],
                    None if is_static => vec![format!("lib{name}.a")],
                    None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
                };
                let mut candidates = (directories.iter())
                    .flat_map(|directory| files.iter().map(|file| directory.join(file)));
                archives.extend(candidates.find(|path| path.is_file()));
            }
            (path, None) => archives.push(path.into()),
        }
    }
    archives
}

/// The arguments, with `-L` and `-l` joined to their values.
fn joined(arguments: &[OsString]) -> Vec<String> {
    let mut words = Vec::<String>::new();
    for word in arguments.iter().filter_map(|argument| argument.to_str()) {
        match words.last_mut() {
            Some(option) if option == "-L" || option == "-l" => option.push_str(word),
            _ => words.push(word.to_owned()),
        }
    }
    words
}

/// The name of the crate or library, as far as a symbol can hold it.
fn name(path: &Path) -> Option<String> {
    let file = file::name(path);
    let file = file.strip_prefix("lib").unwrap_or(file);
    let name = match file.strip_suffix(".rlib") {
        Some(_) if is_left_alone(file) => return None,
        Some(stem) => stem.split('-').next()?,
        None => file.strip_suffix(".a")?,
    };
    Some(name.replace(|it: char| !it.is_ascii_alphanumeric(), "_"))
}

/// Whether it has machine code, and none of that calls the runtime.
fn is_unseen(path: &Path) -> bool {
    // The linker has its own words for a file that cannot be read.
    let Ok(bytes) = file::map(path) else {
        return false;
    };
    let members = file::members(&bytes).ok().flatten().unwrap_or_default();
    let native = members
        .iter()
        .filter(|it| matches!(it.code(), Code::Native));
    let mut has_code = false;
    for elf in native.filter_map(|member| ElfFile64::<LittleEndian>::parse(member.bytes).ok()) {
        for symbol in elf.symbols() {
            let name = symbol.name().unwrap_or_default();
            if name.starts_with("__tsan_") || name.starts_with(PREFIX) {
                return false;
            }
            has_code |= symbol.kind() == SymbolKind::Text;
        }
    }
    has_code
}
