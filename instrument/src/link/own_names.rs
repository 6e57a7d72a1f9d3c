//! Leaves a name to the program's own libraries, where the runtime has an interceptor of that name.
//!
//! The runtime's definition is weak, and so yields to an object file's. But it would keep an archive's
//! member from being linked, and would win over a shared library.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use object::elf::{FileHeader64, SHN_UNDEF, SHT_SYMTAB, Sym64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, Object as _, ObjectSymbol as _};

use super::search;
use super::unseen::is_toolchains;
use crate::file;

/// Names that a library may well define for a purpose of its own, and that no lock depends on.
const ORDINARY: &str = "access basename dirname flock fnmatch getopt glob link pause remove rename \
                        select shutdown splice swab system tee times truncate";

/// The object to link in place of `runtime`: itself, or a copy that lacks those names.
pub fn runtime_for(runtime: &Path, arguments: &[OsString], driver: &Command) -> Result<PathBuf> {
    let inputs = search::inputs(arguments, driver, is_toolchains);
    let names: BTreeSet<_> = inputs
        .iter()
        .flat_map(|path| defined_in(path))
        .flatten()
        .collect();
    if names.is_empty() {
        return Ok(runtime.to_owned());
    }
    let list = Vec::from_iter(names.iter().copied()).join("-");
    let copy = runtime.with_file_name(format!("without-{list}.o"));
    if !copy.exists() {
        let bytes = without(&file::map(runtime)?, &names)?;
        // Other links may be making it too.
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(runtime.with_file_name(""))?;
            file.write_all(&bytes)?;
            anyhow::Ok(file.persist(&copy)?)
        };
        write().with_context(|| format!("cannot write {}", copy.display()))?;
    }
    Ok(copy)
}

/// The linker has its own words for an input that cannot be read.
fn defined_in(path: &Path) -> Option<Vec<&'static str>> {
    let ordinary = |name: &[u8]| ORDINARY.split(' ').find(|it| it.as_bytes() == name);
    let name = file::name(path);
    if name.ends_with(".a") {
        let bytes = file::map(path).ok()?;
        let index = ArchiveFile::parse(&*bytes).ok()?.symbols().ok()??;
        Some(
            index
                .flatten()
                .filter_map(|it| ordinary(it.name()))
                .collect(),
        )
    } else if name.contains(".so") && !name.starts_with("libc.so") {
        let bytes = file::map(path).ok()?;
        let library = object::File::parse(&*bytes).ok()?;
        let defined = library.dynamic_symbols().filter(|it| !it.is_undefined());
        Some(
            defined
                .filter_map(|it| ordinary(it.name_bytes().ok()?))
                .collect(),
        )
    } else {
        None
    }
}

/// Turns the definitions of `names` into weak references, which nothing uses.
fn without(runtime: &[u8], names: &BTreeSet<&str>) -> Result<Vec<u8>> {
    let sections = FileHeader64::<Le>::parse(runtime)?.sections(Le, runtime)?;
    let table = sections.symbols(Le, runtime, SHT_SYMTAB)?;
    let start = sections.section(table.section())?.sh_offset(Le) as usize;
    let mut bytes = runtime.to_owned();
    let symbols = object::slice_from_bytes_mut::<Sym64<Le>>(&mut bytes[start..], table.len());
    for symbol in symbols
        .ok()
        .context("the runtime's symbols are cut short")?
        .0
    {
        if names.contains(std::str::from_utf8(table.symbol_name(Le, symbol)?)?) {
            symbol.st_shndx.set(Le, SHN_UNDEF);
            symbol.st_value.set(Le, 0);
            symbol.st_size.set(Le, 0);
            symbol.set_st_info(symbol.st_bind(), object::elf::STT_NOTYPE);
        }
    }
    Ok(bytes)
}
