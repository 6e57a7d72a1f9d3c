//! Fits the names of the runtime's interceptors to the libraries of one link.
//!
//! A name that the program's own libraries define is left to them. The runtime's definition is weak,
//! and so yields to an object file's. But it would keep an archive's member from being linked, and
//! would win over a shared library. And a function that is marked [`IF_LINKED`] gets its name only if
//! the link would find it anyway.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::LittleEndian as Le;
use object::elf::{FileHeader64, SHN_UNDEF, SHT_DYNSYM, SHT_SYMTAB, STT_NOTYPE, Sym64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use racewatch_abi::entry::{IF_LINKED, TRAMPOLINE};

use super::input::is_left_alone;
use super::search::LIBC;
use super::unseen::is_toolchains;
use crate::file;

/// What we keep, since threads, locks or the heap depend on it, or since compilers call it unasked.
/// A `*` stands for any end.
const KEPT: &str = "pthread_* thrd_* mtx_* cnd_* sem_* call_once syscall sigaction signal \
                    _Z* __cxa_* _Unwind_* __atomic_* dlopen dlclose \
                    malloc* calloc realloc* free free_sized free_aligned_sized cfree memalign \
                    __libc_memalign aligned_alloc posix_memalign valloc pvalloc mmap mmap64 mremap munmap \
                    strdup __strdup strndup __strndup wcsdup realpath \
                    memcpy memmove memset memcmp bcmp strlen";

/// Only a copy of the runtime defines it.
const OF_RUNTIME: &str = "__tsan_init";

type Names<'a> = BTreeSet<&'a str>;

/// The names of interceptors that the libraries of a link define.
#[derive(Default)]
struct Defined<'a> {
    libc: Names<'a>,
    /// In other libraries of glibc and the compiler.
    toolchain: Names<'a>,
    shared: Names<'a>,
    archives: Names<'a>,
}

impl Defined<'_> {
    /// A shared library with a function that libc lacks is the one that the interceptor was made for.
    fn is_programs(&self, name: &str) -> bool {
        let is_kept = |kept: &str| match kept.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == kept,
        };
        (self.archives.contains(name) || self.shared.contains(name) && self.libc.contains(name))
            && !KEPT.split_whitespace().any(is_kept)
    }

    fn is_systems(&self, name: &str) -> bool {
        let sets = [&self.libc, &self.toolchain, &self.shared];
        sets.iter().any(|names| names.contains(name)) && !self.is_programs(name)
    }
}

/// The object to link with `inputs`: a copy of `runtime`, beside it.
pub fn runtime_for(runtime: &Path, inputs: &[PathBuf]) -> Result<PathBuf> {
    let bytes = file::map(runtime)?;
    let sections = FileHeader64::<Le>::parse(&*bytes)?.sections(Le, &*bytes)?;
    let table = sections.symbols(Le, &*bytes, SHT_SYMTAB)?;
    let globals = table.iter().enumerate().filter(|it| !it.1.is_local());
    let name = |symbol| std::str::from_utf8(table.symbol_name(Le, symbol).ok()?).ok();
    let globals: Vec<_> = globals.filter_map(|it| Some((it.0, name(it.1)?))).collect();
    let intercepted = globals
        .iter()
        .filter_map(|it| it.1.strip_prefix(TRAMPOLINE));
    let defined = defined_in(inputs, &intercepted.chain([OF_RUNTIME]).collect());
    let changes = |name: &str| match name.strip_prefix(IF_LINKED) {
        Some(plain) => defined.is_systems(plain),
        None => defined.is_programs(name),
    };
    let changed: Vec<_> = globals.into_iter().filter(|it| changes(it.1)).collect();

    let digest = blake3::hash(format!("{changed:?}").as_bytes()).to_hex();
    let copy = runtime.with_file_name(format!("runtime-{}.o", &digest[..16]));
    if !copy.exists() {
        let mut bytes = bytes.to_vec();
        let start = sections.section(table.section())?.sh_offset(Le) as usize;
        let symbols = object::slice_from_bytes_mut::<Sym64<Le>>(&mut bytes[start..], table.len());
        let (symbols, _) = symbols
            .ok()
            .context("the runtime's symbols are cut short")?;
        for (index, name) in changed {
            change(&mut symbols[index], name);
        }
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

/// Gives a symbol its plain name, or else turns it into a weak reference, which nothing uses.
fn change(symbol: &mut Sym64<Le>, name: &str) {
    if name.starts_with(IF_LINKED) {
        return symbol
            .st_name
            .set(Le, symbol.st_name(Le) + IF_LINKED.len() as u32);
    }
    symbol.st_shndx.set(Le, SHN_UNDEF);
    symbol.st_value.set(Le, 0);
    symbol.st_size.set(Le, 0);
    symbol.set_st_info(symbol.st_bind(), STT_NOTYPE);
}

fn defined_in<'a>(inputs: &[PathBuf], wanted: &Names<'a>) -> Defined<'a> {
    let mut defined = Defined::default();
    for path in inputs {
        let file = file::name(path);
        let archive = file.strip_suffix(".a").or(file.strip_suffix(".rlib"));
        let Some(stem) = archive.or(file.split_once(".so").map(|it| it.0)) else {
            continue;
        };
        let library = stem.strip_prefix("lib").unwrap_or(stem);
        let set = match (
            archive.is_some(),
            is_toolchains(library) || is_left_alone(library),
        ) {
            (true, true) => continue,
            (true, false) => &mut defined.archives,
            (false, true) if file == LIBC => &mut defined.libc,
            (false, true) => &mut defined.toolchain,
            (false, false) => &mut defined.shared,
        };
        let mut names = Names::new();
        let add = |name: &[u8]| {
            names.extend(std::str::from_utf8(name).ok().and_then(|it| wanted.get(it)))
        };
        // The linker has its own words for an input that cannot be read.
        file::map(path).ok().and_then(|bytes| match archive {
            Some(_) => in_archive(&bytes, add),
            None => in_shared(&bytes, add),
        });
        if !names.contains(OF_RUNTIME) {
            set.append(&mut names);
        }
    }
    defined
}

fn in_archive(bytes: &[u8], mut add: impl FnMut(&[u8])) -> Option<()> {
    let index = ArchiveFile::parse(bytes).ok()?.symbols().ok()??;
    index.flatten().for_each(|symbol| add(symbol.name()));
    Some(())
}

/// Leaves out the versions that only old programs can ask for.
fn in_shared(bytes: &[u8], mut add: impl FnMut(&[u8])) -> Option<()> {
    let sections = FileHeader64::<Le>::parse(bytes)
        .ok()?
        .sections(Le, bytes)
        .ok()?;
    let table = sections.symbols(Le, bytes, SHT_DYNSYM).ok()?;
    let versions = sections.versions(Le, bytes).ok()?.unwrap_or_default();
    for (index, symbol) in table.enumerate() {
        if !symbol.is_undefined(Le) && !versions.version_index(Le, index).is_hidden() {
            add(table.symbol_name(Le, symbol).ok()?);
        }
    }
    Some(())
}
