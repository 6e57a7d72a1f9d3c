//! Puts a model on a library as it is loaded.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use iced_x86::Instruction;
use memmap2::Mmap;

use super::hook::Hooks;
use super::locked::{self, Role};
use super::statics;
use crate::findings;
use crate::sys::code::{Function, Image, Patch};
use crate::sys::imports::are_instrumented;
use crate::sys::module::Module;

pub struct Model {
    /// The names of its files, up to `.so` or `.a`.
    pub names: &'static [&'static str],
    /// Whether a static link has put it into the executable, which has these addresses.
    pub is_linked: fn(&Range<usize>) -> bool,
    /// How the names of its functions start, which tells them from the executable's others.
    pub prefixes: &'static [&'static str],
    pub prepare: fn(&mut Library),
}

/// Makes an `is_linked` from symbols of which a program with the library has at least one.
macro_rules! with_any_of {
    ($($symbol:literal)*) => { |_executable| false $(|| _executable.contains(&linked_address!($symbol)))* };
}

/// A library that none of the program's threads has run yet.
pub struct Library<'a> {
    model: &'a Model,
    image: &'a Image<'a>,
    patch: Patch<'a>,
    /// Its addresses, unless it is a part of another module.
    pub shared: Option<Range<usize>>,
}

/// An instruction that uses memory, and where it stands.
pub struct Place<'a> {
    pub image: &'a Image<'a>,
    pub function: &'a Function<'a>,
    pub code: &'a [Instruction],
    pub instruction: &'a Instruction,
}

impl Library<'_> {
    /// Those functions that this version of the library lacks are passed over.
    pub fn hook(&mut self, hooks: Hooks) {
        self.hook_prefixed("", hooks);
    }

    /// The same for a library that was built with `prefix` before its names.
    pub fn hook_prefixed(&mut self, prefix: &str, hooks: Hooks) {
        for (symbols, hook) in hooks {
            for function in symbols
                .iter()
                .filter_map(|name| self.image.named(&[prefix, name].concat()))
            {
                self.patch.hook(&function, *hook);
            }
        }
    }

    pub fn address_of(&self, symbol: &str) -> Option<usize> {
        Some(self.image.named(symbol)?.addresses.start)
    }

    /// Gives each instruction the edges of its `role`, except on the `private` addresses. It looks
    /// at the functions with a `lock` prefix in them, and at those whose names start with one of `others`.
    ///
    /// It comes after the hooks, whose functions it leaves out.
    pub fn watch(
        &mut self,
        private: Range<usize>,
        others: &[&str],
        role: impl Fn(&Place) -> Option<Role>,
    ) {
        let (image, prefixes, is_shared) = (self.image, self.model.prefixes, self.shared.is_some());
        let own = image
            .functions()
            .filter(|it| is_shared || it.is_named(prefixes));
        self.patch
            .watch(own, others, |function, code, instruction| {
                let role = role(&Place {
                    image,
                    function,
                    code,
                    instruction,
                })?;
                locked::observer(instruction, role, &private)
            });
    }
}

/// Puts those of `models` on the module that are meant for it.
pub fn apply(models: &[&Model], module: &Module) {
    let (path, addresses) = (module.path.to_bytes(), module.addresses());
    let file_name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let is_file = |name: &&str| {
        (file_name.strip_prefix(name.as_bytes())).is_some_and(|rest| rest.starts_with(b".so"))
    };
    let found = models.iter().filter_map(|&model| match path.is_empty() {
        true => (model.is_linked)(&addresses).then_some((model, model.names[0])),
        false => Some((model, model.names.iter().copied().find(is_file)?)),
    });
    let found: Vec<_> = found.collect();
    if !found.is_empty() {
        let file = file_of(module);
        let image = file
            .as_ref()
            .and_then(|file| Image::parse(file, module.base));
        for (model, name) in found {
            install(model, name, module, image.as_ref(), !path.is_empty());
        }
    }
}

/// The same for a copy that a static link has put into an instrumented shared library, such as an
/// extension. That has the function `mark`.
pub fn apply_to_copy(model: &Model, mark: &str, module: &Module) {
    if module.path.is_empty() || module.needs(model.names) || !are_instrumented(&module.imports()) {
        return;
    }
    let file = file_of(module).filter(|file| Image::has_name(file, mark));
    if let Some(image) = file
        .as_ref()
        .and_then(|file| Image::parse(file, module.base))
    {
        install(model, model.names[0], module, Some(&image), false);
    }
}

fn file_of(module: &Module) -> Option<Mmap> {
    let path = module.path.to_bytes();
    let path = OsStr::from_bytes(if path.is_empty() {
        b"/proc/self/exe"
    } else {
        path
    });
    // SAFETY: a file that is changed while it is loaded breaks the program too.
    File::open(path)
        .and_then(|file| unsafe { Mmap::map(&file) })
        .ok()
}

/// The library `is_shared` if it is all of the module.
fn install(
    model: &Model,
    name: &'static str,
    module: &Module,
    image: Option<&Image>,
    is_shared: bool,
) {
    let addresses = module.addresses();
    match image {
        _ if is_shared => statics::add([addresses.clone()].into_iter()),
        Some(image) => statics::add(image.guards.iter().map(|&guard| guard..guard + 1)),
        None => {}
    }
    // A stripped module does not say where a static library's functions are.
    let is_whole = image
        .filter(|image| is_shared || !image.is_stripped)
        .is_some_and(|image| {
            let (patch, shared) = (Patch::new(image), is_shared.then(|| addresses.clone()));
            let mut library = Library {
                model,
                image,
                patch,
                shared,
            };
            (model.prepare)(&mut library);
            // Such as TBB before oneTBB, which has the same name and other functions.
            let is_unknown_version = is_shared && library.patch.is_empty();
            !is_unknown_version && library.patch.apply(&addresses)
        });
    findings::note_model(name, is_whole);
}
