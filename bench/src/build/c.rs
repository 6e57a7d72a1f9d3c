//! The C and C++ workloads.

use super::libraries::Library;
use super::{BENCH, Builder, Variant, ask, run};
use crate::suite::{Case, Toolchain};
use anyhow::Result;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;

const FLAGS: [&str; 3] = ["-O2", "-g1", "-pthread"];

pub fn compiler(builder: &Builder, toolchain: Toolchain) -> &str {
    match toolchain {
        Toolchain::Gcc | Toolchain::StandIn => "gcc",
        Toolchain::ClangCpp => &builder.clang_cpp,
        _ => &builder.clang,
    }
}

fn has_our_pass(variant: Variant, toolchain: Toolchain) -> bool {
    variant == Variant::Racewatch && matches!(toolchain, Toolchain::ClangPass | Toolchain::ClangCpp)
}

/// The stand-in needs no build of its own.
fn built_as(variant: Variant, toolchain: Toolchain) -> Variant {
    match (variant, toolchain) {
        (Variant::Racewatch, Toolchain::StandIn) => Variant::Tsan,
        _ => variant,
    }
}

pub fn directory(builder: &Builder, variant: Variant, toolchain: Toolchain) -> PathBuf {
    let variant = built_as(variant, toolchain);
    let family = match toolchain {
        Toolchain::Gcc | Toolchain::StandIn => "gcc",
        _ if has_our_pass(variant, toolchain) => "clang-pass",
        _ => "clang",
    };
    builder.output.join("c").join(family).join(variant.name())
}

fn command(builder: &Builder, variant: Variant, toolchain: Toolchain) -> Command {
    let compiler = compiler(builder, toolchain);
    let (driver, variable, standard) = match toolchain {
        Toolchain::ClangCpp => ("c++", "RACEWATCH_CXX", Some("-std=c++20")),
        _ => ("cc", "RACEWATCH_CC", None),
    };
    let mut command = Command::new(compiler);
    if variant == Variant::Tsan {
        command.arg("-fsanitize=thread");
    } else if variant == Variant::Racewatch {
        let pass = match has_our_pass(variant, toolchain) {
            true => "racewatch",
            false => "compiler",
        };
        command = Command::new(&builder.racewatch);
        command.arg(driver).env(variable, compiler);
        command.env("RACEWATCH_C_PASS", pass);
    }
    command.args(FLAGS).args(standard);
    command
}

/// A hash of the tools that objects depend on.
fn tools(builder: &Builder, variant: Variant, toolchain: Toolchain) -> Result<DefaultHasher> {
    let mut key = DefaultHasher::new();
    (FLAGS, builder.version(toolchain)?).hash(&mut key);
    if has_our_pass(variant, toolchain) {
        fs::read(&builder.racewatch)?.hash(&mut key);
    } else if variant == Variant::Racewatch {
        let mut config = Command::new(&builder.racewatch);
        config.env("RACEWATCH_CC", compiler(builder, toolchain));
        // The directory of our header is named after the runtime, which objects do not depend on.
        let flags = ask(config.args(["config", "--cflags"]))?;
        let flags = flags.split(' ').filter(|flag| !flag.contains('/'));
        flags.for_each(|flag| flag.hash(&mut key));
    }
    Ok(key)
}

pub fn build(builder: &Builder, variant: Variant, case: &Case) -> Result<()> {
    let variant = built_as(variant, case.toolchain);
    let library = Library::of(case.program, builder)?;
    let command = || command(builder, variant, case.toolchain);
    let directory = directory(builder, variant, case.toolchain);
    let mut key = tools(builder, variant, case.toolchain)?;
    (&library.sources, &library.flags).hash(&mut key);

    // Compiles `sources` into `folder`, unless that was last done under `key`. Gives the objects.
    let compile = |folder: PathBuf, sources: &[PathBuf], key: u64| -> Result<Vec<PathBuf>> {
        let object = |source: &PathBuf| {
            let name = source.file_name().unwrap_or_default();
            folder.join(name).with_extension("o")
        };
        let (stamp, key) = (folder.join("key"), key.to_string());
        if !sources.is_empty() && fs::read_to_string(&stamp).ok().as_ref() != Some(&key) {
            eprintln!("building {}", folder.display());
            fs::create_dir_all(&folder)?;
            fs::write(&stamp, "")?;
            in_parallel(sources, |source| {
                let mut command = command();
                command.args(&library.flags).arg("-c").arg(source);
                run(command.arg("-o").arg(object(source)))
            })?;
            fs::write(stamp, key)?;
        }
        Ok(sources.iter().map(object).collect())
    };

    let mut link = command();
    let folder = directory.join(format!("lib{}.d", library.name));
    link.args(compile(folder, &library.sources, key.finish())?);

    let own = Path::new(BENCH).join("c");
    let source = own.join(case.program).with_extension(match case.toolchain {
        Toolchain::ClangCpp => "cpp",
        _ => "c",
    });
    (fs::read(&source)?, fs::read(own.join("workload.h"))?).hash(&mut key);
    let folder = directory.join(format!("{}.d", case.program));
    link.args(compile(folder, &[source], key.finish())?);
    run(link.args(["-lm", "-o"]).arg(directory.join(case.program)))
}

fn in_parallel(sources: &[PathBuf], work: impl Fn(&PathBuf) -> Result<()> + Sync) -> Result<()> {
    let queue = Mutex::new(sources.iter());
    let next = || queue.lock().expect("`next` does not panic").next();
    let cores = thread::available_parallelism()?.get();
    thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| std::iter::from_fn(next).try_for_each(&work));
        let workers: Vec<_> = (0..cores).map(spawn).collect();
        (workers.into_iter()).try_for_each(|worker| worker.join().expect("a worker panicked"))
    })
}
