//! The slots through which a module calls the functions of others.

use std::ffi::{CStr, c_char};

use libc::{Elf64_Rela, Elf64_Sym};
use rustix::mm::MprotectFlags;

use super::module::{Module, while_writable};

const DT_NEEDED: usize = 1;
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;

const R_X86_64_GLOB_DAT: u32 = 6;
const R_X86_64_JUMP_SLOT: u32 = 7;

/// It is valid for as long as its module stays loaded.
pub struct Import {
    name: *const c_char,
    slot: usize,
    rights: MprotectFlags,
}

impl Import {
    pub fn name(&self) -> &CStr {
        // SAFETY: it lies in the module's table of strings.
        unsafe { CStr::from_ptr(self.name) }
    }

    /// Leads the module's calls to `function`, unless the system refuses.
    ///
    /// # Safety
    ///
    /// The module has been relocated, and `function` can take the place of the imported one.
    pub unsafe fn bind(&self, function: usize) {
        // SAFETY: the slot is a word of the module's table of offsets, and is writable then.
        let write = || unsafe { (self.slot as *mut usize).write_volatile(function) };
        while_writable(
            self.slot..self.slot + size_of::<usize>(),
            self.rights,
            write,
        );
    }
}

impl Module<'_> {
    /// glibc adds the base to such a value, unless the segment is read-only.
    fn table(&self, tag: usize) -> Option<usize> {
        let value = self.values(tag).next()?;
        Some(if value < self.base {
            value + self.base
        } else {
            value
        })
    }

    fn relocations(&self, start: usize, size: usize) -> &[Elf64_Rela] {
        match self.table(start).zip(self.values(size).next()) {
            // SAFETY: the two tags describe an array of them.
            Some((start, size)) => unsafe {
                std::slice::from_raw_parts(start as *const _, size / size_of::<Elf64_Rela>())
            },
            None => &[],
        }
    }

    /// Whether it needs a library with one of `parts` in its name.
    pub fn needs(&self, parts: &[&str]) -> bool {
        let strings = self.table(DT_STRTAB).unwrap_or(0);
        // SAFETY: the value is an offset into the table of strings.
        let name = |offset| unsafe { CStr::from_ptr((strings + offset) as *const c_char) };
        let matches = |name: &str| parts.iter().any(|part| name.contains(part));
        (self.values(DT_NEEDED)).any(|it| name(it).to_str().is_ok_and(matches))
    }

    /// All but those whose address, for all modules, is a stub of this one that uses the slot.
    pub fn imports(&self) -> Vec<Import> {
        let Some((symbols, strings)) = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB)) else {
            return Vec::new();
        };
        let import = |relocation: &Elf64_Rela| {
            let (index, kind) = (relocation.r_info >> 32, relocation.r_info as u32);
            if kind != R_X86_64_GLOB_DAT && kind != R_X86_64_JUMP_SLOT {
                return None;
            }
            // SAFETY: a relocation's index lies in the table of symbols.
            let symbol = unsafe { *(symbols as *const Elf64_Sym).add(index as usize) };
            let slot = self.base + relocation.r_offset as usize;
            (symbol.st_shndx == 0 && symbol.st_value == 0).then_some(())?;
            Some(Import {
                name: (strings + symbol.st_name as usize) as *const c_char,
                slot,
                rights: self.rights_at(slot)?,
            })
        };
        let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter();
        let relocations = tables.flat_map(|(start, size)| self.relocations(start, size));
        relocations.filter_map(import).collect()
    }
}

/// Whether the module that has these calls our runtime.
pub fn are_instrumented(imports: &[Import]) -> bool {
    let prefixes = ["__tsan_", racewatch_abi::entry::PREFIX].map(str::as_bytes);
    let is_ours = |name: &[u8]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    imports.iter().any(|it| is_ours(it.name().to_bytes()))
}
