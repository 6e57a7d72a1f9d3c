//! Finds the libLLVM that the user's rustc or clang runs on, which is sure to read its bitcode.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, FileHeader64};
use object::read::elf::{Dyn as _, FileHeader as _};
use object::{LittleEndian, Object as _, ObjectSymbol as _};

use crate::file::{self, Code};
use crate::llvm::Llvm;
use crate::pass::allocator;
use crate::pass::private_calls::OF_STD;
use crate::self_check;
use crate::speculation;

const TARGET: &str = "x86_64-unknown-linux-gnu";
const ADVICE: &str = "Use a toolchain from rustup, 1.85 or later: run `rustup toolchain install \
                      stable`, and then `cargo +stable racewatch`.";
/// Where systems keep libraries, below the sysroot or `/usr`.
const LIBRARY_DIRECTORIES: [&str; 3] = ["lib", "lib64", "lib/x86_64-linux-gnu"];

/// Checks that the toolchain in `sysroot` has a libLLVM that we can use, and a std with bitcode.
pub fn check_toolchain(sysroot: &Path) -> Result<()> {
    Library::find(sysroot)?.load()?;
    check_std(sysroot)
}

/// The options against speculation that the toolchain's LLVM no longer has, and so ignores.
pub fn lost_options(sysroot: &Path) -> Result<Vec<&'static str>> {
    let library = Library::find(sysroot)?;
    if library.load()?.version() <= speculation::NEWEST_TRIED {
        return Ok(Vec::new());
    }
    Ok(speculation::missing_from(&file::map(&library.path)?))
}

fn check_std(sysroot: &Path) -> Result<()> {
    let Some(std) = find_std(sysroot) else {
        bail!(
            "the toolchain in {} has no standard library for {TARGET}. \
             Run `rustup target add {TARGET}`.",
            sysroot.display()
        );
    };
    let bytes = file::map(&std)?;
    let members = file::members(&bytes)?.unwrap_or_default();
    if members
        .iter()
        .all(|member| matches!(member.code(), Code::Native))
    {
        return Err(std_lacks_bitcode(&std));
    }
    let objects = members.iter().filter_map(|member| member.elf());
    let objects: Vec<_> = objects.collect();
    let symbols = objects.iter().flat_map(|object| object.symbols());
    check_symbols(&Vec::from_iter(
        symbols.filter_map(|it| it.name_bytes().ok()),
    ))
}

/// The pass finds the allocator and std's own module by their names, and would do nothing if std had others.
fn check_symbols(symbols: &[&[u8]]) -> Result<()> {
    let is_mark = |it: &&[u8]| memchr::memmem::find(it, OF_STD.as_bytes()).is_some();
    if !symbols.iter().any(is_mark) {
        return Err(crate::unknown_std("it has no `io::stdio::_print`"));
    }
    let is_missing = |name: &String| !symbols.iter().any(|it| it.ends_with(name.as_bytes()));
    match allocator::expected_symbols().find(is_missing) {
        Some(name) => Err(crate::unknown_std(&format!("it has no `{name}`"))),
        None => Ok(()),
    }
}

/// The crates that come with the toolchain, each as its name and hash.
pub fn shipped_crates(sysroot: &Path) -> HashSet<String> {
    let name = |path: PathBuf| {
        let name = file::name(&path).strip_prefix("lib")?;
        Some(name.strip_suffix(".rlib")?.to_owned())
    };
    entries(&std_directory(sysroot)).filter_map(name).collect()
}

fn std_directory(sysroot: &Path) -> PathBuf {
    sysroot.join("lib/rustlib").join(TARGET).join("lib")
}

pub fn find_std(sysroot: &Path) -> Option<PathBuf> {
    entries(&std_directory(sysroot)).find(|path| is_std(path))
}

pub fn is_std(path: &Path) -> bool {
    file::name(path).starts_with("libstd-") && file::name(path).ends_with(".rlib")
}

pub fn std_lacks_bitcode(path: &Path) -> anyhow::Error {
    anyhow!(
        "the standard library {} holds no bitcode, so racewatch cannot see its locks. {ADVICE}",
        path.display()
    )
}

/// A libLLVM on disk.
pub struct Library {
    path: PathBuf,
}

