//! The functions that a program may define for the runtime to call.
//!
//! As in TSan each has a weak default, which a debugger can break on.

use std::ffi::{c_char, c_int, c_void};

use super::failure::last_words;
use super::given::Given;

/// Defines each `$symbol`, and `$name()`, which gives the function that has replaced it.
macro_rules! overridable {
    ($($name:ident: $symbol:ident $type:ty = $default:path;)+) => {$(
        symbol!("weak", stringify!($symbol), [
            concat!(".globl racewatch_default_", stringify!($name)),
            concat!(".hidden racewatch_default_", stringify!($name)),
            concat!("racewatch_default_", stringify!($name), ":"),
            "jmp {0}",
        ], sym $default);

        #[inline(always)]
        pub fn $name() -> Option<$type> {
            let (linked, default): ($type, usize);
            // SAFETY: the symbol is defined, and the program vouches for the type of its own.
            unsafe {
                std::arch::asm!(
                    concat!("mov {0}, [rip + ", stringify!($symbol), "@GOTPCREL]"),
                    concat!("lea {1}, [rip + racewatch_default_", stringify!($name), "]"),
                    out(reg) linked,
                    out(reg) default,
                    options(pure, nomem, nostack),
                );
            }
            (linked as usize != default).then_some(linked)
        }
    )+};
}

pub type Text = extern "C" fn() -> *const c_char;
pub type Print = extern "C" fn(*const c_char);
pub type OnReport = extern "C" fn(*const c_void);
pub type OnMalloc = extern "C" fn(Given, usize);
pub type OnFree = extern "C" fn(Given);
type OnComparison = extern "C" fn(usize, Given<u8>, Given<u8>, c_int);
type OnLimitedComparison = extern "C" fn(usize, Given<u8>, Given<u8>, usize, c_int);
type OnSearch = extern "C" fn(usize, Given<u8>, Given<u8>, Given<u8>);

extern "C" fn nothing() -> c_int {
    0
}

extern "C" fn no_text() -> *const c_char {
    c"".as_ptr()
}

extern "C" fn same(failed: bool) -> c_int {
    failed.into()
}

/// UBSan's runtime prints its summaries through this.
extern "C" fn print_line(text: Given<c_char>) {
    let text = text.text().and_then(|text| text.to_str().ok());
    last_words(format_args!("{}", text.unwrap_or_default()));
}

overridable! {
    default_options: __tsan_default_options Text = no_text;
    default_suppressions: __tsan_default_suppressions Text = no_text;
    on_initialize: __tsan_on_initialize extern "C" fn() = nothing;
    on_initialize_in_cxx: _ZN6__tsan12OnInitializeEv extern "C" fn() = nothing;
    on_finalize: __tsan_on_finalize extern "C" fn(c_int) -> c_int = same;
    on_finalize_in_cxx: _ZN6__tsan10OnFinalizeEb extern "C" fn(bool) -> bool = same;
    on_report: __tsan_on_report OnReport = nothing;
    on_print: __sanitizer_on_print Print = nothing;
    on_summary: __sanitizer_report_error_summary Print = print_line;

    on_malloc: __sanitizer_malloc_hook OnMalloc = nothing;
    on_free: __sanitizer_free_hook OnFree = nothing;
    ignores_free: __sanitizer_ignore_free_hook extern "C" fn(Given) -> c_int = nothing;

    memcmp: __sanitizer_weak_hook_memcmp OnLimitedComparison = nothing;
    strncmp: __sanitizer_weak_hook_strncmp OnLimitedComparison = nothing;
    strncasecmp: __sanitizer_weak_hook_strncasecmp OnLimitedComparison = nothing;
    strcmp: __sanitizer_weak_hook_strcmp OnComparison = nothing;
    strcasecmp: __sanitizer_weak_hook_strcasecmp OnComparison = nothing;
    strstr: __sanitizer_weak_hook_strstr OnSearch = nothing;
    strcasestr: __sanitizer_weak_hook_strcasestr OnSearch = nothing;
    memmem: __sanitizer_weak_hook_memmem
        extern "C" fn(usize, Given<u8>, usize, Given<u8>, usize, Given<u8>) = nothing;
}
