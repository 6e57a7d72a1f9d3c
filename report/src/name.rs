//! The names of functions and globals: demangling, taking apart, shortening.

use cpp_demangle::DemangleOptions;

/// Names up to this many characters are shown whole.
const SHORT: usize = 64;

/// Any of Rust's closures, in a [`lasting_path`].
pub(crate) const CLOSURE: &str = "{closure}";

/// What compilers add to the symbol of a part or a specialised copy of a function.
const CLONES: &[&str] = &[
    "__uniq",
    "cold",
    "constprop",
    "isra",
    "llvm",
    "localalias",
    "lto_priv",
    "part",
];

/// Spellings of C++'s library, and what people write for them.
const ALIASES: &[(&str, &str)] = &[
    ("std::__cxx11::", "std::"),
    ("std::__1::", "std::"),
    (
        "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
        "std::string",
    ),
    ("std::string >", "std::string>"),
    ("(anonymous namespace)::", ""),
    ("{{closure}}", "{closure}"),
];

/// The name behind a Rust, C++ or C symbol, without hashes, return type and compilers' suffixes.
pub(crate) fn demangle(symbol: &str) -> String {
    let plain = without_suffixes(symbol);
    // Rust's legacy symbols are valid C++ symbols too, so Rust goes first.
    if let Ok(name) = rustc_demangle::try_demangle(plain) {
        return format!("{name:#}");
    }
    let options = DemangleOptions::new().no_return_type();
    let name = demangle_cpp(plain, &options).or_else(|| demangle_template_name(plain));
    name.unwrap_or_else(|| plain.to_owned())
}

/// The demangler fails on some expressions in templates' signatures, such as gcc's in that of
/// `std::make_shared`. The name before the template's arguments can be read all the same.
fn demangle_template_name(symbol: &str) -> Option<String> {
    const MAX_TRIES: usize = 32;
    let starts = symbol.match_indices('I').take(MAX_TRIES);
    // A nested name needs its end.
    let end = if symbol.starts_with("_ZN") { "E" } else { "" };
    let options = DemangleOptions::new();
    let names =
        starts.filter_map(|(at, _)| demangle_cpp(&format!("{}{end}", &symbol[..at]), &options));
    Some(names.filter(|name| !is_cpp(name)).last()? + "<…>(…)")
}

pub(crate) fn demangle_cpp(symbol: &str, options: &DemangleOptions) -> Option<String> {
    // A C name such as `f` would pass for a mangled type.
    let parsed = symbol
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(symbol));
    parsed?.ok()?.demangle(options).ok()
}

/// Makes `f` of `f.constprop.0.cold` and of `f@GLIBC_2.2.5`.
fn without_suffixes(symbol: &str) -> &str {
    let mut symbol = symbol.split('@').next().unwrap_or(symbol);
    while let Some((stem, suffix)) = symbol.rsplit_once('.') {
        if !CLONES.contains(&suffix) && !suffix.bytes().all(|byte| byte.is_ascii_digit()) {
            break;
        }
        symbol = stem;
    }
    symbol
}

/// Whether it is the name of a C++ function: only those end in their parameters.
pub(crate) fn is_cpp(name: &str) -> bool {
    let qualifiers = name
        .rsplit_once(')')
        .map(|(_, rest)| rest.split_whitespace());
    qualifiers
        .is_some_and(|mut words| words.all(|word| ["const", "volatile", "&", "&&"].contains(&word)))
}

/// The path of a function, without generic arguments, and the same under both of Rust's manglings.
///
/// A trait's method goes under the type: `<a::B<T> as c::D>::e` gives `a`, `B` and `e`.
pub(crate) fn segments(name: &str) -> Vec<String> {
    let mut plain = elide_arguments(name, "");
    if is_cpp(name) {
        plain = elide_parameters(&plain, "");
        plain.truncate(
            plain
                .trim_end_matches(['&', ' '])
                .trim_end_matches(" const")
                .len(),
        );
    }
    let plain = match plain.strip_prefix('<').and_then(|n| n.rsplit_once(">::")) {
        Some((owner, rest)) => {
            let owner = owner.split(" as ").next().unwrap_or(owner);
            format!("{owner}::{rest}")
        }
        None => plain,
    };
    let parts = plain.split("::").filter(|part| !part.is_empty());
    parts.map(str::to_owned).collect()
}

/// The path as one text, in which Rust's closures have no numbers: only one mangling has them, and
/// they change with edits.
pub(crate) fn lasting_path(name: &str) -> String {
    let mut path = segments(name);
    for part in &mut path {
        if is_anonymous(part) && part.trim_start_matches('{').starts_with("closure") {
            *part = CLOSURE.to_owned();
        }
    }
    path.join("::")
}

/// Whether a segment stands for a closure or a shim, and not for an item.
pub(crate) fn is_anonymous(segment: &str) -> bool {
    segment.starts_with('{')
}

/// The name, made short enough to read. `…` stands for what is left out.
pub(crate) fn shorten(name: &str) -> String {
    let replace = |name: String, (long, short): &(&str, &str)| name.replace(long, short);
    let mut name = ALIASES.iter().fold(name.to_owned(), replace);
    if name.chars().count() > SHORT {
        name = elide_arguments(&name, "<…>");
    }
    if name.chars().count() > SHORT {
        name = match is_cpp(&name) {
            true => elide_parameters(&name, "(…)"),
            false => elide_qualified_paths(&name),
        };
    }
    name
}

/// Replaces each list of generic arguments. The brackets of `<T as Trait>::f` stay.
fn elide_arguments(name: &str, replacement: &str) -> String {
    let mut short = String::new();
    let mut depth = 0_usize;
    for (at, character) in name.char_indices() {
        let before = &name[..at];
        let opens_list = || {
            let follows_name = before.ends_with(|c: char| c.is_alphanumeric() || "_:}".contains(c));
            let is_operator = before.ends_with("operator");
            follows_name && !is_operator && !name[at..].starts_with("<impl ")
        };
        match character {
            '<' if depth > 0 => depth += 1,
            '<' if opens_list() => {
                depth = 1;
                short.push_str(replacement);
            }
            // In `->`, and in the `.>` that legacy mangling makes of it, nothing closes.
            '>' if depth > 0 && !before.ends_with(['-', '.']) => depth -= 1,
            _ if depth > 0 => {}
            _ => short.push(character),
        }
    }
    short
}

/// Replaces each list of parameters in a C++ name. The brackets of `operator()` stay.
fn elide_parameters(name: &str, replacement: &str) -> String {
    let mut short = String::new();
    let mut depth = 0_usize;
    for (at, character) in name.char_indices() {
        let before = &name[..at];
        match character {
            '(' if depth > 0 => depth += 1,
            '(' if at > 0 && !before.ends_with("operator") && !before.ends_with("::") => {
                depth = 1;
                let is_empty = name[at..].starts_with("()") && !replacement.is_empty();
                short.push_str(if is_empty { "()" } else { replacement });
            }
            ')' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            _ => short.push(character),
        }
    }
    short
}

/// Makes `<a::B as …::D>::e` of `<a::B as c::x::D>::e`: the type tells more than the trait.
fn elide_qualified_paths(name: &str) -> String {
    let shortened = name.split_once(" as ").and_then(|(owner, rest)| {
        let (path, rest) = rest.split_at(rest.find(['<', '>'])?);
        let (_, last) = path.rsplit_once("::")?;
        Some(format!("{owner} as …::{last}{rest}"))
    });
    shortened.unwrap_or_else(|| name.to_owned())
}