impl Library {
    pub fn find(sysroot: &Path) -> Result<Self> {
        let by_dependency = dependency(&sysroot.join("bin/rustc"), "librustc_driver", sysroot)
            .and_then(|driver| dependency(&driver, "libLLVM", sysroot));
        // For when `bin/rustc` is a script. Beside the library lies a linker script of like name.
        let by_name = || {
            entries(&sysroot.join("lib"))
                .filter(|path| file::name(path).starts_with("libLLVM"))
                .find(|path| file::map(path).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF")))
        };
        let path = by_dependency.or_else(by_name).with_context(|| {
            format!(
                "the toolchain in {} has no libLLVM, which racewatch needs to instrument code. \
                 {ADVICE}",
                sysroot.display()
            )
        })?;
        Ok(Self { path })
    }

    pub fn load(&self) -> Result<Llvm> {
        Llvm::load(&self.path)
            .map_err(|error| anyhow!("cannot use {}: {error:#}. {ADVICE}", self.path.display()))
    }

    /// Loads it, and makes sure that the pass works on it, once for each `cache`.
    pub fn load_checked(&self, cache: &Path) -> Result<Llvm> {
        let llvm = self.load()?;
        self_check::once(llvm, &self.path, cache).map_err(|error| {
            let path = self.path.display();
            anyhow!("cannot use {path}: {error:#}. Update racewatch, or use an earlier Rust.")
        })?;
        Ok(llvm)
    }

    /// Tells this build of LLVM from others, without loading it. The name holds the version.
    pub fn identity(&self) -> Result<String> {
        Ok(file::identity(&self.path)?)
    }
}

/// The libLLVM that `clang` runs on, unless it is linked statically.
pub fn library_of_clang(clang: &Path) -> Option<PathBuf> {
    let clang = fs::canonicalize(clang).ok()?;
    dependency(&clang, "libLLVM", clang.parent()?.parent()?)
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

/// Finds the library that `user` needs and whose name starts with `prefix`, as the loader would.
fn dependency(user: &Path, prefix: &str, sysroot: &Path) -> Option<PathBuf> {
    let user = fs::canonicalize(user).ok()?;
    let bytes = &*file::map(&user).ok()?;
    let header = FileHeader64::<LittleEndian>::parse(bytes).ok()?;
    let sections = header.sections(LittleEndian, bytes).ok()?;
    let (dynamic, strings) = sections.dynamic(LittleEndian, bytes).ok()??;
    let strings = sections.strings(LittleEndian, bytes, strings).ok()?;
    let texts = |tag| {
        (dynamic.iter())
            .filter(move |entry| entry.tag32(LittleEndian) == Some(tag))
            .filter_map(move |entry| entry.string(LittleEndian, strings).ok())
            .filter_map(|text| std::str::from_utf8(text).ok())
    };

    let name = texts(DT_NEEDED).find(|name| name.starts_with(prefix))?;
    let origin = user.parent()?.to_str()?;
    let own = (texts(DT_RUNPATH).chain(texts(DT_RPATH)))
        .flat_map(|list| list.split(':'))
        .map(|path| PathBuf::from(path.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)));
    let usual = [sysroot, Path::new("/usr")]
        .into_iter()
        .flat_map(|root| LIBRARY_DIRECTORIES.map(|directory| root.join(directory)));
    let mut candidates = own.chain(usual).map(|directory| directory.join(name));
    candidates.find(|path| path.is_file())
}

/// The sysroot of the rustc that builds the tests.
#[cfg(test)]
pub fn test_sysroot() -> PathBuf {
    let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
    let output = std::process::Command::new(rustc)
        .arg("--print=sysroot")
        .output();
    String::from_utf8(output.unwrap().stdout)
        .unwrap()
        .trim()
        .into()
}

/// The libLLVM at `RACEWATCH_TEST_LLVM`, or else that of the rustc that builds the tests.
#[cfg(test)]
pub fn test_llvm() -> Llvm {
    static LLVM: std::sync::OnceLock<Llvm> = std::sync::OnceLock::new();
    *LLVM.get_or_init(|| match std::env::var_os("RACEWATCH_TEST_LLVM") {
        Some(path) => Llvm::load(path.as_ref()).unwrap(),
        None => Library::find(&test_sysroot()).unwrap().load().unwrap(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_library_has_each_option_against_speculation() {
        let path = std::env::var_os("RACEWATCH_TEST_LLVM").map(PathBuf::from);
        let path = path.unwrap_or_else(|| Library::find(&test_sysroot()).unwrap().path);
        let missing = speculation::missing_from(&file::map(&path).unwrap());
        assert!(missing.is_empty(), "{missing:?}");
    }

    #[test]
    fn accepts_the_toolchain_of_the_tests() {
        // A process keeps the first libLLVM that it loads.
        test_llvm();
        check_toolchain(&test_sysroot()).unwrap();
    }

    #[test]
    fn refuses_a_std_whose_allocator_has_other_names() {
        let names: Vec<_> = allocator::expected_symbols().collect();
        let mut symbols: Vec<_> = names.iter().map(|name| name.as_bytes()).collect();
        assert!(check_symbols(&symbols).is_err());
        symbols.push(OF_STD.as_bytes());
        check_symbols(&symbols).unwrap();
        symbols.retain(|symbol| symbol != b"__rdl_realloc");
        let message = check_symbols(&symbols).unwrap_err().to_string();
        assert!(message.contains("it has no `__rdl_realloc`"), "{message}");
    }

    #[test]
    fn says_what_to_do_without_libllvm() {
        let sysroot = tempfile::tempdir().unwrap();
        fs::create_dir(sysroot.path().join("lib")).unwrap();
        fs::write(sysroot.path().join("lib/libLLVM-22.so"), "INPUT(gone)").unwrap();
        let message = check_toolchain(sysroot.path()).unwrap_err().to_string();
        assert!(
            message.contains("has no libLLVM") && message.contains("rustup"),
            "{message}"
        );
    }

    #[test]
    fn says_what_to_do_without_bitcode_in_std() {
        let sysroot = tempfile::tempdir().unwrap();
        let message = check_std(sysroot.path()).unwrap_err().to_string();
        assert!(message.contains("rustup target add"), "{message}");

        let directory = std_directory(sysroot.path());
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("libstd-0.rlib"), "!<arch>\n").unwrap();
        let message = check_std(sysroot.path()).unwrap_err().to_string();
        assert!(message.contains("holds no bitcode"), "{message}");
    }
}
