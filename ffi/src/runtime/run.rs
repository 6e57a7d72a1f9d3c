//! The `racewatch` command that the process runs under, even if a parent has cleared its environment.

use std::ffi::{CStr, CString};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use racewatch_abi::options::{FINDINGS_FILE, FINDINGS_VARIABLE, VARIABLE};

use crate::sys::environment;
use crate::sys::task::Task;

/// A variable of the environment, or else what the command has set it to. Only for the start.
pub fn variable(name: &str) -> Option<&'static CStr> {
    static FOUND: OnceLock<Option<PathBuf>> = OnceLock::new();
    let lost = || {
        environment::variable(FINDINGS_VARIABLE)
            .is_none()
            .then(find)?
    };
    environment::variable(name).or_else(|| {
        let findings = FOUND.get_or_init(lost).as_ref()?;
        let value = match name {
            FINDINGS_VARIABLE => findings.clone().into_os_string().into_vec(),
            _ => fs::read(findings.with_file_name(name)).ok()?,
        };
        Some(Box::leak(CString::new(value).ok()?.into_boxed_c_str()))
    })
}

/// Nothing unless the environment has been cleared. Only for the start.
pub fn files_of_nearest_command() -> Vec<PathBuf> {
    let is_lost =
        environment::variable(FINDINGS_VARIABLE).is_none() && variable(FINDINGS_VARIABLE).is_some();
    let nearest = is_lost.then(|| commands().next()).flatten();
    nearest.into_iter().flat_map(files_of).collect()
}

/// The command keeps the file of findings open, and adopts orphans, so it stays an ancestor.
fn find() -> Option<PathBuf> {
    let mut files = commands().flat_map(files_of);
    files.find(|file| file.ends_with(FINDINGS_FILE) && file.with_file_name(VARIABLE).exists())
}

/// The ancestors that are ours, the nearest first.
fn commands() -> impl Iterator<Item = u32> {
    let read = |process| Some((process, Task::process(process)?));
    let parent = read(std::os::unix::process::parent_id());
    std::iter::successors(parent, move |(_, task)| read(task.parent))
        .filter_map(|(process, task)| task.name.contains("racewatch").then_some(process))
}

fn files_of(process: u32) -> impl Iterator<Item = PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{process}/fd"))
        .into_iter()
        .flatten();
    (descriptors.flatten()).filter_map(|entry| fs::read_link(entry.path()).ok())
}
