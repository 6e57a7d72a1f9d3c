//! Finds the files that a link's arguments name, as the driver and the linker would.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub const LIBC: &str = "libc.so.6";
/// Options whose value may be the next argument.
const TAKES_VALUE: [&str; 5] = ["-L", "-l", "-B", "-o", "--sysroot"];
/// GNU ld looks here, though the driver does not say so.
const LOCAL: [&str; 3] = [
    "/usr/local/lib/x86_64-linux-gnu",
    "/usr/local/lib64",
    "/usr/local/lib",
];

/// The files that are named by path or by `-l`, and the C library.
pub fn inputs(arguments: &[OsString], driver: &Command) -> Vec<PathBuf> {
    let mut words = words(arguments);
    words.push(format!("-l:{LIBC}"));
    let given = words.iter().filter_map(|word| word.strip_prefix("-L"));
    let given: Vec<_> = given.map(PathBuf::from).collect();
    let system = system_directories(driver, &words);
    let (mut inputs, mut is_static, mut states) = (Vec::new(), false, Vec::new());
    for word in &words {
        match (word.as_str(), word.strip_prefix("-l")) {
            ("-Bstatic" | "-dn" | "-non_shared", _) => is_static = true,
            ("-Bdynamic" | "-dy" | "-call_shared", _) => is_static = false,
            ("--push-state", _) => states.push(is_static),
            ("--pop-state", _) => is_static = states.pop().unwrap_or_default(),
            (_, Some(name)) => {
                let files = match name.strip_prefix(':') {
                    Some(file) => vec![file.to_owned()],
                    None if is_static => vec![format!("lib{name}.a")],
                    None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
                };
                let find = |directories: &[PathBuf]| {
                    (directories.iter())
                        .flat_map(|directory| files.iter().map(|file| directory.join(file)))
                        .find(|path| path.is_file())
                };
                inputs.extend(find(&given).or_else(|| find(&system)));
            }
            (path, _) if !path.starts_with('-') => inputs.push(path.into()),
            _ => {}
        }
    }
    inputs
}

/// The driver's arguments and the linker's in one row, with values joined to their options.
fn words(arguments: &[OsString]) -> Vec<String> {
    let arguments = arguments.iter().filter_map(|argument| argument.to_str());
    let arguments = arguments.filter(|&argument| argument != "-Xlinker");
    let mut words = Vec::<String>::new();
    for argument in arguments {
        let parts = argument.strip_prefix("-Wl,").map(|list| list.split(','));
        for word in parts.map_or(vec![argument], Iterator::collect) {
            match words
                .last_mut()
                .filter(|last| TAKES_VALUE.contains(&last.as_str()))
            {
                Some(option) if option == "--sysroot" => *option += &format!("={word}"),
                Some(option) => option.push_str(word),
                None => words.push(word.to_owned()),
            }
        }
    }
    words
}

/// These follow `LIBRARY_PATH` and the compiler's own sysroot.
fn system_directories(driver: &Command, words: &[String]) -> Vec<PathBuf> {
    let mut command = Command::new(driver.get_program());
    command.args(driver.get_args()).arg("-print-search-dirs");
    command.envs(
        driver
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    command.args(words.iter().filter(|word| word.starts_with("--sysroot=")));
    // A driver that cannot be run fails the link itself.
    let output = command.env("LC_ALL", "C").stdin(Stdio::null()).output();
    let output = output.map(|output| output.stdout).unwrap_or_default();
    let text = String::from_utf8_lossy(&output);
    let list = text
        .lines()
        .find_map(|line| line.strip_prefix("libraries: ="));
    // clang leaves these out of its list.
    let chosen = std::env::var("LIBRARY_PATH").unwrap_or_default();
    let listed = list.unwrap_or_default().split(':').chain(chosen.split(':'));
    listed
        .filter(|path| !path.is_empty())
        .chain(LOCAL)
        .map(PathBuf::from)
        .collect()
}
