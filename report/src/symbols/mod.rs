//! Names for the addresses of this process.

mod calls;
mod image;
mod loaded;
mod mapped;
mod unseen;

use std::path::Path;

use crate::finding::Memory;
use crate::frame::Frame;
use image::Image;
use loaded::Loaded;
use mapped::{Files, Mapped};

/// Bounds the memory of a program that keeps loading libraries at new addresses.
const MAX_CLOSED: usize = 1024;

/// The modules of this process. Each one's file is read when first needed, and once.
#[derive(Default)]
pub(crate) struct Symbols {
    /// The program comes first.
    open: Vec<Module>,
    /// Stacks from earlier may still lead here. The last to be closed comes last.
    closed: Vec<Module>,
    files: Files,
}

struct Module {
    loaded: Loaded,
    /// Once it has been looked for: the file, unless it is not the one that was loaded.
    file: Option<Option<Mapped>>,
    image: Option<Image>,
}

impl Module {
    fn file(&mut self, files: &mut Files) -> Option<&Mapped> {
        let loaded = &self.loaded;
        let map = || {
            files
                .map(loaded.file())
                .filter(|file| loaded.is_from(file.bytes))
        };
        self.file.get_or_insert_with(map).as_ref()
    }

    /// The image, and the address in the file.
    fn locate(&mut self, files: &mut Files, address: usize) -> (&Image, u64) {
        let bytes = self.file(files).map(|file| file.bytes).unwrap_or_default();
        let beside = |name: &Path| Some(files.map(&self.loaded.path.parent()?.join(name))?.bytes);
        let image = (self.image).get_or_insert_with(|| Image::parse(bytes, beside));
        (image, address.wrapping_sub(self.loaded.bias) as u64)
    }

    fn path(&self) -> String {
        self.loaded.path.to_string_lossy().into_owned()
    }
}

impl Symbols {
    /// The frames of the call that returns to `address`, innermost first: at least one.
    pub fn frames(&mut self, address: usize) -> Vec<Frame> {
        // The return address itself may belong to the next line, or the next function.
        let call = address.saturating_sub(1);
        let (mut holders, files) = self.holders(call);
        // Where one library has taken the place of another, the address itself must tell whose
        // it is: it follows a call in that one, and seldom in the other too.
        let fits = |module: &mut &mut Module| {
            let (image, offset) = module.locate(files, address);
            image.has_call_before(offset)
        };
        let best = holders.iter_mut().position(fits).unwrap_or(0);
        let Some(module) = holders.get_mut(best) else {
            return vec![Frame {
                offset: call as u64,
                ..Frame::default()
            }];
        };
        let path = module.path();
        // A program that carries the runtime need not keep the symbols that say so.
        let has_runtime = module.loaded.holds(Self::frames as *const () as usize);
        let (image, offset) = module.locate(files, call);
        let mut frames = image.frames(offset);
        frames[0].callee = image.callee_before(offset + 1);
        for frame in &mut frames {
            frame.build_id.clone_from(&image.build_id);
            frame.module = Some(path.clone());
            frame.offset = offset;
            frame.uninstrumented = image.uninstrumented && !has_runtime;
        }
        frames
    }

    /// Whether a module held `address` when they were last listed.
    pub fn is_loaded(&self, address: usize) -> bool {
        self.open.iter().any(|module| module.loaded.holds(address))
    }

    /// What lies at an address that is in no heap block, stack or thread-local storage.
    pub fn data(&mut self, address: usize) -> Memory {
        let Some(module) = self.open.iter_mut().find(|m| m.loaded.holds(address)) else {
            return Memory::Unknown;
        };
        let path = module.path();
        let (image, offset) = module.locate(&mut self.files, address);
        let global = image.global(offset, &path);
        global.unwrap_or(Memory::Module { path, offset })
    }

    /// Where the global starts that covers `address`.
    pub fn variable_at(&mut self, address: usize) -> Option<usize> {
        let module = self.open.iter_mut().find(|m| m.loaded.holds(address))?;
        let (image, offset) = module.locate(&mut self.files, address);
        Some(address - image.offset_in_symbol(offset)? as usize)
    }

    /// The program's path.
    pub fn program(&self) -> &Path {
        let program = self.open.first();
        program.map_or(Path::new(""), |program| &program.loaded.path)
    }

    /// Whether the program's constant data holds a `&'static str` equal to `text`.
    pub fn has_static_str(&self, text: &str) -> bool {
        let program = self.open.first();
        program.is_some_and(|program| program.loaded.has_static_str(text))
    }

    /// Takes note of the modules that are loaded now. Returns whether they are others than before.
    pub fn refresh(&mut self) -> bool {
        let now = loaded::all();
        if now.iter().eq(self.open.iter().map(|module| &module.loaded)) {
            return false;
        }
        self.closed.append(&mut self.open);
        for loaded in now {
            let known = self.closed.iter().rposition(|m| m.loaded == loaded);
            let (file, image) = (None, None);
            let module = known.map(|index| self.closed.remove(index));
            self.open.push(module.unwrap_or(Module {
                loaded,
                file,
                image,
            }));
        }
        self.closed
            .drain(..self.closed.len().saturating_sub(MAX_CLOSED));
        true
    }

    /// Maps the libraries' files: once one is closed, the program may delete or replace its file.
    pub fn keep_files(&mut self) {
        for module in self.open.iter_mut().skip(1) {
            module.file(&mut self.files);
        }
    }

    /// The modules that lie or lay at `address`, the latest first.
    fn holders(&mut self, address: usize) -> (Vec<&mut Module>, &mut Files) {
        let holds = |module: &&mut Module| module.loaded.holds(address);
        let mut holders: Vec<_> = self.open.iter_mut().filter(holds).collect();
        for module in self.closed.iter_mut().rev().filter(holds) {
            if matches!(&module.file, Some(Some(file)) if file.is_overwritten()) {
                (module.file, module.image) = (None, None);
            }
            holders.push(module);
        }
        (holders, &mut self.files)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_names_of_tests_are_among_the_programs_strings() {
        let mut symbols = super::Symbols::default();
        symbols.refresh();
        // Put together here, so that only the harness's own constant can match.
        let name = |end| format!("symbols::tests::the_names_of_tests_are_{end}");
        assert!(symbols.has_static_str(&name("among_the_programs_strings")));
        assert!(!symbols.has_static_str(&name("among")));
    }
}
