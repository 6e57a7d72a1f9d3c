//! The link step: stands between rustc and the C driver, and turns bitcode into checked code.

mod archive;
mod arguments;
mod input;
mod jobs;
mod own_names;
mod recompile;
pub mod response;
mod search;
mod unseen;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context as _, Result};

use crate::LinkConfig;
use crate::cache::Cache;
use crate::file;
use crate::pass::Output;
use crate::toolchain::Library;
use crate::unit::{Checker, Unit};
pub use archive::instrument_archive;
use arguments::Arguments;
use input::Input;

/// The files that a link names.
pub struct Inputs(Vec<PathBuf>);

impl Inputs {
    /// Finds them as `driver` would.
    pub fn find(arguments: &[OsString], driver: &Command) -> Self {
        Self(search::inputs(arguments, driver))
    }

    /// The object to link in place of `runtime`, whose interceptors have the names that suit them.
    pub fn runtime(&self, runtime: &Path) -> Result<PathBuf> {
        own_names::runtime_for(runtime, &self.0)
    }

    /// The arguments that mark the program with the names of those that are not instrumented.
    pub fn marks(&self) -> Vec<OsString> {
        unseen::marks(&self.0)
    }
}

/// Instruments the bitcode among rustc's linker `arguments`, and runs the real linker.
pub fn link(config: &LinkConfig, arguments: &[OsString]) -> Result<ExitStatus> {
    link_for(Checker::Racewatch, config, arguments)
}

/// The same with LLVM's stock TSan pass, for the benchmarks. The runtime is TSan's archive.
#[doc(hidden)]
pub fn link_for_tsan(config: &LinkConfig, arguments: &[OsString]) -> Result<ExitStatus> {
    link_for(Checker::Tsan, config, arguments)
}

fn link_for(checker: Checker, config: &LinkConfig, arguments: &[OsString]) -> Result<ExitStatus> {
    // First, while the descriptors that the environment names cannot be files of our own.
    let jobserver = jobs::inherited_jobserver();
    let mut arguments = response::expand(arguments)?;
    let _bitcode = recompile::replace_machine_code(&mut arguments)?;
    let Arguments {
        mut list,
        files,
        settings,
    } = Arguments::parse(arguments)?;

    let mut mapped = Vec::new();
    for position in files {
        let path = Path::new(&list[position]);
        // The driver has its own words for a file that is missing.
        if path.is_file() {
            mapped.push((position, path.to_owned(), file::map(path)?));
        }
    }
    let (inputs, mut units) = input::read(&mapped, &settings, &config.sysroot)?;
    units.iter_mut().for_each(|unit| unit.checker = checker);
    let objects = Objects::provide(config, jobserver, &units)?;

    let named = Inputs::find(&list, &Command::new(&config.linker));
    let workspace = objects.cache.workspace();
    let mut replaced: Vec<_> = list.drain(..).map(Some).collect();
    for input in &inputs {
        let Input { position, .. } = *input;
        replaced[position] = input.write(workspace, &objects.paths)?.map(Into::into);
    }
    if checker == Checker::Tsan {
        list.push("-Wl,--whole-archive".into());
        list.push(config.runtime_object.clone().into());
        list.push("-Wl,--no-whole-archive".into());
    } else if settings.output == Output::Executable {
        list.push(named.runtime(&config.runtime_object)?.into());
        // For instrumented libraries that the program loads.
        let mut export = OsString::from("--dynamic-list=");
        export.push(&config.exports);
        list.extend(["-Xlinker".into(), export]);
    }
    list.extend(named.marks());
    list.extend(replaced.into_iter().flatten());

    let status = Command::new(&config.linker)
        .args(response::fit(list, workspace)?)
        .status()
        .with_context(|| format!("cannot run the linker {:?}", config.linker))?;
    objects.finish(config)?;
    Ok(status)
}

/// The instrumented objects of some units. They last as long as this does.
struct Objects {
    cache: Cache,
    /// In the order of the units.
    paths: Vec<PathBuf>,
    /// Whether the cache has grown by them.
    are_new: bool,
}

impl Objects {
    fn provide(
        config: &LinkConfig,
        jobserver: Option<jobserver::Client>,
        units: &[Unit<'_>],
    ) -> Result<Self> {
        let library = Library::find(&config.sysroot)?;
        let cache = Cache::open(&config.cache_dir)
            .with_context(|| format!("cannot open the cache in {}", config.cache_dir.display()))?;
        let identity = library.identity()?;
        let keys: Vec<_> = units.iter().map(|unit| unit.key(&identity)).collect();
        let compiled = jobs::provide(config, &library, &cache, jobserver, units, &keys)?;
        Ok(Self {
            paths: keys.iter().map(|key| cache.path(key)).collect(),
            cache,
            are_new: compiled > 0,
        })
    }

    fn finish(self, config: &LinkConfig) -> Result<()> {
        if self.are_new {
            let trimmed = self.cache.trim(config.cache_limit);
            trimmed.context("cannot trim the cache")?;
        }
        Ok(())
    }
}
