//! GNU's C++ library: its counts of references, and the caches of its locales.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use iced_x86::{Instruction, OpKind};
use racewatch_rt::Ignore;

use super::cxx;
use super::hook::{acquire, ignoring, release};
use super::locked::{Role, loads_field};
use super::model::{Library, Model, Place};
use crate::runtime::context::{with_runtime, with_thread};

/// Each copy of the library has this function.
pub const MARK: &str = "_ZN9__gnu_cxx27__verbose_terminate_handlerEv";

pub const MODEL: Model = Model {
    names: &["libstdc++"],
    is_linked: with_any_of!("_ZN9__gnu_cxx27__verbose_terminate_handlerEv"),
    prefixes: cxx::PREFIXES,
    prepare,
};

fn prepare(library: &mut Library) {
    library.hook(LOCALES);
    library.watch(0..0, &[cxx::ACCESSORS, STRINGS].concat(), role);
}

/// The members of the copy-on-write strings that may change one.
const STRINGS: &[&str] = &["_ZNSs", "_ZNSbIw"];
/// Where a string's count lies, seen from its characters.
const STRING_COUNT: i64 = -8;
/// Where a `shared_ptr`'s two counts lie in their block, and what they are for a sole owner.
const POINTER_COUNTS: i64 = 8;
const BOTH_ONE: u64 = 1 << 32 | 1;

fn role(place: &Place) -> Option<Role> {
    let asks_if_sole =
        |it: &Instruction| it.op1_kind() == OpKind::Immediate64 && it.immediate64() == BOTH_ONE;
    if loads_field(place.instruction, STRING_COUNT, 4) && place.function.is_named(STRINGS) {
        Some(Role::Check { sole: 0 })
    } else if loads_field(place.instruction, POINTER_COUNTS, 8)
        && place.code.iter().any(asks_if_sole)
    {
        Some(Role::Check {
            sole: BOTH_ONE as i64,
        })
    } else {
        cxx::role(place)
    }
}

/// `ctype<char>` remembers what `widen` and `narrow` have answered. Any thread fills that in, and
/// all write the same. These are the bytes from `_M_widen_ok` to `_M_narrow_ok`.
fn declare_tables(facet: usize) {
    with_thread(|thread| thread.declare_benign(facet + 56..facet + 570));
}

/// The program has set a global locale. Its address stands for that locale.
static HAS_GLOBAL: AtomicBool = AtomicBool::new(false);

hooks! { LOCALES:
    // Then each stream copies it under one lock, but follows only the call that has set it.
    fn global as "_ZNSt6locale6globalERKS_" (old: usize, new: usize) -> usize = |real, _| {
        release(HAS_GLOBAL.as_ptr().addr());
        HAS_GLOBAL.store(true, SeqCst);
        real(old, new)
    };
    fn locale as "_ZNSt6localeC1Ev" (copy: usize) = |real, _| {
        if !HAS_GLOBAL.load(SeqCst) {
            return real(copy);
        }
        ignoring(&[Ignore::Sync], || real(copy));
        acquire(HAS_GLOBAL.as_ptr().addr());
    };

    fn ctype as "_ZNSt5ctypeIcEC2EPKtbm" "_ZNSt5ctypeIcEC2EP15__locale_structPKtbm"
        (facet: usize, first: usize, second: usize, third: usize, fourth: usize) = |real, _| {
        real(facet, first, second, third, fourth);
        declare_tables(facet);
    };

    // The first thread that formats with a locale fills a cache for it. The others find that by a
    // plain load, so it has no past.
    fn _M_cache as
        "_ZNSt16__numpunct_cacheIcE8_M_cacheERKSt6locale"
        "_ZNSt16__numpunct_cacheIwE8_M_cacheERKSt6locale"
        "_ZNSt18__moneypunct_cacheIcLb0EE8_M_cacheERKSt6locale"
        "_ZNSt18__moneypunct_cacheIcLb1EE8_M_cacheERKSt6locale"
        "_ZNSt18__moneypunct_cacheIwLb0EE8_M_cacheERKSt6locale"
        "_ZNSt18__moneypunct_cacheIwLb1EE8_M_cacheERKSt6locale"
        (cache: usize, locale: usize) = |real, _| ignoring(&[Ignore::Accesses], || real(cache, locale));

    // Its lock is one for all locales.
    fn _M_install_cache as "_ZNSt6locale5_Impl16_M_install_cacheEPKNS_5facetEm"
        (locale: usize, cache: usize, index: usize) = |real, _| {
        with_runtime(|inside| {
            let size = inside.detector.block_size(cache).unwrap_or(0);
            inside.detector.forget(cache..cache + size);
        });
        ignoring(&[Ignore::Sync], || real(locale, cache, index))
    };
}
