//! Turns the runtime's static library into the files that programs link with.

use crate::names::{self, FORWARD_PREFIX, INTERCEPTOR_PREFIX};
use crate::run;
use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};
use racewatch_abi::entry::PREFIX;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

/// How the names of the ABI begin: ours, and ThreadSanitizer's.
const ABI: [&str; 10] = [
    PREFIX,
    "__tsan_",
    "__sanitizer_",
    "__sancov_",
    "_ZN6__tsan",
    "Annotate",
    "WTFAnnotate",
    "RunningOnValgrind",
    "ValgrindSlowdown",
    "ThreadSanitizerQuery",
];
/// The runtime's own calls of `NAME` go to this prefix and `NAME`, if it defines that.
const PLAIN_PREFIX: &str = "__racewatch_plain_";

/// The runtime's own calls of these reach a program's replacement, as those of libc would. It also
/// tells by their addresses whether the program has replaced the first four.
const REPLACEABLE: [&str; 7] = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "posix_memalign",
    "memalign",
    "_Z",
];

const OBJECT: &str = "runtime.o";
/// A dynamic list: what an executable must export for the libraries that it loads.
const EXPORTS: &str = "exports.list";
const STATIC: &str = "lib/libracewatch.a";
/// Each with what else goes into it. A program may count on gcc's library to bring in libm.
const SHARED: [(&str, &[&str]); 2] = [
    ("lib/libracewatch.so", &[]),
    (
        "libtsan/libtsan.so.2",
        &[
            "stand_in.s",
            "-Wl,--push-state,--no-as-needed",
            "-lm",
            "-Wl,--pop-state",
        ],
    ),
];

/// Writes the files into `out`, and gives their paths in it.
pub fn make(archive: &Path, out: &Path) -> Result<Vec<&'static str>> {
    seal(archive, out)?;
    for directory in ["lib", "libtsan"] {
        fs::create_dir_all(out.join(directory))?;
    }
    run(tool("ar", out).args(["crsD", STATIC, OBJECT]))?;

    // Only executables may have a `.preinit_array`.
    let rename = "--rename-section=.preinit_array=.init_array";
    run(tool("objcopy", out).args([rename, OBJECT, "shared.o"]))?;
    retype_initialisers(&out.join("shared.o"))?;
    for (library, more) in SHARED {
        let name = library.rsplit('/').next().unwrap_or(library);
        // Lazy binding would run the loader inside the runtime. There is no `-Bsymbolic`, since a
        // program's own `malloc` or hook must win here as it does in a static link.
        run(tool("cc", out)
            .args(["-shared", "-o", library, "shared.o", "-pthread", "-ldl"])
            .args(more)
            .arg("-Wl,-z,now,-z,nodelete,-z,defs,--gc-sections")
            .arg(format!("-Wl,-soname,{name}")))?;
    }
    fs::remove_file(out.join("shared.o"))?;
    Ok([OBJECT, EXPORTS, STATIC]
        .into_iter()
        .chain(SHARED.map(|(library, _)| library))
        .collect())
}

