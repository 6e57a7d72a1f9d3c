//! Tells the user's code from that of dependencies and of std.

use std::path::Path;

use crate::frame::{Frame, Origin};
use crate::{doctest, libtest, name, runtime_frames};

/// The folders of std's `library`, and the crates that a frame without a source file may name.
const STD_CRATES: &[&str] = &[
    "alloc",
    "core",
    "panic_abort",
    "panic_unwind",
    "std",
    "test",
];
/// Functions that the compiler or the runtime supply, whatever file they claim to be from.
const SHIMS: &[&str] = &["__rust_", "__rustc::", "__rdl_", "__rg_", "__racewatch_"];
const STD_NAMESPACES: &[&str] = &["__cxxabiv1", "__gnu_cxx", "std"];
const C_LIBRARIES: &[&str] = &["ld-linux", "libc.so", "libgcc_s.so", "libpthread.so"];
const CPP_LIBRARIES: &[&str] = &["libc++", "libstdc++.so"];
const SYSTEM_ROOTS: &[&str] = &["/rust/deps/", "/usr/include/", "/usr/lib/llvm-"];
/// Compilers are installed anywhere, and clang reaches gcc's headers by way of `/usr/bin/..`.
const COMPILER_FOLDERS: &[&str] = &["/include/c++/", "/lib/clang/", "/lib/gcc/"];
const SYSROOT_FOLDERS: &[&str] = &[
    "/usr/include/",
    "/lib64/clang/",
    "/lib64/gcc/",
    "/gcc-cross/",
];
/// Every C library for Linux has these, and other folders of headers do not.
const LIBC_HEADERS: &[&str] = &["features.h", "stdio.h", "unistd.h"];

/// Finds out whose code a frame runs.
pub(crate) fn mark(frame: &mut Frame) {
    frame.origin = of(frame);
    if frame.is_user() && is_in_sysroot(frame.file()) {
        (frame.origin, frame.in_sysroot) = (Origin::Std, true);
    }
}

/// Whether the file is among the system's headers of a toolchain, which may lie anywhere.
fn is_in_sysroot(file: &str) -> bool {
    let has_libc = |folder: &Path| LIBC_HEADERS.iter().all(|it| folder.join(it).is_file());
    let mut folders = Path::new(file).ancestors().skip(1);
    !file.ends_with(".rs")
        && (SYSROOT_FOLDERS.iter().any(|folder| file.contains(folder))
            || folders.any(|folder| folder.ends_with("include") && has_libc(folder)))
}

pub(crate) fn of(frame: &Frame) -> Origin {
    let path = name::segments(frame.name());
    let roots = match name::is_cpp(frame.name()) {
        true => STD_NAMESPACES,
        false => STD_CRATES,
    };
    let is_named_std = path.len() > 1 && roots.contains(&path[0].as_str());
    let module = frame.module_name();
    if is_std_file(frame.file())
        || (frame.location.is_none() && is_named_std)
        || runtime_frames::is_runtime(frame)
        // Like libtest, our own harness only calls the code that is of interest.
        || (path.len() > 1 && path[0] == "racewatch")
        || SHIMS.iter().any(|shim| frame.name().starts_with(shim))
        || is_c_library(frame)
        || CPP_LIBRARIES.iter().any(|lib| module.starts_with(lib))
    {
        return Origin::Std;
    }
    let file = frame.file();
    let package = in_registry(file).or_else(|| in_git_checkout(file));
    match package.or_else(|| vendored(file)) {
        Some((package, file)) => Origin::Dependency {
            package: package.to_owned(),
            file: file.to_owned(),
        },
        None => Origin::User,
    }
}

/// Whether the frame is of libc, the dynamic loader or the code that starts a program.
pub(crate) fn is_c_library(frame: &Frame) -> bool {
    let module = frame.module_name();
    frame.name() == "_start"
        || C_LIBRARIES
            .iter()
            .any(|library| module.starts_with(library))
}

/// Gives to std the frames that only their place in the stack shows to be start-up code.
pub(crate) fn mark_start_up(frames: &mut [Frame]) {
    let is_lang_start = |frame: &Frame| frame.name().starts_with("std::rt::lang_start");
    let is_thread_start = |frame: &Frame| frame.is_std() && frame.name().ends_with("thread_start");
    let start = doctest::runner_start(frames)
        .or_else(|| libtest::harness_start(frames))
        .or_else(|| {
            frames
                .iter()
                .position(|f| is_lang_start(f) || is_thread_start(f))
        });
    for frame in frames.iter_mut().skip(start.unwrap_or(usize::MAX)) {
        (frame.origin, frame.in_sysroot) = (Origin::Std, false);
    }
}

fn is_std_file(file: &str) -> bool {
    std_file(file).is_some()
        || SYSTEM_ROOTS.iter().any(|root| file.starts_with(root))
        || (COMPILER_FOLDERS.iter().any(|folder| file.contains(folder)) && !file.ends_with(".rs"))
        // Some toolchains give std's own files relative paths.
        || (file.strip_prefix("library/").and_then(|f| f.split_once("/src/")))
            .is_some_and(|(folder, _)| STD_CRATES.contains(&folder))
}

/// The path from `library/` on, if the file is in the Rust repository or in `rust-src`.
pub(crate) fn std_file(file: &str) -> Option<&str> {
    let at = file.find("/library/")?;
    let root = &file[..at];
    let is_std = root.starts_with("/rustc/")
        || root.ends_with("/rustlib/src/rust")
        || root.starts_with("/usr/src/rustc-");
    is_std.then(|| &file[at + 1..])
}

/// Splits `…/registry/src/REGISTRY/PACKAGE/FILE`.
fn in_registry(file: &str) -> Option<(&str, &str)> {
    let (_, rest) = file.rsplit_once("/registry/src/")?;
    let (package, file) = rest.split_once('/')?.1.split_once('/')?;
    // The user may well have a crate called `registry`, but no version in its folders' names.
    let mut versions = package.split('-').skip(1);
    let is_version = |text: &str| text.starts_with(char::is_numeric) && text.contains('.');
    versions.any(is_version).then_some((package, file))
}

/// Splits `…/git/checkouts/PACKAGE-HASH/COMMIT/FILE`.
fn in_git_checkout(file: &str) -> Option<(&str, &str)> {
    let (_, rest) = file.rsplit_once("/git/checkouts/")?;
    let (folder, rest) = rest.split_once('/')?;
    Some((folder.rsplit_once('-')?.0, rest.split_once('/')?.1))
}

/// Splits the path at the folder that `cargo vendor` made.
fn vendored(file: &str) -> Option<(&str, &str)> {
    let mut folders = Path::new(file).ancestors().skip(1);
    let root = folders.find(|folder| folder.join(".cargo-checksum.json").is_file())?;
    let within = Path::new(file).strip_prefix(root).ok()?;
    Some((root.file_name()?.to_str()?, within.to_str()?))
}
