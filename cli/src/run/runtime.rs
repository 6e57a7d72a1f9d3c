//! Which runtime a program was linked with.

use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, FileHeader64, SHT_DYNSYM, SHT_SYMTAB};
use object::read::elf::{Dyn, FileHeader, Sym};
use object::{LittleEndian as Le, ReadCache};
use racewatch_abi::entry::MAP;
use std::fs::File;
use std::path::Path;

const STAND_IN: &str = "libtsan.so.2";

pub enum Runtime {
    Ours,
    /// gcc's shared library, which ours can stand in for.
    Replaceable,
    /// ThreadSanitizer, with the reason why it has to stay.
    Fixed(String),
    None,
}

impl Runtime {
    pub fn of(program: &Path) -> Self {
        let Some(facts) = Facts::read(program) else {
            return Self::None;
        };
        let needs = |prefix| facts.needed.iter().find(|name| name.starts_with(prefix));
        if facts.defines_map || needs("libracewatch.so").is_some() {
            Self::Ours
        } else if facts.defines_tsan {
            Self::Fixed("it is linked in statically".to_owned())
        } else if needs(STAND_IN).is_some() {
            match facts.finds_its_own(program) {
                true => Self::Fixed(format!("its RPATH leads to another {STAND_IN}")),
                false => Self::Replaceable,
            }
        } else if let Some(name) = needs("libtsan.").or_else(|| needs("libclang_rt.tsan")) {
            Self::Fixed(format!("it needs {name}, and we stand in for {STAND_IN}"))
        } else {
            Self::None
        }
    }
}

#[derive(Default)]
pub struct Facts {
    pub needed: Vec<String>,
    /// The directories that the loader searches before `LD_LIBRARY_PATH`.
    rpath: Option<String>,
    defines_map: bool,
    defines_tsan: bool,
    pub calls_dlopen: bool,
}

impl Facts {
    /// Gives nothing unless `program` is a readable ELF file.
    pub fn read(program: &Path) -> Option<Self> {
        let data = &ReadCache::new(File::open(program).ok()?);
        let sections = FileHeader64::<Le>::parse(data).ok()?.sections(Le, data);
        let (sections, mut facts) = (sections.ok()?, Self::default());
        if let Some((entries, strings)) = sections.dynamic(Le, data).ok()? {
            let strings = sections.strings(Le, data, strings).ok()?;
            let texts = |tag| {
                let tagged = entries.iter().filter(move |e| e.tag32(Le) == Some(tag));
                let texts = tagged.filter_map(|entry| strings.get(entry.val32(Le)?).ok());
                texts.map(|text| String::from_utf8_lossy(text).into_owned())
            };
            facts.needed = texts(DT_NEEDED).collect();
            facts.rpath = texts(DT_RPATH).find(|_| texts(DT_RUNPATH).count() == 0);
        }
        // The exported symbols are few, and nearly always tell.
        for kind in [SHT_DYNSYM, SHT_SYMTAB] {
            let symbols = sections.symbols(Le, data, kind).ok()?;
            for symbol in symbols.iter() {
                let name = symbols.symbol_name(Le, symbol).unwrap_or_default();
                if symbol.is_undefined(Le) {
                    facts.calls_dlopen |= name == b"dlopen";
                    continue;
                }
                facts.defines_map |= name == MAP.as_bytes();
                facts.defines_tsan |= name == b"__tsan_init";
            }
            if facts.defines_map {
                break;
            }
        }
        Some(facts)
    }

    fn finds_its_own(&self, program: &Path) -> bool {
        let program = program.canonicalize().unwrap_or_default();
        let origin = program.parent().unwrap_or(&program).to_string_lossy();
        let mut directories = self.rpath.iter().flat_map(|list| list.split(':'));
        directories.any(|directory| {
            let directory = directory.replace("${ORIGIN}", "$ORIGIN");
            let directory = directory.replace("$ORIGIN", &origin);
            let library = Self::read(&Path::new(&directory).join(STAND_IN));
            library.is_some_and(|library| !library.defines_map)
        })
    }
}
