//! LLVM's C++ library: its counts of references, `call_once`, and the standard streams.

use racewatch_rt::Ignore;

use super::hook::{acquire_word, ignoring, release_word, set_ignoring};
use super::locked::{Role, loads_field};
use super::model::{Library, Model, Place};
use super::{cxx, statics};
use crate::runtime::context::with_thread;
use crate::sys::given::Given;
use crate::sys::unwinder::finally;

pub const MODEL: Model = Model {
    names: &["libc++", "libc++abi"],
    is_linked: with_any_of!(
        "__cxa_increment_exception_refcount"
        "_ZNSt3__119__shared_weak_count14__release_weakEv"
        "_ZNSt3__111__call_onceERVmPvPFvS2_E"
    ),
    prefixes: cxx::PREFIXES,
    prepare,
};

fn prepare(library: &mut Library) {
    library.hook(HOOKS);
    library.watch(0..0, cxx::ACCESSORS, role);
}

/// Where the count of `weak_ptr`s lies in their block.
const WEAK_COUNT: i64 = 16;

fn role(place: &Place) -> Option<Role> {
    let drops_weak =
        || (place.function).is_named(&["_ZNSt3__119__shared_weak_count14__release_weak"]);
    match loads_field(place.instruction, WEAK_COUNT, 8) && drops_weak() {
        true => Some(Role::Check { sole: 0 }),
        false => cxx::role(place),
    }
}

type Routine = extern "C" fn(Given);

#[derive(Clone, Copy)]
struct Once {
    flag: usize,
    argument: Given,
    routine: Routine,
    pc: usize,
}

/// An attempt that throws happens before the next one too.
extern "C" fn attempt(once: Given) {
    let Once {
        flag,
        argument,
        routine,
        pc,
    } = once.cast().read();
    set_ignoring(&[Ignore::Sync], false);
    acquire_word(flag, size_of::<usize>(), pc);
    finally(
        || routine(argument),
        || {
            release_word(flag, size_of::<usize>(), pc);
            set_ignoring(&[Ignore::Sync], true);
        },
    );
}

/// How far a stream's `ios_base` lies from its start, at most.
const STREAM_HEAD: usize = 16;

/// Threads may use the standard streams at once ([iostream.objects.overview]), though each use
/// sets the width and the state, and the first the fill.
fn declare_if_standard(base: usize) {
    let streams = [
        linked_address!("_ZNSt3__13cinE"),
        linked_address!("_ZNSt3__14coutE"),
        linked_address!("_ZNSt3__14cerrE"),
        linked_address!("_ZNSt3__14clogE"),
        linked_address!("_ZNSt3__14wcinE"),
        linked_address!("_ZNSt3__15wcoutE"),
        linked_address!("_ZNSt3__15wcerrE"),
        linked_address!("_ZNSt3__15wclogE"),
    ];
    // The link has those of a static library, and those that were copied into the executable.
    let is_linked = |&start: &usize| (start..=start + STREAM_HEAD).contains(&base);
    if statics::is_own(base) || streams.iter().any(is_linked) {
        with_thread(|thread| {
            thread.declare_benign(base + 24..base + 36);
            thread.declare_benign(base + 144..base + 152);
        });
    }
}

hooks! { HOOKS:
    // Its lock is one for all flags.
    fn call_once as "_ZNSt3__111__call_onceERVmPvPFvS2_E" (flag: usize, argument: Given, routine: Routine) = |real, pc| {
        let mut once = Once { flag, argument, routine, pc };
        ignoring(&[Ignore::Sync], || real(flag, Given::of(&mut once).cast(), attempt));
        acquire_word(flag, size_of::<usize>(), pc);
    };

    // They read a named locale through `localeconv`, whose result is one for all threads.
    fn read_locale as
        "_ZNSt3__115numpunct_bynameIcE6__initEPKc"
        "_ZNSt3__115numpunct_bynameIwE6__initEPKc"
        "_ZNSt3__115numpunct_bynameIcEC1EPKcm"
        "_ZNSt3__115numpunct_bynameIwEC1EPKcm"
        "_ZNSt3__115numpunct_bynameIcEC1ERKNS_12basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEEEm"
        "_ZNSt3__115numpunct_bynameIwEC1ERKNS_12basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEEEm"
        "_ZNSt3__117moneypunct_bynameIcLb0EE4initEPKc"
        "_ZNSt3__117moneypunct_bynameIcLb1EE4initEPKc"
        "_ZNSt3__117moneypunct_bynameIwLb0EE4initEPKc"
        "_ZNSt3__117moneypunct_bynameIwLb1EE4initEPKc"
        (facet: usize, name: usize, references: usize)
        = |real, _| ignoring(&[Ignore::Accesses], || real(facet, name, references));

    fn init as "_ZNSt3__18ios_base4initEPv" (base: usize, buffer: usize) = |real, _| {
        real(base, buffer);
        declare_if_standard(base);
    };
}
