//! Cargo and all that it starts, as one tree of processes.
//!
//! A process group of its own would take the terminal's input from the program, so the tree is
//! found in `/proc`.

use anyhow::{Context, Result};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

/// The status as a shell gives it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

pub struct Tree {
    root: i32,
    status: Option<ExitStatus>,
}

impl Tree {
    /// Starts `command`. From now on, this process must wait for no other child.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // Orphans then become our children, and stay in the tree.
        // SAFETY: the call takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        let child = command.spawn().with_context(|| {
            let program = Path::new(command.get_program()).display();
            format!("cannot run `{program}`")
        })?;
        Ok(Self {
            root: child.id().try_into()?,
            status: None,
        })
    }

    /// Reaps what has ended, and returns the root's status once there is one.
    pub fn poll(&mut self) -> Option<ExitStatus> {
        loop {
            let mut status = 0;
            // SAFETY: `status` is writable.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                ..=0 => return self.status,
                id if id == self.root => self.status = Some(ExitStatus::from_raw(status)),
                _ => {}
            }
        }
    }

    /// Signals parents before their children, so that none reports a child's death.
    pub fn signal(&self, signal: i32) {
        let mut members = descendants();
        if self.status.is_none() && !members.contains(&self.root) {
            members.insert(0, self.root);
        }
        for id in members {
            // SAFETY: the call takes no pointer.
            unsafe { libc::kill(id, signal) };
        }
    }

    /// Gives the processes `grace` to end, and then kills them.
    pub fn end(&mut self, grace: Duration) {
        // A process that sleeps in the kernel may outlast even SIGKILL.
        let give_up = grace + Duration::from_secs(5);
        let started = Instant::now();
        while (self.poll().is_none() || !descendants().is_empty()) && started.elapsed() < give_up {
            if started.elapsed() >= grace {
                self.signal(libc::SIGKILL);
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

struct Process {
    id: i32,
    parent: i32,
    session: i32,
}

/// Our descendants, parents first. Daemons, such as sccache's server, have left our session and
/// are not among them.
fn descendants() -> Vec<i32> {
    tree_of(process::id()).into_iter().skip(1).collect()
}

pub fn kill_tree(root: u32) {
    for id in tree_of(root) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::kill(id, libc::SIGKILL) };
    }
}

/// `root` and its descendants, as above.
pub fn tree_of(root: u32) -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: Vec<_> = entries.filter_map(|e| read_process(&e.path())).collect();
    let mut found = vec![root as i32];
    let Some(top) = all.iter().find(|process| process.id == found[0]) else {
        return found;
    };
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        let children = all
            .iter()
            .filter(|process| process.parent == parent && process.session == top.session);
        found.extend(children.map(|process| process.id));
        next += 1;
    }
    found
}

fn read_process(directory: &Path) -> Option<Process> {
    let id = directory.file_name()?.to_str()?.parse().ok()?;
    let stat = fs::read(directory.join("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // After the name, which may hold anything: state, parent, group, session.
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    Some(Process {
        id,
        parent: fields.get(1)?.parse().ok()?,
        session: fields.get(3)?.parse().ok()?,
    })
}
