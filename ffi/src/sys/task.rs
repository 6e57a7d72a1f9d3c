//! What `/proc` says of one process or thread. The caller must be busy.

use std::fs;

/// The fields of its `stat`.
pub struct Task {
    pub name: String,
    pub sleeps: bool,
    pub parent: u32,
    /// The processor time that it has used, in hundredths of a second.
    pub time: u64,
    /// When it has started, in the same unit from the machine's start.
    pub start: u64,
}

impl Task {
    pub fn process(id: u32) -> Option<Self> {
        Self::read(&format!("/proc/{id}/stat"))
    }

    /// One of this process.
    pub fn thread(id: i32) -> Option<Self> {
        Self::read(&format!("/proc/self/task/{id}/stat"))
    }

    fn read(path: &str) -> Option<Self> {
        let stat = fs::read(path).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name may hold anything.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        Some(Self {
            name: name.to_owned(),
            sleeps: fields[0] == "S",
            parent: number(1)? as u32,
            time: number(11)? + number(12)?,
            start: number(19)?,
        })
    }
}

/// How many threads the process has.
pub fn count_threads() -> usize {
    fs::read_dir("/proc/self/task").map_or(0, Iterator::count)
}
