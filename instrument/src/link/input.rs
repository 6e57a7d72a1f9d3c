//! Splits the link's input files into units to compile, and puts the results in their places.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufWriter, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember};
use memmap2::Mmap;

use super::recompile;
use crate::file::{self, Code, Member};
use crate::llvm::Level;
use crate::pass::Settings;
use crate::toolchain;
use crate::unit::{Checker, Unit};

/// Libraries that the code generator and the profiler call behind the program's back.
const LEFT_ALONE: [&str; 2] = ["compiler_builtins-", "profiler_builtins-"];

/// An input file that holds bitcode.
pub struct Input<'a> {
    /// Its position among the arguments.
    pub position: usize,
    contents: Contents<'a>,
}

enum Contents<'a> {
    /// An object, which is `None` if it went into the unit of an earlier one.
    Object(Option<usize>),
    Archive(Vec<Part<'a>>),
}

pub enum Part<'a> {
    Unit(usize),
    Native(&'a [u8]),
}

/// Reads `files`, each with its position and path. Those without bitcode are left out.
pub fn read<'a>(
    files: &'a [(usize, PathBuf, Mmap)],
    settings: &Settings,
    sysroot: &Path,
) -> Result<(Vec<Input<'a>>, Vec<Unit<'a>>)> {
    let mut units = Units::new(settings, sysroot);
    let mut inputs = Vec::new();
    for &(position, ref path, ref bytes) in files {
        let name = file::name(path);
        if name.strip_prefix("lib").is_some_and(is_left_alone) {
            continue;
        }
        let members =
            file::members(bytes).with_context(|| format!("cannot read {}", path.display()))?;
        let contents = match members {
            None => match units.add(None, name, Member { name, bytes }) {
                Some(Part::Native(_)) => continue,
                Some(Part::Unit(unit)) => Contents::Object(Some(unit)),
                None => Contents::Object(None),
            },
            Some(members) => {
                let add = |member| units.add(Some(position), name, member);
                let parts: Vec<_> = members.into_iter().filter_map(add).collect();
                if parts.iter().any(|part| matches!(part, Part::Unit(_))) {
                    Contents::Archive(parts)
                } else if toolchain::is_std(path) && !parts.is_empty() {
                    return Err(toolchain::std_lacks_bitcode(path));
                } else {
                    continue;
                }
            }
        };
        inputs.push(Input { position, contents });
    }
    Ok((inputs, units.list))
}

/// Reads the members of a `staticlib`, in which all crates lie together. Each part has its name.
pub fn read_staticlib<'a>(
    members: Vec<Member<'a>>,
    settings: &Settings,
    sysroot: &Path,
) -> (Vec<(&'a str, Part<'a>)>, Vec<Unit<'a>>) {
    let mut units = Units::new(settings, sysroot);
    let (mut crates, mut parts) = (HashMap::new(), Vec::new());
    for (index, member) in members.into_iter().enumerate() {
        let name = crate_of(member.name);
        let part = match is_left_alone(name) {
            true => Some(Part::Native(member.bytes)),
            false => units.add(Some(*crates.entry(name).or_insert(index)), name, member),
        };
        parts.extend(part.map(|part| (member.name, part)));
    }
    (parts, units.list)
}

/// rustc begins the name of an object with its crate's name and hash.
pub fn crate_of(member: &str) -> &str {
    member.split('.').next().unwrap_or(member)
}

pub fn is_left_alone(name: &str) -> bool {
    LEFT_ALONE.iter().any(|prefix| name.starts_with(prefix))
}

struct Units<'a, 's> {
    list: Vec<Unit<'a>>,
    /// The unit of each optimised crate, by the position of its archive; `None` is the crate that
    /// is being linked.
    crates: HashMap<Option<usize>, usize>,
    settings: &'s Settings,
    shipped: HashSet<String>,
}

impl<'a, 's> Units<'a, 's> {
    fn new(settings: &'s Settings, sysroot: &Path) -> Self {
        Self {
            list: Vec::new(),
            crates: HashMap::new(),
            settings,
            shipped: toolchain::shipped_crates(sysroot),
        }
    }

    /// Gives what stands for `member` in the link: nothing, if it joins an earlier unit.
    fn add(&mut self, archive: Option<usize>, name: &str, member: Member<'a>) -> Option<Part<'a>> {
        let mut settings = self.settings.clone();
        let (bitcode, no_builtins) = match member.code() {
            Code::Native => return Some(Part::Native(member.bytes)),
            // One build of std serves every profile. Its functions name their own CPU.
            Code::Embedded(bitcode) if self.shipped.contains(crate_of(member.name)) => {
                (settings.level, settings.optimised) = (Level::O2, true);
                settings.cpu = "x86-64".to_owned();
                (bitcode, false)
            }
            Code::Embedded(bitcode) => (bitcode, true),
            Code::Bitcode(bitcode) => (bitcode, member.name.ends_with(recompile::SUFFIX)),
        };
        // rustc would inline across a crate's codegen units, by ThinLTO. Merging does as much.
        if settings.level > Level::O0 && !settings.optimised && member.is_rust() {
            let unit = *self.crates.entry(archive).or_insert(self.list.len());
            if let Some(unit) = self.list.get_mut(unit) {
                unit.modules.push(bitcode);
                return None;
            }
        }
        self.list.push(Unit {
            name: name.to_owned(),
            modules: vec![bitcode],
            settings,
            checker: Checker::Racewatch,
            no_builtins,
        });
        Some(Part::Unit(self.list.len() - 1))
    }
}

impl Input<'_> {
    /// Gives the file that replaces this one. `objects` holds each unit's, all in `directory`.
    pub fn write(&self, directory: &Path, objects: &[PathBuf]) -> Result<Option<PathBuf>> {
        let parts = match &self.contents {
            Contents::Object(unit) => return Ok(unit.map(|unit| objects[unit].clone())),
            Contents::Archive(parts) => parts,
        };
        let mut members = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let path = match *part {
                Part::Unit(unit) => objects[unit].clone(),
                Part::Native(bytes) => {
                    let path = directory.join(format!("{}-{index}.o", self.position));
                    fs::write(&path, bytes).with_context(|| cannot_write(&path))?;
                    path
                }
            };
            let name = file::name(&path).to_owned();
            members.push(NewArchiveMember::new(
                file::map(&path)?,
                &DEFAULT_OBJECT_READER,
                name,
            ));
        }
        let path = directory.join(format!("{}.a", self.position));
        write_thin_archive(&path, &members).with_context(|| cannot_write(&path))?;
        Ok(Some(path))
    }
}

/// A thin archive holds an index and the names of its members, so that none is copied.
fn write_thin_archive(path: &Path, members: &[NewArchiveMember<'_>]) -> std::io::Result<()> {
    let mut writer = BufWriter::new(File::create(path)?);
    let (thin, windows_arm64ec) = (true, false);
    ar_archive_writer::write_archive_to_stream(
        &mut writer,
        members,
        ArchiveKind::Gnu,
        thin,
        windows_arm64ec,
    )?;
    writer.flush()
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
