//! Instruments a `staticlib`, for which rustc calls no linker.

use std::io::{BufWriter, Write as _};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context as _, Result};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember};

use super::arguments::parse_level;
use super::input::{self, Part};
use super::{Objects, jobs};
use crate::pass::{Output, Settings};
use crate::{LinkConfig, file};

/// Replaces the archive at `path` by one of instrumented objects, std's among them.
///
/// `level` is rustc's `opt-level`. The result holds no runtime, and suits a shared library too.
pub fn instrument_archive(config: &LinkConfig, path: &Path, level: &str) -> Result<()> {
    let jobserver = jobs::inherited_jobserver();
    let settings = Settings {
        level: parse_level(level)?,
        optimised: false,
        shortcuts: crate::takes_shortcuts(),
        // Functions name their own CPU.
        cpu: "x86-64".to_owned(),
        output: Output::Shared,
    };
    let bytes = file::map(path)?;
    let members = file::members(&bytes)?.context("it is no archive")?;
    let (parts, units) = input::read_staticlib(members, &settings, &config.sysroot);
    let objects = Objects::provide(config, jobserver, &units)?;

    let mut members = Vec::new();
    for (index, (name, part)) in parts.into_iter().enumerate() {
        let reader = &DEFAULT_OBJECT_READER;
        members.push(match part {
            Part::Native(bytes) => NewArchiveMember::new(bytes, reader, name.to_owned()),
            Part::Unit(unit) => {
                let name = format!("{}.{index}.o", input::crate_of(name));
                NewArchiveMember::new(file::map(&objects.paths[unit])?, reader, name)
            }
        });
    }
    replace(path, &members).with_context(|| format!("cannot write {}", path.display()))?;
    objects.finish(config)
}

/// By a rename: the old file is also cargo's own copy, under another name.
fn replace(path: &Path, members: &[NewArchiveMember<'_>]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    let mut writer = BufWriter::new(file.as_file_mut());
    let (thin, windows_arm64ec) = (false, false);
    let kind = ArchiveKind::Gnu;
    ar_archive_writer::write_archive_to_stream(&mut writer, members, kind, thin, windows_arm64ec)?;
    writer.flush()?;
    drop(writer);
    fs::set_permissions(&file, fs::metadata(path)?.permissions())?;
    file.persist(path)?;
    Ok(())
}
