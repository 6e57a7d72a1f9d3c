//! The modules that the loader has mapped.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

use libc::{Elf64_Phdr, dl_phdr_info};
use rustix::mm::{MprotectFlags, mprotect};

use super::kernel::PAGE;

const DT_FINI: usize = 13;
const DT_PREINIT_ARRAY: usize = 32;
const RETURN: u8 = 0xc3;
/// How long the `_fini` of libc's start files is, at most.
const FINI_SIZE: usize = 13;

pub struct Module<'a> {
    /// What the loader has added to the addresses in its file.
    pub base: usize,
    /// Empty for the executable.
    pub path: &'a CStr,
    headers: &'a [Elf64_Phdr],
    tls_data: usize,
    /// What `__tls_get_addr` knows it by.
    pub tls_id: usize,
}

impl Module<'_> {
    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        let headers = self
            .headers
            .iter()
            .filter(move |header| header.p_type == kind);
        headers.map(|header| {
            let start = self.base + header.p_vaddr as usize;
            start..start + header.p_memsz as usize
        })
    }

    /// The values of a tag in its dynamic section.
    pub(super) fn values(&self, wanted: usize) -> impl Iterator<Item = usize> {
        let entries = self
            .segments(libc::PT_DYNAMIC)
            .flat_map(|it| it.step_by(16));
        // SAFETY: the segment is mapped, and consists of tags with their values.
        let entries = entries.map(|entry| unsafe { *(entry as *const [usize; 2]) });
        let entries = entries.take_while(|&[tag, _]| tag != 0);
        entries.filter_map(move |[tag, value]| (tag == wanted).then_some(value))
    }

    pub fn addresses(&self) -> Range<usize> {
        let span = |all: Range<usize>, one: Range<usize>| all.start..one.end;
        self.segments(libc::PT_LOAD).reduce(span).unwrap_or(0..0)
    }

    /// Its segments that can be written.
    pub fn variables(&self) -> impl Iterator<Item = Range<usize>> {
        let headers = self.headers.iter().filter(|it| it.p_type == libc::PT_LOAD);
        let segments = headers.zip(self.segments(libc::PT_LOAD));
        segments.filter_map(|(header, range)| (header.p_flags & libc::PF_W != 0).then_some(range))
    }

    /// What the loader has allowed the program to do with the page of `address`.
    pub fn rights_at(&self, address: usize) -> Option<MprotectFlags> {
        let holds = |pages: Range<usize>| {
            (pages.start / PAGE..pages.end / PAGE).contains(&(address / PAGE))
        };
        if self.segments(libc::PT_GNU_RELRO).any(holds) {
            return Some(MprotectFlags::READ);
        }
        let headers = self.headers.iter().filter(|it| it.p_type == libc::PT_LOAD);
        let (header, _) =
            (headers.zip(self.segments(libc::PT_LOAD))).find(|it| it.1.contains(&address))?;
        let mut rights = MprotectFlags::READ;
        rights.set(MprotectFlags::WRITE, header.p_flags & libc::PF_W != 0);
        rights.set(MprotectFlags::EXEC, header.p_flags & libc::PF_X != 0);
        Some(rights)
    }

    /// The calling thread's copy of the module's thread-local variables.
    pub fn thread_locals(&self) -> Range<usize> {
        let size = self.segments(libc::PT_TLS).next().map_or(0, |it| it.len());
        self.tls_data..self.tls_data + size
    }

    /// How they start, up to the zeros at their end.
    pub fn thread_local_image(&self) -> &[u8] {
        let header = self.headers.iter().find(|it| it.p_type == libc::PT_TLS);
        header.map_or(&[], |it| {
            let start = std::ptr::with_exposed_provenance(self.base + it.p_vaddr as usize);
            // SAFETY: the image is mapped with the module.
            unsafe { std::slice::from_raw_parts(start, it.p_filesz as usize) }
        })
    }

    /// A `ret` in the module's `_fini`. That has no unwind table, so a backtrace stops at it.
    pub fn return_instruction(&self) -> Option<usize> {
        let start = self.base + self.values(DT_FINI).next()?;
        let code = self
            .segments(libc::PT_LOAD)
            .find(|code| code.contains(&start))?;
        // SAFETY: the bytes lie in a segment.
        (start..code.end.min(start + FINI_SIZE)).find(|&at| unsafe { *(at as *const u8) } == RETURN)
    }
}

pub fn each<F: FnMut(Module)>(mut visit: F) {
    unsafe extern "C" fn one<F: FnMut(Module)>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a module, and `visit` is the closure below.
        unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (*visit.cast::<F>())(Module {
                base: (*info).dlpi_addr as usize,
                path: CStr::from_ptr((*info).dlpi_name),
                headers,
                tls_data: (*info).dlpi_tls_data.addr(),
                tls_id: (*info).dlpi_tls_modid,
            });
        }
        0
    }
    // SAFETY: the callback takes the closure for what it is.
    unsafe { libc::dl_iterate_phdr(Some(one::<F>), (&raw mut visit).cast()) };
}

/// The function that the loader calls first, if the executable has one to run before all constructors.
pub fn first_initialiser() -> Option<usize> {
    let mut array = None;
    // The executable comes first.
    each(|module| {
        array.get_or_insert_with(|| Some(module.base + module.values(DT_PREINIT_ARRAY).next()?));
    });
    // SAFETY: the array is mapped, and the linker leaves out an empty one.
    Some(unsafe { *std::ptr::with_exposed_provenance(array??) })
}

/// What `look` makes of the module that holds `address`.
pub fn at<R>(address: usize, look: impl Fn(&Module) -> R) -> Option<R> {
    let mut result = None;
    each(|module| {
        if module.addresses().contains(&address) {
            result = Some(look(&module));
        }
    });
    result
}

/// Runs `write` while the pages of `bytes` are writable too, beside their `usual` protection.
pub(super) fn while_writable(
    bytes: Range<usize>,
    usual: MprotectFlags,
    write: impl FnOnce(),
) -> Option<()> {
    let start = bytes.start / PAGE * PAGE;
    let pages = std::ptr::with_exposed_provenance_mut(start);
    let protect = |rights| match usual.contains(MprotectFlags::WRITE) {
        true => Some(()),
        // SAFETY: no right that the program counts on is taken away.
        false => unsafe { mprotect(pages, bytes.end - start, rights) }.ok(),
    };
    protect(usual | MprotectFlags::WRITE)?;
    write();
    protect(usual)
}

/// The definition of `name` that ours would hide, or 0.
pub fn next_definition(name: &CStr) -> usize {
    super::symbol::next_definition(name, c"").addr()
}

/// The addresses of the module that has that definition.
pub fn defining(name: &CStr) -> Range<usize> {
    at(next_definition(name), |module| module.addresses()).unwrap_or(0..0)
}

/// The addresses of libc. They are found at the start, since a look-up takes the loader's lock.
pub fn of_libc() -> Range<usize> {
    static LIBC: OnceLock<Range<usize>> = OnceLock::new();
    LIBC.get_or_init(|| defining(c"gnu_get_libc_version"))
        .clone()
}
