//! The debug data and the symbol table of one ELF file.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gimli::{EndianSlice, NativeEndian};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use racewatch_abi::entry::{PREFIX, UNSEEN};

use super::calls::{Callee, Code};
use crate::finding::Memory;
use crate::frame::{Frame, Location};
use crate::name;

pub(super) type Elf = ElfFile64<'static, object::NativeEndian>;
type Reader = EndianSlice<'static, NativeEndian>;

/// What a file tells about its addresses: nothing, if it cannot be read.
#[derive(Default)]
pub(super) struct Image {
    debug: Option<addr2line::Context<Reader>>,
    /// Sorted by address.
    symbols: Vec<Symbol>,
    code: Code,
    /// In hexadecimal.
    pub build_id: Option<String>,
    /// It neither calls nor defines the runtime's entry points.
    pub uninstrumented: bool,
    /// The static libraries in it that are not instrumented.
    pub unseen: Vec<&'static str>,
}

struct Symbol {
    address: u64,
    size: u64,
    name: &'static [u8],
}

impl Image {
    /// `beside` gives the contents of a file, by its path from this one's folder.
    pub fn parse(bytes: &'static [u8], beside: impl FnMut(&Path) -> Option<&'static [u8]>) -> Self {
        let Ok(elf) = Elf::parse(bytes) else {
            return Self::default();
        };
        let separate = separate_debug_file(&elf, beside);
        let all = elf.dynamic_symbols().chain(elf.symbols());
        let mut names = all.filter_map(|symbol| symbol.name().ok());
        Self {
            debug: debug_data(separate.as_ref().unwrap_or(&elf)),
            symbols: symbols(separate.as_ref().unwrap_or(&elf)),
            code: Code::new(&elf),
            build_id: (elf.build_id().ok().flatten()).map(|id| {
                id.iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect::<Vec<_>>()
                    .concat()
            }),
            unseen: (elf.symbols())
                .filter_map(|symbol| symbol.name().ok()?.strip_prefix(UNSEEN))
                .collect(),
            uninstrumented: !names.any(|name| name == "__tsan_init" || name.starts_with(PREFIX)),
        }
    }

    /// Whether the bytes before `address` could be a call instruction.
    pub fn has_call_before(&self, address: u64) -> bool {
        self.code.has_call_before(address)
    }

    /// The symbol that the instruction before `address` calls, if it names one.
    pub fn callee_before(&self, address: u64) -> Option<String> {
        let name = match self.code.callee_before(address)? {
            Callee::Imported(name) => name,
            Callee::At(target) => self.symbol(target)?.name,
        };
        Some(String::from_utf8_lossy(name).into_owned())
    }

    /// How far into its symbol `address` is.
    pub fn offset_in_symbol(&self, address: u64) -> Option<u64> {
        self.symbol(address).map(|symbol| address - symbol.address)
    }

    /// The functions whose code is at `address`, innermost first: at least one.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let mut frames = self.debug_frames(address).unwrap_or_default();
        let mut outermost = frames.pop().unwrap_or_default();
        outermost.inlined = false;
        if let Some(symbol) = self.symbol(address) {
            // Line tables alone give a name without its path, which the symbol has.
            let symbol = String::from_utf8_lossy(symbol.name);
            let demangled = name::demangle(&symbol);
            let has_path = name::segments(outermost.name()).len() > 1;
            if outermost.function.is_none() || (!has_path && demangled != symbol) {
                outermost.function = Some(demangled);
                outermost.symbol = Some(symbol.into_owned());
            }
        }
        frames.push(outermost);
        frames
    }

    /// The variable that covers `address`.
    pub fn global(&self, address: u64, module: &str) -> Option<Memory> {
        self.symbol(address).map(|symbol| Memory::Global {
            name: name::demangle(&String::from_utf8_lossy(symbol.name)),
            module: module.to_owned(),
            start: symbol.address,
            size: symbol.size,
            offset: address - symbol.address,
        })
    }

    fn debug_frames(&self, address: u64) -> Option<Vec<Frame>> {
        let lookup = self.debug.as_ref()?.find_frames(address);
        let mut found = lookup.skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Ok(Some(frame)) = found.next() {
            let symbol = frame
                .function
                .map(|f| f.name.to_string_lossy().into_owned());
            frames.push(Frame {
                function: symbol.as_deref().map(name::demangle),
                symbol,
                location: frame.location.and_then(location),
                inlined: true,
                ..Frame::default()
            });
        }
        Some(frames)
    }

    fn symbol(&self, address: u64) -> Option<&Symbol> {
        let after = self.symbols.partition_point(|s| s.address <= address);
        let symbol = self.symbols.get(after.checked_sub(1)?)?;
        (address - symbol.address < symbol.size).then_some(symbol)
    }
}

/// The file that `objcopy --add-gnu-debuglink` has named, if it is from the same build.
fn separate_debug_file(
    elf: &Elf,
    beside: impl FnMut(&Path) -> Option<&'static [u8]>,
) -> Option<Elf> {
    let name = Path::new(OsStr::from_bytes(elf.gnu_debuglink().ok()??.0));
    let paths = [name, &Path::new(".debug").join(name)];
    let files = paths.into_iter().filter_map(beside);
    let mut files = files.filter_map(|bytes| Elf::parse(bytes).ok());
    files.find(|file| file.build_id().ok() == elf.build_id().ok())
}

fn debug_data(elf: &Elf) -> Option<addr2line::Context<Reader>> {
    let dwarf = gimli::Dwarf::load(|id| {
        let section = elf.section_by_name(id.name());
        let bytes = match section.and_then(|section| section.uncompressed_data().ok()) {
            Some(Cow::Borrowed(bytes)) => bytes,
            Some(Cow::Owned(bytes)) => bytes.leak(),
            None => &[],
        };
        Ok::<_, gimli::Error>(Reader::new(bytes, NativeEndian))
    });
    addr2line::Context::from_dwarf(dwarf.ok()?).ok()
}

fn symbols(elf: &Elf) -> Vec<Symbol> {
    let mut symbols: Vec<_> = (elf.symbols().chain(elf.dynamic_symbols()))
        .filter(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data))
        .filter(|symbol| symbol.is_definition() && symbol.size() > 0)
        .filter_map(|symbol| {
            Some(Symbol {
                address: symbol.address(),
                size: symbol.size(),
                name: symbol.name_bytes().ok()?,
            })
        })
        .collect();
    // Of aliases such as `write` and `__write`, the shortest is the one that people know.
    symbols.sort_unstable_by_key(|symbol| (symbol.address, symbol.name.len()));
    symbols.dedup_by_key(|symbol| symbol.address);
    symbols
}

fn location(location: addr2line::Location<'_>) -> Option<Location> {
    Some(Location {
        file: location.file?.to_owned(),
        line: location.line.filter(|&line| line > 0),
        column: location.column.filter(|&column| column > 0),
    })
}
