//! Instrumented objects, kept by the hash of what they were made from.
//!
//! ```text
//! objects/KEY   a finished object; its modification time is its last use
//! claims/KEY    locked by whoever is compiling KEY
//! links/NAME/   the files of one running link, locked by it
//! checked/KEY   the pass has passed its self-check on a libLLVM
//! ```
//!
//! An object appears whole, by a rename. A link works on hard links in its own directory, so
//! eviction cannot take a file from it. The kernel drops the locks of a process that dies, which
//! is how the next link knows leftovers.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write as _};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{FlockOperation, flock};
use rustix::io::{Errno, retry_on_intr};
use tempfile::{NamedTempFile, TempDir};

/// Names an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key(String);

impl Key {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&part.len().to_le_bytes()).update(part);
        }
        Self(hasher.finalize().to_hex()[..32].to_owned())
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// One link's view of the cache.
pub struct Cache {
    root: PathBuf,
    /// Declared before its lock, so that it is removed while still locked.
    workspace: TempDir,
    _lock: File,
}

/// The sole right to compile an object.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Drop for Claim {
    fn drop(&mut self) {
        // If this fails, the next link sweeps it.
        let _ = fs::remove_file(&self.path);
    }
}

impl Cache {
    /// Opens the cache in `root`, and removes what interrupted links have left in it.
    pub fn open(root: &Path) -> io::Result<Self> {
        let root = std::path::absolute(root)?;
        for directory in ["objects", "claims", "links"] {
            fs::create_dir_all(root.join(directory))?;
        }
        // Keeps others from sweeping our directory before we have locked it.
        let links = File::open(root.join("links"))?;
        lock(&links, true)?;
        sweep(&root.join("links"), |path| fs::remove_dir_all(path))?;
        sweep(&root.join("claims"), |path| fs::remove_file(path))?;
        let workspace = tempfile::Builder::new()
            .prefix("link")
            .tempdir_in(root.join("links"))?;
        let held = File::open(workspace.path())?;
        lock(&held, true)?;
        Ok(Self {
            root,
            workspace,
            _lock: held,
        })
    }

    /// A directory that lasts as long as `self`.
    pub fn workspace(&self) -> &Path {
        self.workspace.path()
    }

    /// Where this link finds an object that it has fetched or stored.
    pub fn path(&self, key: &Key) -> PathBuf {
        self.workspace().join(format!("{}.o", key.0))
    }

    fn shared_path(&self, key: &Key) -> PathBuf {
        self.root.join("objects").join(&key.0)
    }

    /// Brings an object to [`path`](Self::path), if the cache has it.
    pub fn fetch(&self, key: &Key) -> io::Result<bool> {
        let shared = self.shared_path(key);
        match link_or_copy(&shared, &self.path(key)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            result => result?,
        }
        // Failing this only makes the object look older.
        let _ = File::open(shared).and_then(|file| file.set_modified(SystemTime::now()));
        Ok(true)
    }

    /// Puts an object into the cache, and at [`path`](Self::path).
    pub fn store(&self, key: &Key, object: &[u8]) -> io::Result<()> {
        let mut file = NamedTempFile::new_in(self.workspace())?;
        file.write_all(object)?;
        // Or a power cut could leave an empty file under a good name.
        file.as_file().sync_data()?;
        link_or_copy(file.path(), &self.path(key))?;
        file.persist(self.shared_path(key))?;
        Ok(())
    }

    /// Claims `key`. If another has it, either waits or gives `None`.
    ///
    /// The object may have appeared meanwhile, so [`fetch`](Self::fetch) again after this.
    pub fn claim(&self, key: &Key, wait: bool) -> io::Result<Option<Claim>> {
        let path = self.root.join("claims").join(&key.0);
        loop {
            let file = File::create(&path)?;
            if !lock(&file, wait)? {
                return Ok(None);
            }
            // A lock on a file that its last holder has removed excludes no one.
            if is_linked(&file)? {
                return Ok(Some(Claim { path, _lock: file }));
            }
        }
    }

    /// Removes the objects that were used least recently, until at most `limit` bytes are left.
    pub fn trim(&self, limit: u64) -> io::Result<()> {
        let mut objects = Vec::new();
        for entry in fs::read_dir(self.root.join("objects"))? {
            let entry = entry?;
            // Another link may be trimming too.
            if let Ok(metadata) = entry.metadata() {
                objects.push((metadata.modified()?, metadata.len(), entry.path()));
            }
        }
        objects.sort();
        let mut total: u64 = objects.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in objects {
            if total <= limit {
                break;
            }
            match fs::remove_file(path) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => total -= size,
            }
        }
        Ok(())
    }
}

/// Locks `file` until it is closed. Gives `false` if another has it and we do not `wait`.
fn lock(file: &File, wait: bool) -> io::Result<bool> {
    let operation = match wait {
        true => FlockOperation::LockExclusive,
        false => FlockOperation::NonBlockingLockExclusive,
    };
    match retry_on_intr(|| flock(file, operation)) {
        Ok(()) => Ok(true),
        Err(Errno::WOULDBLOCK) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

fn is_linked(file: &File) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) > 0)
}

/// Removes the entries of `directory` that no one has locked.
fn sweep(directory: &Path, remove: fn(&Path) -> io::Result<()>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        // Its owner may have just removed it.
        let Ok(file) = File::open(&path) else {
            continue;
        };
        if lock(&file, false)? && is_linked(&file)? {
            // A leftover that will not go is no reason to fail a build.
            let _ = remove(&path);
        }
    }
    Ok(())
}

fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        // Some file systems have no hard links.
        Err(error) if error.kind() != ErrorKind::NotFound => fs::copy(from, to).map(drop),
        result => result,
    }
}

#[cfg(test)]
mod tests;
