//! The libraries of this process that are not instrumented.

use std::collections::BTreeSet;

use racewatch_abi::entry::UNSEEN_PART;

use super::Symbols;
use crate::frame::file_name;
use crate::suppress::ALLOCATORS;

/// The interceptors know how these synchronise.
const KNOWN: &[&str] = &[
    "ld-linux-x86-64",
    "libanl",
    "libatomic",
    "libc",
    "libdl",
    "libgcc_s",
    "libgomp",
    "libiomp5",
    "libm",
    "libmvec",
    "libomp",
    "libpthread",
    "libresolv",
    "librt",
    "libstdc++",
    "liburing",
    "libutil",
];

impl Symbols {
    /// The file names of the shared ones, and the names that the link marked.
    pub fn unseen(&mut self) -> BTreeSet<String> {
        let is_allocator = |name: &str| ALLOCATORS.iter().any(|it| it.replace('-', "_") == name);
        let mut names = BTreeSet::new();
        for (index, module) in self.open.iter_mut().enumerate() {
            let path = module.path();
            let file = file_name(&path);
            if KNOWN.contains(&file.split('.').next().unwrap_or_default()) {
                continue;
            }
            let has_runtime = module.loaded.holds(Self::unseen as *const () as usize);
            let (image, _) = module.locate(&mut self.files, 0);
            let marked = image.unseen.iter().filter(|name| !is_allocator(name));
            names.extend(marked.map(|&name| match name.strip_suffix(UNSEEN_PART) {
                Some(library) => format!("part of {library}"),
                None => name.to_owned(),
            }));
            if index > 0 && image.uninstrumented && !has_runtime {
                names.insert(file.to_owned());
            }
        }
        names
    }
}
