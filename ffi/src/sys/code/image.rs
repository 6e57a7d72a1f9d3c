//! The functions of a loaded module, as its file has them. A debugger's breakpoints are not there.

use std::ops::Range;

use gimli::{BaseAddresses, EhFrameHdr, LittleEndian};
use iced_x86::{Decoder, DecoderOptions, Instruction};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

type Elf<'file> = ElfFile64<'file, object::LittleEndian>;

/// How the names of the guards of the local statics in the namespace `std` start.
const GUARDS: [&str; 3] = ["_ZGVZNSt", "_ZGVZNKSt", "_ZGVZSt"];

pub struct Image<'file> {
    /// It names only what it exports.
    pub is_stripped: bool,
    text: &'file [u8],
    /// Where the text is loaded.
    start: usize,
    /// The address and name of each function, in order. An address may have several names, or an
    /// empty one.
    entries: Vec<(usize, &'file [u8])>,
    /// The guards of the local statics of C++'s standard library, as far as it names them.
    pub guards: Vec<usize>,
}

/// A function with the padding after it, or the part of one that the compiler has set apart as cold.
#[derive(Clone)]
pub struct Function<'file> {
    /// Empty if the module does not tell.
    pub name: &'file [u8],
    pub addresses: Range<usize>,
}

impl Function<'_> {
    pub fn is_named(&self, prefixes: &[&str]) -> bool {
        (prefixes.iter()).any(|prefix| self.name.starts_with(prefix.as_bytes()))
    }
}

/// Where the unwind table says that functions start.
fn unwound(elf: &Elf) -> Option<Vec<u64>> {
    let section = elf.section_by_name(".eh_frame_hdr")?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(section.address());
    let header = EhFrameHdr::new(section.data().ok()?, LittleEndian);
    let header = header.parse(&bases, size_of::<usize>() as u8).ok()?;
    let table = header.table()?;
    let mut rows = table.iter(&bases);
    std::iter::from_fn(|| rows.next().ok()?.map(|(start, _)| start.direct().ok())).collect()
}

impl<'file> Image<'file> {
    /// Whether the file defines the symbol. That takes a fraction of the time to parse it.
    pub fn has_name(file: &[u8], name: &str) -> bool {
        Elf::parse(file).is_ok_and(|elf| {
            let mut symbols = elf.dynamic_symbols().chain(elf.symbols());
            symbols.any(|it| it.is_definition() && it.name_bytes() == Ok(name.as_bytes()))
        })
    }

    /// `base` is what the loader has added to the file's addresses.
    pub fn parse(file: &'file [u8], base: usize) -> Option<Self> {
        let elf = Elf::parse(file).ok()?;
        let section = elf.section_by_name(".text")?;
        let (text, start) = (section.data().ok()?, base + section.address() as usize);
        let named = (elf.dynamic_symbols().chain(elf.symbols()))
            .filter(|symbol| symbol.kind() == SymbolKind::Text)
            .filter_map(|symbol| Some((symbol.address(), symbol.name_bytes().ok()?)));
        let nameless = unwound(&elf)?.into_iter().map(|start| (start, &b""[..]));
        let mut entries: Vec<_> = (nameless.chain(named))
            .map(|(address, name)| (base + address as usize, name))
            .filter(|entry| (start..start + text.len()).contains(&entry.0))
            .collect();
        entries.sort_by_key(|&(address, name)| address << 1 | usize::from(name.is_empty()));
        let is_guard = |name: &[u8]| GUARDS.iter().any(|it| name.starts_with(it.as_bytes()));
        let guards = (elf.symbols())
            .filter(|symbol| {
                symbol.kind() == SymbolKind::Data && symbol.name_bytes().is_ok_and(is_guard)
            })
            .map(|symbol| base + symbol.address() as usize);
        Some(Self {
            guards: guards.collect(),
            is_stripped: elf.symbol_table().is_none(),
            text,
            start,
            entries,
        })
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Each once, by one of its names.
    pub fn functions(&self) -> impl Iterator<Item = Function<'file>> {
        let aliases = self.entries.chunk_by(|one, other| one.0 == other.0);
        let firsts = aliases.map(|names| names[0]);
        let ends = firsts
            .clone()
            .skip(1)
            .map(|it| it.0)
            .chain([self.addresses().end]);
        firsts.zip(ends).map(|((start, name), end)| Function {
            name,
            addresses: start..end,
        })
    }

    pub fn named(&self, name: &str) -> Option<Function<'file>> {
        let mut entries = self.entries.iter();
        let &(start, name) = entries.find(|it| it.1 == name.as_bytes())?;
        let end = entries.map(|it| it.0).find(|&next| next > start);
        let addresses = start..end.unwrap_or(self.addresses().end);
        Some(Function { name, addresses })
    }

    /// The function, or if it has no name the last before it that has.
    pub fn named_near(&self, function: &Function) -> Option<Function<'file>> {
        let end = (self.entries).partition_point(|it| it.0 <= function.addresses.start);
        let &(start, name) = self.entries[..end].iter().rfind(|it| !it.1.is_empty())?;
        Some(Function {
            name,
            addresses: start..function.addresses.end,
        })
    }

    pub fn bytes(&self, addresses: Range<usize>) -> &'file [u8] {
        let offsets = addresses.start.wrapping_sub(self.start)..addresses.end - self.start;
        self.text.get(offsets).unwrap_or_default()
    }

    pub(super) fn decoder(&self, addresses: Range<usize>) -> Decoder<'file> {
        let start = addresses.start as u64;
        Decoder::with_ip(64, self.bytes(addresses), start, DecoderOptions::NONE)
    }

    /// The instructions that run after this one, if no condition holds.
    pub fn after(&self, instruction: &Instruction) -> impl Iterator<Item = Instruction> {
        let next = |last: &Instruction| {
            let start = match last.is_jmp_short_or_near() {
                true => last.near_branch_target(),
                false => last.next_ip(),
            };
            let rest = start as usize..self.addresses().end;
            self.decoder(rest).into_iter().next()
        };
        std::iter::successors(Some(*instruction), next).skip(1)
    }
}
