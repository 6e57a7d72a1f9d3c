//! The runtime's own frames: an interceptor goes by libc's name, and the rest are hidden.

use crate::frame::Frame;
use crate::name;

const CRATES: &[&str] = &["racewatch_ffi", "racewatch_rt"];
const LIBRARIES: &[&str] = &["libracewatch.so", "libtsan.so"];
/// How the symbols start that only lead to another interceptor: `operator new` and `delete`, and
/// the compilers' names for `memcpy` and its kin.
const ALIASES: &[&str] = &["_Zna", "_Znw", "_Zda", "_Zdl", "__tsan_mem"];

/// Whether the frame's code is the runtime's.
pub(crate) fn is_runtime(frame: &Frame) -> bool {
    let path = name::segments(frame.name());
    (path.len() > 1 && CRATES.contains(&path[0].as_str()))
        || frame.name() == "racewatch_finally"
        || LIBRARIES
            .iter()
            .any(|library| frame.module_name().starts_with(library))
}

/// Renames the interceptor, if the stack starts in one, and removes the runtime's other frames.
pub(crate) fn tidy(frames: &mut Vec<Frame>) {
    let is_new = |frame: &Frame| frame.name().contains("::intercept::operator::");
    let serves_new = frames
        .iter()
        .take_while(|f| is_runtime(f))
        .skip(1)
        .any(is_new);
    // Frames that are inlined into the interceptor come before it.
    let innermost = frames.iter_mut().find(|frame| !frame.inlined);
    if let Some(frame) = innermost.filter(|frame| is_runtime(frame)) {
        let path = name::segments(frame.name());
        let function = path.iter().rfind(|part| !name::is_anonymous(part));
        // C++'s operators are intercepted under their mangled names.
        frame.function = function.map(|function| name::demangle(function));
        if serves_new {
            frame.function = Some("operator new".to_owned());
        }
        frame.symbol = None;
        frame.location = None;
        frame.interceptor = true;
    }
    frames.retain(|frame| frame.interceptor || !is_runtime(frame));
    if let [first, caller, ..] = &mut frames[..] {
        let is_alias = |symbol: &String| ALIASES.iter().any(|start| symbol.starts_with(start));
        if first.interceptor {
            first.symbol = caller.callee.clone().filter(is_alias);
        }
    }
}
