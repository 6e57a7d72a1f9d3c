//! Reads objects and archives, and finds the bitcode in them.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result};
use memmap2::Mmap;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object as _, ObjectSection as _};

pub fn map(path: &Path) -> Result<Mmap> {
    // SAFETY: we map the inputs of a link and our own finished files. Nothing writes those while
    // the link runs; linkers rely on the same.
    let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
    map.with_context(|| format!("cannot read {}", path.display()))
}

/// Tells a build of a library from others, without reading it. The name holds the version.
pub fn identity(library: &Path) -> std::io::Result<String> {
    let path = library.canonicalize()?;
    Ok(format!("{} {}", name(&path), path.metadata()?.len()))
}

/// An object file, alone or in an archive.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
}

/// What an object file holds.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    /// Bitcode that awaits the optimiser.
    Bitcode(&'a [u8]),
    /// Machine code, with the bitcode that it was made from: std, or a `#![no_builtins]` crate.
    Embedded(&'a [u8]),
    Native,
}

impl<'a> Member<'a> {
    pub fn elf(&self) -> Option<ElfFile64<'a, LittleEndian>> {
        ElfFile64::parse(self.bytes).ok()
    }

    /// Whether rustc made it from a codegen unit.
    pub fn is_rust(&self) -> bool {
        self.name.ends_with(".rcgu.o") || self.name.ends_with(".rcgu.bc")
    }

    pub fn code(&self) -> Code<'a> {
        if self.bytes.starts_with(b"BC\xc0\xde") {
            return Code::Bitcode(self.bytes);
        }
        // Another compiler's bitcode may be newer than our LLVM, and its machine code will do.
        if !self.is_rust() {
            return Code::Native;
        }
        let section = self
            .elf()
            .and_then(|elf| elf.section_by_name(".llvmbc")?.data().ok());
        section
            .filter(|bytes| !bytes.is_empty())
            .map_or(Code::Native, Code::Embedded)
    }
}

/// The members that a linker may want, if `bytes` is an archive that holds its members.
pub fn members(bytes: &[u8]) -> Result<Option<Vec<Member<'_>>>> {
    if !bytes.starts_with(b"!<arch>\n") {
        return Ok(None);
    }
    let mut members = Vec::new();
    for member in ArchiveFile::parse(bytes)?.members() {
        let member = member?;
        let name = std::str::from_utf8(member.name()).unwrap_or("member");
        if !name.starts_with("lib.rmeta") && !name.ends_with(".dwo") {
            let bytes = member.data(bytes)?;
            members.push(Member { name, bytes });
        }
    }
    Ok(Some(members))
}

/// The last part of `path`; empty if that is not UTF-8.
pub fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("")
}
