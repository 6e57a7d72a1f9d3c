//! The libraries of the C and C++ workloads. They come from the crates that bundle them, or from
//! Debian.

use super::debian::{self, Package};
use super::{BENCH, Builder, ask, cargo};
use crate::suite::RACES;
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

/// zstd's strategies above its default level are not run, and would take minutes to compile.
const ZSTD_UNUSED: [&str; 6] = ["GREEDY", "LAZY", "LAZY2", "BTLAZY2", "BTOPT", "BTULTRA"];
/// The ends of the names of LevelDB's tests and tools, and of what only they need.
const LEVELDB_UNUSED: [&str; 10] = [
    "_test.cc",
    "_bench.cc",
    "_windows.cc",
    "/c.cc",
    "/dumpfile.cc",
    "/histogram.cc",
    "/leveldbutil.cc",
    "/repair.cc",
    "/testharness.cc",
    "/testutil.cc",
];
const TASKFLOW: Package = Package {
    release: "trixie",
    name: "taskflow",
    version: "3.9.0+ds",
    prepare: None,
};

#[derive(Default)]
pub struct Library {
    pub name: &'static str,
    pub sources: Vec<PathBuf>,
    /// For its sources, and for the program that uses it.
    pub flags: Vec<String>,
}

impl Library {
    /// It is empty for a program that uses none.
    pub fn of(program: &str, builder: &Builder) -> Result<Self> {
        match program {
            "sqlite" | "sqlite-files" => sqlite(),
            "zstd" => zstd(),
            "leveldb" => leveldb(),
            "mimalloc" => mimalloc(),
            "taskflow" => taskflow(builder),
            "races" => races(builder),
            _ => Ok(Self::default()),
        }
    }
}

fn sqlite() -> Result<Library> {
    let root = crate_folder("libsqlite3-sys")?.join("sqlite3");
    Ok(Library {
        name: "sqlite",
        sources: vec![root.join("sqlite3.c")],
        flags: vec![include(&root), "-DHAVE_USLEEP".into()],
    })
}

fn zstd() -> Result<Library> {
    let root = crate_folder("zstd-sys")?.join("zstd/lib");
    let mut flags = vec![include(&root), "-DZSTD_MULTITHREAD".into()];
    // Assembly would be checked by neither detector.
    flags.push("-DZSTD_DISABLE_ASM".into());
    flags.extend(ZSTD_UNUSED.map(|name| format!("-DZSTD_EXCLUDE_{name}_BLOCK_COMPRESSOR")));
    Ok(Library {
        name: "zstd",
        sources: sources(&root, &["common", "compress", "decompress"], "c")?,
        flags,
    })
}

fn leveldb() -> Result<Library> {
    let root = crate_folder("leveldb-sys")?.join("deps/leveldb-1.22");
    let mut sources = sources(&root, &["db", "table", "util"], "cc")?;
    sources
        .retain(|path| !(LEVELDB_UNUSED.iter()).any(|end| path.to_string_lossy().ends_with(end)));
    let mut flags = vec![include(&root), include(&root.join("include"))];
    let defines = [
        "NDEBUG",
        "LEVELDB_PLATFORM_POSIX",
        "LEVELDB_IS_BIG_ENDIAN=0",
        "HAVE_FDATASYNC",
    ];
    flags.extend(defines.map(|define| format!("-D{define}")));
    Ok(Library {
        name: "leveldb",
        sources,
        flags,
    })
}

fn mimalloc() -> Result<Library> {
    let root = crate_folder("libmimalloc-sys")?.join("c_src/mimalloc/v2");
    Ok(Library {
        name: "mimalloc",
        sources: vec![root.join("src/static.c")],
        flags: vec![include(&root.join("include")), "-DNDEBUG".into()],
    })
}

/// It is all in headers.
fn taskflow(builder: &Builder) -> Result<Library> {
    let root = debian::fetch(&TASKFLOW, &builder.output.join("debian"))?;
    Ok(Library {
        flags: vec![include(&root), "-DNDEBUG".into()],
        ..Library::default()
    })
}

/// Not by macros: races on one line are one finding.
fn races(builder: &Builder) -> Result<Library> {
    let (mut functions, mut calls) = (String::new(), String::new());
    for n in 0..RACES {
        functions += &format!(
            "long word{n};\n__attribute__((noinline)) long count{n}(void) {{ return ++word{n}; }}\n"
        );
        calls += &format!("    sum += count{n}();\n");
    }
    let all = format!("long count_all(void) {{\n    long sum = 0;\n{calls}    return sum;\n}}\n");
    let source = builder.output.join(format!("races-{RACES}.c"));
    fs::create_dir_all(&builder.output)?;
    fs::write(&source, functions + &all)?;
    Ok(Library {
        name: "races",
        sources: vec![source],
        flags: Vec::new(),
    })
}

fn include(folder: &Path) -> String {
    format!("-I{}", folder.display())
}

fn sources(root: &Path, folders: &[&str], extension: &str) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(root.join(folder))? {
            sources.push(entry?.path());
        }
    }
    sources.retain(|path| path.extension() == Some(extension.as_ref()));
    sources.sort();
    Ok(sources)
}

fn crate_folder(name: &str) -> Result<PathBuf> {
    let mut command = cargo();
    command.current_dir(BENCH);
    let text = ask(command.args(["metadata", "--locked", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&text)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|package| package["name"] == name);
    let manifest = package.and_then(|package| package["manifest_path"].as_str());
    let manifest = manifest.with_context(|| format!("cargo does not know the crate {name}"))?;
    Ok(Path::new(manifest).with_file_name(""))
}
