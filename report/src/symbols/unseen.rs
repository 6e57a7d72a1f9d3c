//! The libraries of this process that are neither instrumented nor modelled.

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
    "libm",
    "libmvec",
    "libpthread",
    "libresolv",
    "librt",
    "libutil",
];

/// The modelled libraries bring these with them. None offers a way to order threads.
const INERT: &[&str] = &[
    "libblkid",
    "libffi",
    "libgmodule-2.0",
    "libmount",
    "libpcre2-8",
    "libselinux",
    "libtbbbind_2_5",
    "libunwind",
    "libz",
];

impl Symbols {
    /// The file names of the shared ones, and the names that the link marked. `models` says of some
    /// libraries whether all of their model is in force.
    pub fn unseen(&mut self, models: &[(&str, bool)]) -> BTreeSet<String> {
        let is_allocator = |name: &str| ALLOCATORS.iter().any(|it| it.replace('-', "_") == name);
        let has_model = |library: &str| models.iter().any(|model| model.0 == library);
        // A mark has an underscore for each sign.
        let library =
            |mark: &str| format!("lib{}", mark.trim_end_matches("_pic").replace("c__", "c++"));
        let is_modelled = |mark: &str| has_model(&library(mark));
        let failed = models.iter().filter(|model| !model.1);
        let mut names: BTreeSet<_> = failed.map(|model| format!("part of {}", model.0)).collect();
        for (index, module) in self.open.iter_mut().enumerate() {
            let path = module.path();
            let file = file_name(&path);
            let library = file.split(".so").next().unwrap_or_default();
            if KNOWN.contains(&library) || INERT.contains(&library) || has_model(library) {
                continue;
            }
            // CPython and its own modules order threads by libc's locks.
            if library.starts_with("libpython3") || path.contains("/lib-dynload/") {
                continue;
            }
            let has_runtime = module.loaded.holds(Self::unseen as *const () as usize);
            let (image, _) = module.locate(&mut self.files, 0);
            let marked = image
                .unseen
                .iter()
                .filter(|name| !is_allocator(name) && !is_modelled(name));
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
