//! Call stacks with names.

use racewatch_events::TaskName;
use serde::{Deserialize, Serialize};

/// A call stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    /// Innermost first. A function that was inlined has a frame of its own.
    pub frames: Vec<Frame>,
    /// Outer frames are missing.
    pub cut: bool,
    /// The async task that the innermost frames are of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Box<Task>>,
}

/// An async task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// Its name.
    pub name: TaskName,
    /// How many of a stack's frames lie inside it.
    pub frames: usize,
    /// Where it was spawned.
    pub spawned: Stack,
}

/// One function of a call stack, and the place that it had reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The demangled name.
    pub function: Option<String>,
    /// The mangled name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// The place in the source.
    pub location: Option<Location>,
    /// The path of the program or shared library.
    pub module: Option<String>,
    /// The module's build id, in hexadecimal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
    /// The symbol that the frame's instruction calls, if it names one.
    #[serde(skip)]
    pub callee: Option<String>,
    /// The address in the module's file; in memory, if there is no module.
    pub offset: u64,
    /// Whether the function was inlined into that of the next frame.
    pub inlined: bool,
    /// Whose code it is.
    pub origin: Origin,
    /// It is std's by lying in the headers of a sysroot, which fingerprints count as the user's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_sysroot: bool,
    /// It is the runtime's stand-in for the function of libc whose name it has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interceptor: bool,
    /// The module is known to have no instrumented code. Only suppressions need this.
    #[serde(skip)]
    pub uninstrumented: bool,
    /// The source line, for the frames that a report dwells on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<Excerpt>,
    /// The doctest that the code is from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doctest: Option<String>,
    /// The location is in the program that rustdoc made of the doctest, not in the user's file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub generated: bool,
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// The path, as the debug data has it.
    pub file: String,
    /// From 1. Code that the optimiser merged from several lines has none.
    pub line: Option<u32>,
    /// In bytes, from 1.
    pub column: Option<u32>,
}

/// Whose code a frame runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The user's, as far as is known.
    #[default]
    User,
    /// A dependency's.
    Dependency {
        /// The name of the package's folder, such as `spin-0.9.8`.
        package: String,
        /// The source file's path within that folder.
        file: String,
    },
    /// That of the standard library, the test harness, libc, libstdc++ or racewatch's runtime.
    Std,
}

/// A source line, split around the token that a location points at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// What precedes the token.
    pub before: String,
    /// The token. It is empty if the column is unknown.
    pub marked: String,
    /// What follows it.
    pub after: String,
    /// The file changed after the program was built.
    pub stale: bool,
}

/// The last part of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Frame {
    /// The function's name, or nothing.
    pub fn name(&self) -> &str {
        self.function.as_deref().unwrap_or_default()
    }

    /// The source file's path, or nothing.
    pub fn file(&self) -> &str {
        self.location.as_ref().map_or("", |place| &place.file)
    }

    /// The module's file name, or nothing.
    pub(crate) fn module_name(&self) -> &str {
        file_name(self.module.as_deref().unwrap_or_default())
    }

    /// The line in the source file.
    pub fn line(&self) -> Option<u32> {
        self.location.as_ref()?.line
    }

    /// The text of that line, if the frame has an excerpt.
    pub(crate) fn source(&self) -> Option<String> {
        let excerpt = self.excerpt.as_ref()?;
        Some([&*excerpt.before, &excerpt.marked, &excerpt.after].concat())
    }

    /// The doctest's name, if that is all that the user can be told of the location.
    pub(crate) fn generated_from(&self) -> Option<&str> {
        self.doctest.as_deref().filter(|_| self.generated)
    }

    pub(crate) fn is_std(&self) -> bool {
        self.origin == Origin::Std
    }

    /// Whether it is of Rust's or C++'s atomic types.
    pub(crate) fn is_of_atomic(&self) -> bool {
        let file = self.file();
        file.ends_with("/sync/atomic.rs")
            || (!file.ends_with(".rs") && file.contains("atomic"))
            || self.name().starts_with("core::sync::atomic::")
    }

    pub(crate) fn is_user(&self) -> bool {
        self.origin == Origin::User
    }

    pub(crate) fn is_dependency(&self) -> bool {
        matches!(self.origin, Origin::Dependency { .. })
    }
}

impl Stack {
    /// The index of the innermost frame outside std.
    pub fn site_index(&self) -> Option<usize> {
        self.frames.iter().position(|frame| !frame.is_std())
    }

    /// The index of the innermost frame in the user's own source.
    pub fn own_index(&self) -> Option<usize> {
        let own = |frame: &Frame| frame.is_user() && frame.location.is_some();
        self.frames.iter().position(own)
    }

    /// The index of the innermost frame outside std as fingerprints see it.
    pub(crate) fn lasting_site_index(&self) -> Option<usize> {
        let counts = |frame: &Frame| !frame.is_std() || frame.in_sysroot;
        self.frames.iter().position(counts)
    }

    /// The innermost frame outside std; failing that, the innermost outside the runtime.
    pub fn site(&self) -> Option<&Frame> {
        let caller = || self.frames.iter().position(|frame| !frame.interceptor);
        self.frames
            .get(self.site_index().or_else(caller).unwrap_or(0))
    }

    /// The innermost frame in the user's own source.
    pub fn own(&self) -> Option<&Frame> {
        self.frames.get(self.own_index()?)
    }
}
