//! The texts of a frame that a pattern is tried against.
//!
//! People copy names from reports, and each version of each tool spells them in its own way.

use crate::frame::{Frame, file_name};
use crate::{name, source};

pub(super) fn of(frame: &Frame) -> Vec<String> {
    let mut names = vec![frame.name().to_owned(), frame.file().to_owned()];
    names.extend(frame.module.clone());
    // `a::B::f`, for `<a::B<u8> as c::D>::f` and for `a::B<int>::f(int)`.
    names.push(name::segments(frame.name()).join("::"));
    names.extend([
        name::shorten(frame.name()),
        name::lasting_path(frame.name()),
    ]);
    names.extend(in_file(frame));
    if let Some(symbol) = &frame.symbol {
        names.push(symbol.clone());
        // With its hash.
        let rust = rustc_demangle::try_demangle(symbol).ok();
        names.extend(rust.map(|name| name.to_string()));
        // With its return type; a Rust name with `$LT$` and `..`, as TSan shows it.
        names.extend(name::demangle_cpp(symbol, &Default::default()));
    }
    names.retain(|name| !name.is_empty());
    names
}

/// `a.cpp:f`, for `ns::f(int)` in `src/a.cpp`.
pub(super) fn in_file(frame: &Frame) -> Option<String> {
    let file = file_name(&frame.location.as_ref()?.file);
    Some(format!("{file}:{}", name::segments(frame.name()).last()?))
}

/// `a.cpp:operator()@…`, for a line of an inlined lambda, which debug data knows by no other name,
/// and `a::f::{closure}@…` for one of a closure, which shares its name with its siblings. The first
/// ends in a mark of the line's text, if that can be read, and the last in its number.
pub(super) fn of_lambda(frame: &Frame) -> Vec<String> {
    let path = name::lasting_path(frame.name());
    let name = match path.rsplit("::").next().unwrap_or_default() {
        _ if frame.is_std() => None,
        name::CLOSURE => Some(path),
        last if last.starts_with("operator()") => {
            Some(format!("{}:operator()", file_name(frame.file())))
        }
        _ => None,
    };
    let Some((name, line)) = name.zip(frame.line()) else {
        return Vec::new();
    };
    let mark = source::mark_of_line(frame).map(|mark| format!("{mark:08x}"));
    let ends = mark.into_iter().chain([line.to_string()]);
    ends.map(|end| format!("{name}@{end}")).collect()
}

/// The pattern with the escapes of Rust's legacy mangling spelled out, if it has any: the program
/// may now be built with a mangling that has none.
pub(super) fn unescaped(pattern: &str) -> Option<String> {
    const ESCAPES: &[(&str, &str)] = &[
        ("::_$", "::$"),
        ("_$LT$", "<"),
        ("$LT$", "<"),
        ("$GT$", ">"),
        ("$LP$", "("),
        ("$RP$", ")"),
        ("$RF$", "&"),
        ("$C$", ","),
        ("$u20$", " "),
        ("$u5b$", "["),
        ("$u5d$", "]"),
        ("$u7b$", "{"),
        ("$u7d$", "}"),
    ];
    let replace = |text: String, (escape, plain): &(&str, &str)| text.replace(escape, plain);
    let mut plain = ESCAPES.iter().fold(pattern.to_owned(), replace);
    // In a path, two dots are no escape.
    if !plain.contains('/') {
        plain = plain.replace("..", "::");
    }
    (plain != pattern).then_some(plain)
}
