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

/// The command keeps the file of findings open, and adopts orphans, so it stays an ancestor.
fn find() -> Option<PathBuf> {
    let mut process = std::os::unix::process::parent_id();
    loop {
        let task = Task::process(process)?;
        let is_command = task.name.contains("racewatch");
        if let Some(file) = is_command.then(|| held_by(process)).flatten() {
            return Some(file);
        }
        process = task.parent;
    }
}

fn held_by(process: u32) -> Option<PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{process}/fd")).ok()?.flatten();
    let mut files = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok());
    files.find(|file| file.ends_with(FINDINGS_FILE) && file.with_file_name(VARIABLE).exists())
}
