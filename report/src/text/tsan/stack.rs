//! Stacks in TSan's layout.

use crate::frame::{Frame, Stack};
use crate::name;
use crate::text::Renderer;
use crate::text::page::Page;

const UNKNOWN: &str = "<null>";

impl Renderer {
    /// Every frame up to `main`, and an empty line.
    pub(in crate::text) fn tsan_stack(&self, page: &mut Page, stack: &Stack) {
        let frames = match &stack.frames[..] {
            [inner @ .., _] if inner.last().is_some_and(|last| last.name() == "main") => inner,
            all => all,
        };
        // Only the first frame of an address has the build id.
        let mut is_first = true;
        for (number, frame) in frames.iter().enumerate() {
            let source = self.tsan_source(frame);
            let source = source.as_deref().unwrap_or(UNKNOWN);
            let function = function(frame);
            let module = module(frame, frame.module_name(), is_first);
            page.plain(&format!("    #{number} {function} {source} {module}"))
                .end();
            is_first = !frame.inlined;
        }
        if stack.cut || stack.frames.is_empty() {
            page.plain("    [failed to restore the stack]").end();
        }
        page.end();
    }

    /// Such as " a.c:7:5 in main", for the innermost frame that is not the runtime's.
    pub(in crate::text) fn tsan_site(&self, page: &mut Page, stack: &Stack) {
        let frames = &stack.frames;
        if let Some(frame) = frames.iter().find(|f| !f.interceptor).or(frames.first()) {
            let path = frame.module.as_deref().unwrap_or_default();
            let path = self.places.stripped(path).unwrap_or(path);
            let place = self.tsan_source(frame);
            let place = place.unwrap_or_else(|| module(frame, path, true));
            page.plain(&format!(" {place} in {}", function(frame)));
        }
    }

    fn tsan_source(&self, frame: &Frame) -> Option<String> {
        let location = frame.location.as_ref()?;
        let file = self
            .places
            .stripped(&location.file)
            .unwrap_or(&location.file);
        Some(match (location.line, location.column) {
            (Some(line), Some(column)) => format!("{file}:{line}:{column}"),
            (Some(line), None) => format!("{file}:{line}"),
            (None, _) => file.to_owned(),
        })
    }
}

/// An interceptor goes by the name that was called, and a C++ template has its return type.
fn function(frame: &Frame) -> String {
    let symbol = frame.symbol.as_deref();
    let is_cpp = |_: &&str| frame.interceptor || name::is_cpp(frame.name());
    let whole = symbol
        .filter(is_cpp)
        .and_then(|it| name::demangle_cpp(it, &Default::default()));
    let plain = symbol
        .filter(|_| frame.interceptor)
        .or(frame.function.as_deref());
    match whole {
        // Twice, since the matches in `> > >` overlap.
        Some(name) => name.replace("> >", ">>").replace("> >", ">>"),
        None => plain.unwrap_or(UNKNOWN).to_owned(),
    }
}

fn module(frame: &Frame, name: &str, with_id: bool) -> String {
    let offset = frame.offset;
    match (&frame.module, &frame.build_id) {
        (None, _) => format!("({offset:#x})"),
        (_, Some(id)) if with_id => format!("({name}+{offset:#x}) (BuildId: {id})"),
        _ => format!("({name}+{offset:#x})"),
    }
}
