//! Where the options and the suppressions come from.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use racewatch_abi::options::{Format, Loaded, Options, Source};
use racewatch_report::{Baseline, Reporter, SuppressionError, Suppressions};

use crate::findings::{self, hooks};
use crate::runtime::process::{fail, findings_file};

/// The name of gcc's runtime, for which ours can stand in.
const TSAN_LIBRARY: &[u8] = b"libtsan.so.2";

/// Reads the options, given a way to read the environment. It runs before libc's constructors.
pub fn load(variable: impl Fn(&str) -> Option<&'static CStr>) -> Options {
    let mut loaded = Loaded::default();
    if stands_in_for_tsan() {
        loaded.options.format = Format::Tsan;
    }
    for source in [Source::Hook, Source::TsanVariable, Source::Variable] {
        let text = match source {
            Source::Hook => hooks::default_options(),
            _ => variable(source.name()),
        };
        let outcome = loaded.apply(source, &text.unwrap_or_default().to_string_lossy());
        outcome.unwrap_or_else(|error| fail(format_args!("{error}")));
    }

    let reporter = Reporter::new(&loaded.options, findings_file());
    loaded.warnings().for_each(|warning| reporter.warn(warning));
    if loaded.options.help {
        reporter.print_help();
    }
    let suppressions = suppressions(&loaded.options);
    findings::suppress(suppressions.unwrap_or_else(|error| fail(format_args!("{error}"))));
    loaded.options
}

fn suppressions(options: &Options) -> Result<Suppressions, SuppressionError> {
    let mut suppressions = Suppressions::default();
    if !options.suppressions.is_empty() {
        suppressions.add_file(&options.suppressions)?;
    }
    if let Some(text) = hooks::default_suppressions() {
        suppressions.add_text("__tsan_default_suppressions()", text.to_bytes())?;
    }
    if !options.baseline.is_empty() {
        suppressions.add_baseline(&Baseline::read(&options.baseline)?);
    }
    Ok(suppressions)
}

fn stands_in_for_tsan() -> bool {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: on success `dladdr` fills in the description, with a path that is a C string.
    let path = unsafe {
        let found = libc::dladdr(stands_in_for_tsan as *const _, info.as_mut_ptr()) != 0;
        let path = found.then(|| info.assume_init().dli_fname);
        path.filter(|path| !path.is_null())
            .map(|path| CStr::from_ptr(path))
    };
    let mut parts = path
        .unwrap_or_default()
        .to_bytes()
        .rsplit(|&byte| byte == b'/');
    parts.next() == Some(TSAN_LIBRARY)
}