/// Makes one object in which only the ABI is global, so that the runtime's copy of std never meets
/// the program's.
fn seal(archive: &Path, out: &Path) -> Result<()> {
    let (mut options, mut changes, mut globals) = (Vec::new(), String::new(), Vec::new());
    let (mut public, mut stand_in) = (names::PRELUDE.to_owned(), names::STAND_IN.to_owned());
    let symbols = abi_symbols(archive)?;
    for symbol in &symbols {
        options.push(format!("--undefined={symbol}"));
        let intercepted = symbol.strip_prefix(INTERCEPTOR_PREFIX);
        if let Some(name) = intercepted.or(symbol.strip_prefix(FORWARD_PREFIX)) {
            changes += &names::aliases(name, symbol);
            let plain = intercepted.map(names::in_object);
            public += &names::trampoline(name, plain.as_deref());
            globals.extend(names::of(name).into_iter().chain(plain));
            if intercepted.is_none() || names::is_rare_in_tsan(name) {
                stand_in += &names::in_stand_in(name);
            }
        } else {
            globals.push(symbol.clone());
        }
        if let Some(name) = intercepted {
            let is_plain = symbols.contains(&format!("{PLAIN_PREFIX}{name}"));
            if !is_plain && !REPLACEABLE.iter().any(|start| name.starts_with(start)) {
                // A program's mock of `write` must not swallow our reports.
                changes += &format!("--redefine-sym={name}={symbol}\n");
            }
        }
        if let Some(name) = symbol.strip_prefix(PLAIN_PREFIX) {
            options.push(format!("--wrap={name}"));
            changes += &format!("--redefine-sym=__wrap_{name}={symbol}\n");
            // What still has the name is the weak definition of compiler_builtins.
            changes += &format!("--redefine-sym={name}=builtin.{name}\n");
        }
    }
    for (file, text) in [
        ("changes", changes),
        ("public.s", public),
        ("stand_in.s", format!("{}{stand_in}", names::PRELUDE)),
        ("globals", globals.join("\n") + "\n"),
        (EXPORTS, format!("{{\n{};\n}};\n", globals.join(";\n"))),
    ] {
        fs::write(out.join(file), text)?;
    }

    run(tool("ld", out)
        .args(["-r", "--force-group-allocation", "-o", "merged.o"])
        .args(options)
        .arg(archive))?;
    run(tool("objcopy", out)
        .args([
            "@changes",
            "--strip-debug",
            "--remove-section=.llvm_addrsig",
        ])
        .args(["--remove-section=.llvmbc", "--remove-section=.llvmcmd"])
        .arg("merged.o"))?;
    run(tool("cc", out).args(["-c", "public.s"]))?;
    // It also joins each renamed symbol with the undefined twin that the runtime's own calls left.
    run(tool("ld", out).args(["-r", "-o", OBJECT, "merged.o", "public.o"]))?;
    run(tool("objcopy", out).args(["--keep-global-symbols=globals", OBJECT]))?;
    fs::remove_file(out.join("merged.o"))?;
    Ok(())
}

/// Makes the renamed section an `.init_array` by its type too, which `objcopy` leaves as it was.
fn retype_initialisers(path: &Path) -> Result<()> {
    use object::LittleEndian as Le;
    use object::elf::{FileHeader64, SHT_INIT_ARRAY, SHT_PREINIT_ARRAY, SectionHeader64};
    use object::read::elf::{FileHeader, SectionHeader};

    let mut bytes = fs::read(path)?;
    let header = FileHeader64::<Le>::parse(&*bytes)?;
    let (start, count) = (header.e_shoff(Le) as usize, header.shnum(Le, &*bytes)?);
    let (sections, _) =
        object::slice_from_bytes_mut::<SectionHeader64<Le>>(&mut bytes[start..], count)
            .ok()
            .context("the runtime's section headers are cut short")?;
    for section in sections {
        if section.sh_type(Le) == SHT_PREINIT_ARRAY {
            section.sh_type.set(Le, SHT_INIT_ARRAY);
        }
    }
    Ok(fs::write(path, bytes)?)
}

fn tool(name: &str, directory: &Path) -> Command {
    let mut command = Command::new(name);
    command.current_dir(directory);
    command
}

/// The entry points and interceptors that `archive` defines.
fn abi_symbols(archive: &Path) -> Result<BTreeSet<String>> {
    let bytes = fs::read(archive).with_context(|| format!("cannot read {}", archive.display()))?;
    let mut symbols = BTreeSet::new();
    for member in ArchiveFile::parse(&*bytes)?.members() {
        let Ok(object) = object::File::parse(member?.data(&*bytes)?) else {
            continue;
        };
        for symbol in object.symbols() {
            let name = symbol.name()?;
            let is_abi = ABI.iter().any(|prefix| name.starts_with(prefix));
            if is_abi && symbol.is_global() && !symbol.is_undefined() {
                symbols.insert(name.to_owned());
            }
        }
    }
    ensure!(!symbols.is_empty(), "the runtime defines no entry point");
    Ok(symbols)
}
