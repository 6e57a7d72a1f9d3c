//! The cache directory, and the tools that are unpacked into it.

use crate::console::Console;
use anyhow::{Context, Result};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};
use tempfile::Builder;

/// Called by this name, we are rustc's linker.
pub const LINKER: &str = "racewatch-link";
/// Called by this name, we are the runner behind `--repeat`.
pub const REPEATER: &str = "racewatch-repeat";
/// Called by these names, we are `racewatch cc` and `racewatch c++`.
pub const CC: &str = "racewatch-cc";
pub const CXX: &str = "racewatch-c++";
/// Called by these names, we are the C and C++ compilers of build scripts.
pub const CARGO_CC: &str = "racewatch-cargo-cc";
pub const CARGO_CXX: &str = "racewatch-cargo-c++";
/// Called by this name, we instrument a static library.
pub const ARCHIVER: &str = "racewatch-archive";
/// Called by this name, we are gcc's assembler. The link has a folder to itself.
pub const ASSEMBLER: &str = "as";
pub const ASSEMBLER_FOLDER: &str = "racewatch-as";
/// A hash of the runtime and the pass. It is part of the linker's path, and so of the rustflags:
/// cargo rebuilds what another racewatch built.
pub const IDENTITY: &str = env!("RACEWATCH_IDENTITY");
pub const DEFAULT_CACHE_LIMIT: &str = "4G";

/// The runtime in its forms and the headers, each with its path in the tools' directory.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
const RUNTIME_NAME: &str = "runtime.o";
/// What gcc adds to a link for `-fsanitize=thread`. Linkers go by a file's contents, not its name.
const STUBS: [&str; 2] = ["libtsan.a", "libtsan_preinit.o"];
const EMPTY_ARCHIVE: &[u8] = b"!<arch>\n";
/// Tools that hold this file are never removed.
const KEEP: &str = "keep";
/// The tools of another racewatch are removed when they have lain unused this long.
const STALE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub struct Tools {
    cache: PathBuf,
}

impl Tools {
    /// Unpacks into the user's cache directory or, if that cannot be written, into `fallback`.
    pub fn install(fallback: &Path, console: Console) -> Result<Self> {
        if let Some(cache) = chosen_cache()? {
            return Self::unpack(&cache).with_context(|| advice(&cache));
        }
        if let Some(tools) = user_cache().and_then(|cache| Self::unpack(&cache).ok()) {
            return Ok(tools);
        }
        if !fallback.exists() {
            console.warning(&format!(
                "the user's cache directory cannot be written, so this project gets its own, {}; \
                 set RACEWATCH_CACHE_DIR to share one",
                fallback.display()
            ));
        }
        Self::unpack(fallback).with_context(|| advice(fallback))
    }

    /// Unpacks where there is no project to fall back on.
    pub fn for_c() -> Result<Self> {
        let cache = chosen_cache()?.or_else(user_cache);
        let cache = cache.context("there is no home directory; set RACEWATCH_CACHE_DIR")?;
        Self::unpack(&cache).with_context(|| advice(&cache))
    }

    pub fn directory(&self) -> PathBuf {
        self.cache.join("tools").join(IDENTITY)
    }

    pub fn runtime_object(&self) -> PathBuf {
        self.directory().join(RUNTIME_NAME)
    }

    pub fn module_cache(&self) -> PathBuf {
        self.cache.join("modules")
    }

    /// The dynamic list of the runtime's symbols.
    pub fn exports(&self) -> PathBuf {
        self.directory().join("exports.list")
    }

    pub fn headers(&self) -> PathBuf {
        self.directory().join("include")
    }

    /// Holds empty files under the names of gcc's own runtime.
    pub fn stubs(&self) -> PathBuf {
        self.directory().join("stubs")
    }

    /// Holds our `as`, and nothing else.
    pub fn assembler(&self) -> PathBuf {
        self.directory().join(ASSEMBLER_FOLDER)
    }

    /// Holds `libracewatch.a` and `libracewatch.so`.
    pub fn libraries(&self) -> PathBuf {
        self.directory().join("lib")
    }

    /// Holds our `libtsan.so.2`, and nothing else.
    pub fn libtsan(&self) -> PathBuf {
        self.directory().join("libtsan")
    }

    /// Keeps every later racewatch from removing these tools.
    pub fn keep(&self) -> io::Result<()> {
        self.file(KEEP, b"").map(drop)
    }

    /// Makes `name` a file that holds `bytes`, and gives its path.
    pub fn file(&self, name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.directory().join(name);
        provide(&path, bytes).map(|_| path)
    }

    /// Whether this cache has not been asked about `text` before.
    pub fn is_first_time(&self, text: &str) -> io::Result<bool> {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
        provide(&self.directory().join(format!("told/{hash:016x}")), b"")
    }

