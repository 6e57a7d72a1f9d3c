//! Marks a program with the names of the code in it that is not instrumented, for reports.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::{Object as _, ObjectSection as _, ObjectSymbol as _, SectionKind};
use racewatch_abi::entry::{PREFIX, UNSEEN, UNSEEN_PART};

use super::input::{crate_of, is_left_alone};
use crate::file::{self, Code, Member};

/// The libraries of glibc and the compilers. The runtime knows how they synchronise.
const LIBRARIES: &str = "anl atomic c c_nonshared dl gcc gcc_eh gcc_s gcov m mvec pthread resolv rt \
                         ssp_nonshared stdc++ stdc++_nonshared stdc++exp stdc++fs supc++ tsan util";
/// Their start-up files, which libtool names on the command line.
const OBJECTS: &str = "Scrt1 crt1 crtbegin crtbeginS crtbeginT crtend crtendS crtfastmath crti crtn \
                       gcrt1";

/// Defined by rustc's shim for the allocator, which only passes calls on.
const SHIM: &str = "__rust_no_alloc_shim_is_unstable";

/// The arguments for the driver that define a symbol for each such input.
pub fn marks(inputs: &[PathBuf]) -> Vec<OsString> {
    let names = inputs.iter().flat_map(|path| unseen_in(path));
    // A symbol on the linker's command line can hold little.
    let plain =
        |name: String| name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "_");
    let mark = |name| format!("-Wl,--defsym={UNSEEN}{name}=0").into();
    BTreeSet::from_iter(names.map(plain))
        .into_iter()
        .map(mark)
        .collect()
}

pub(super) fn is_toolchains(library: &str) -> bool {
    LIBRARIES.split(' ').any(|name| name == library) || library.starts_with("clang_rt.")
}

/// The names for what is not instrumented in an input. The linker has its own words for one that
/// cannot be read.
fn unseen_in(path: &Path) -> Vec<String> {
    let file = file::name(path);
    let (stem, extension) = file.rsplit_once('.').unwrap_or_default();
    let library = stem.strip_prefix("lib").unwrap_or(stem);
    let is_unseen = match extension {
        "a" if !is_toolchains(library) => return in_archive(path, library),
        "rlib" if !is_left_alone(library) => return in_archive(path, without_hash(library)),
        "o" | "lo" | "obj" | "os" => {
            let is_unseen = |bytes: &[u8]| is_seen(Member { name: file, bytes }) == Some(false);
            !OBJECTS.split(' ').any(|name| name == stem)
                && !is_toolchains(stem)
                && file::map(path).is_ok_and(|bytes| is_unseen(&bytes))
        }
        "s" | "S" | "sx" => path.is_file(),
        _ => false,
    };
    Vec::from_iter(is_unseen.then(|| file.to_owned()))
}

fn in_archive(path: &Path, name: &str) -> Vec<String> {
    let members = members(path).unwrap_or_default();
    let with = |verdict| Vec::from_iter(members.iter().filter(|member| member.1 == Some(verdict)));
    let (seen, unseen) = (with(true), with(false));
    let is_staticlib = members.iter().any(|member| is_left_alone(&member.0));
    if unseen.is_empty() {
        Vec::new()
    } else if seen.is_empty() {
        vec![name.to_owned()]
    } else if is_staticlib {
        // It has the compiler's own routines in it. Only what rustc made keeps rustc's name.
        let objects = unseen.iter().map(|member| member.0.as_str());
        let crates = objects.filter(|name| name.ends_with(".rcgu.o") && !is_left_alone(name));
        crates
            .map(|name| without_hash(crate_of(name)).to_owned())
            .collect()
    } else {
        vec![format!("{name}{UNSEEN_PART}")]
    }
}

/// The name of each member, and what [`is_seen`] says of it.
fn members(path: &Path) -> Option<Vec<(String, Option<bool>)>> {
    let archive = file::map(path).ok()?;
    let judge = |member: object::read::archive::ArchiveMember<'_>| {
        let name = std::str::from_utf8(member.name()).ok()?;
        // Meson makes thin archives, whose members lie beside them.
        let beside = member
            .is_thin()
            .then(|| file::map(&path.with_file_name(name)).ok());
        let bytes = match &beside {
            Some(bytes) => bytes.as_deref()?,
            None => member.data(&*archive).ok()?,
        };
        Some((name.to_owned(), is_seen(Member { name, bytes })))
    };
    let members = ArchiveFile::parse(&*archive).ok()?.members();
    Some(members.flatten().filter_map(judge).collect())
}

/// Whether the object calls the runtime, if it has machine code that is linked as it is.
fn is_seen(member: Member<'_>) -> Option<bool> {
    let elf = member
        .elf()
        .filter(|_| matches!(member.code(), Code::Native))?;
    elf.sections()
        .find(|section| section.kind() == SectionKind::Text && section.size() > 0)?;
    let has_symbol = |test: &dyn Fn(&str) -> bool, must_define: bool| {
        let mut symbols = elf.symbols().filter(|it| it.is_global());
        symbols.any(|it| (it.is_definition() || !must_define) && it.name().is_ok_and(test))
    };
    if member.is_rust() && has_symbol(&|name| name.contains(SHIM), true) {
        return None;
    }
    Some(has_symbol(
        &|name| name.starts_with("__tsan_") || name.starts_with(PREFIX),
        false,
    ))
}

fn without_hash(name: &str) -> &str {
    name.split('-').next().unwrap_or(name)
}
