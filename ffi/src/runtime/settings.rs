//! Where the options come from.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use racewatch_abi::options::{Format, Loaded, Source};

use super::run::variable;
use crate::sys::failure::fail;

/// The name of gcc's runtime, for which ours can stand in.
const TSAN_LIBRARY: &[u8] = b"libtsan.so.2";

/// Reads the program's `defaults`, and then the environment.
pub fn load(defaults: Option<&CStr>) -> Loaded {
    let mut loaded = Loaded::default();
    if stands_in_for_tsan() {
        loaded.options.format = Format::Tsan;
    }
    for source in [Source::Hook, Source::TsanVariable, Source::Variable] {
        let text = match source {
            Source::Hook => defaults,
            _ => variable(source.name()),
        };
        let outcome = loaded.apply(source, &text.unwrap_or_default().to_string_lossy());
        outcome.unwrap_or_else(|error| fail(format_args!("{error}")));
    }
    loaded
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