    /// Makes `name` a link to this executable, and gives its path.
    pub fn link(&self, name: &str) -> io::Result<PathBuf> {
        let (us, path) = (env::current_exe()?, self.directory().join(name));
        if !fs::read_link(&path).is_ok_and(|target| target == us) {
            let directory = path.parent().unwrap_or(&path);
            fs::create_dir_all(directory)?;
            let link = Builder::new().make_in(directory, |path| symlink(&us, path))?;
            link.persist(&path)?;
        }
        Ok(path)
    }

    /// Every file appears by a rename, since another build may be using the directory.
    fn unpack(cache: &Path) -> io::Result<Self> {
        let tools = Self {
            cache: cache.to_owned(),
        };
        let directory = tools.directory();
        let mut is_new = false;
        for (name, bytes) in FILES {
            is_new |= provide(&directory.join(name), bytes)?;
        }
        for name in STUBS {
            provide(&tools.stubs().join(name), EMPTY_ARCHIVE)?;
        }
        if is_new {
            remove_stale(&cache.join("tools"));
        }
        for name in [LINKER, REPEATER, &format!("{ASSEMBLER_FOLDER}/{ASSEMBLER}")] {
            tools.link(name)?;
        }
        // This shows that the directory can be written, and marks it as used.
        drop(Builder::new().tempfile_in(&directory)?);
        fs::create_dir_all(tools.module_cache())?;
        Ok(tools)
    }
}

fn chosen_cache() -> io::Result<Option<PathBuf>> {
    let chosen = env::var_os("RACEWATCH_CACHE_DIR").filter(|dir| !dir.is_empty());
    chosen.map(path::absolute).transpose()
}

fn advice(cache: &Path) -> String {
    let cache = cache.display();
    format!("cannot write in {cache}; set RACEWATCH_CACHE_DIR to a writable directory")
}

/// Writes a file unless it is there, and tells whether it did. The directory is named after its
/// contents, so the length is check enough.
fn provide(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    if fs::metadata(path).is_ok_and(|file| file.len() == bytes.len() as u64) {
        return Ok(false);
    }
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    // Other users may run a program that loads the file.
    let readable = fs::Permissions::from_mode(0o644);
    let mut file = Builder::new()
        .permissions(readable)
        .tempfile_in(directory)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(true)
}

fn user_cache() -> Option<PathBuf> {
    let xdg = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let base = xdg
        .filter(|path| path.is_absolute())
        .or_else(|| Some(home::home_dir()?.join(".cache")))?;
    Some(base.join("racewatch"))
}

/// What cannot be removed now is tried again by the next new racewatch.
fn remove_stale(tools: &Path) {
    for entry in fs::read_dir(tools).into_iter().flatten().flatten() {
        let used = entry.metadata().and_then(|metadata| metadata.modified());
        let stale = used.is_ok_and(|used| used + STALE < SystemTime::now());
        let holds = |name| entry.path().join(name).exists();
        if stale && holds(RUNTIME_NAME) && !holds(KEEP) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// The bound of the module cache, in bytes.
pub fn cache_limit() -> Result<u64> {
    let text = env::var_os("RACEWATCH_CACHE_LIMIT").filter(|text| !text.is_empty());
    let text = text.unwrap_or(DEFAULT_CACHE_LIMIT.into());
    let text = text.to_string_lossy();
    parse_size(&text).with_context(|| {
        format!("RACEWATCH_CACHE_LIMIT takes a size such as 500M or 10G, not `{text}`")
    })
}

fn parse_size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let shift = match text[number.len()..].to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        "T" | "TB" | "TIB" => 40,
        _ => return None,
    };
    number.trim().parse::<u64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::File;

    #[test]
    fn sizes_have_binary_units() {
        assert_eq!(parse_size("123"), Some(123));
        assert_eq!(parse_size("500M"), Some(500 << 20));
        assert_eq!(parse_size("2 GiB"), Some(2 << 30));
        for junk in ["G", "-1", "1.5G", "3X", "99999999999T"] {
            assert_eq!(parse_size(junk), None, "{junk}");
        }
    }

    #[test]
    fn a_damaged_runtime_is_replaced_and_stale_tools_go() {
        let cache = tempfile::tempdir().unwrap();
        let tools = Tools::unpack(cache.path()).unwrap();
        let others = [
            (2 * STALE, "stale"),
            (STALE / 2, "recent"),
            (2 * STALE, KEEP),
        ];
        let [stale, recent, kept] = others.map(|(age, name)| {
            let other = cache.path().join("tools").join(name);
            fs::create_dir(&other).unwrap();
            fs::write(other.join(RUNTIME_NAME), "").unwrap();
            fs::write(other.join(name), "").unwrap();
            let directory = File::open(&other).unwrap();
            directory.set_modified(SystemTime::now() - age).unwrap();
            other
        });
        fs::write(tools.runtime_object(), "damaged").unwrap();
        Tools::unpack(cache.path()).unwrap();
        assert!(
            fs::read(tools.runtime_object())
                .unwrap()
                .starts_with(b"\x7fELF")
        );
        assert!(!stale.exists() && recent.exists() && kept.exists());
    }
}
