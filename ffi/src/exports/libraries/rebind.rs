//! Leads modules' calls of a shared library through our wrappers, by changing their imports.
//!
//! Unlike a symbol of ours, that leaves links and `dlsym` as they were, and costs a program without
//! the library nothing. Of several copies of a library, the first is the one that is modelled.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use racewatch_abi::entry::FRAME_OF_STD;
use racewatch_rt::{SpinLock, rank};

use super::{deep_binding, hook, liburing, openmp};
use crate::exports::entry;
use crate::findings;
use crate::runtime::context::Inside;
use crate::sys::given::Given;
use crate::sys::imports::{Import, are_instrumented};
use crate::sys::scope::Scope;
use crate::sys::{host, module};

const LIBRARIES: [&Library; 4] = [
    &openmp::COMMON,
    &openmp::LIBGOMP,
    &openmp::LIBOMP,
    &liburing::LIBRARY,
];

/// How many words a wrapped function may take.
pub const WORDS: usize = 16;
const REGISTERS: usize = 6;

pub struct Wrapper {
    pub name: &'static CStr,
    /// None for a function that we only call.
    pub ours: Option<unsafe extern "C" fn()>,
    /// The function that it stands in front of, or 0.
    pub real: AtomicUsize,
}

impl Wrapper {
    /// Calls the real function, if the library has it.
    pub fn call(&self, arguments: &[usize]) -> Option<usize> {
        #[repr(C)]
        struct OnStack([usize; WORDS - REGISTERS]);
        type Real = extern "C" fn(usize, usize, usize, usize, usize, usize, OnStack) -> usize;
        let mut words = [0; WORDS];
        words[..arguments.len()].copy_from_slice(arguments);
        let [a, b, c, d, e, f, rest @ ..] = words;
        // SAFETY: it is null, or a function that takes only words and ignores those that are spare.
        let real = unsafe { std::mem::transmute::<usize, Option<Real>>(self.real.load(SeqCst)) };
        Some(real?(a, b, c, d, e, f, OnStack(rest)))
    }
}

/// A call that has come to a wrapper.
#[derive(Clone, Copy)]
pub struct Call {
    /// Those that the function does not take hold rubbish, as does the upper half of an `int`.
    pub words: [usize; WORDS],
    /// Stands for the wrapper, which has a frame of its own.
    pub pc: usize,
    pub caller: usize,
    wrapper: &'static Wrapper,
}

impl Call {
    pub fn name(&self) -> &CStr {
        self.wrapper.name
    }

    pub fn forward(&self) -> usize {
        self.wrapper.call(&self.words).unwrap_or(0)
    }

    pub fn pointer<T>(&self, place: usize) -> Given<T> {
        Given::in_register(self.words[place])
    }
}

/// The stack as `racewatch_around` leaves it.
#[repr(C)]
pub struct Stacked {
    registers: [usize; REGISTERS],
    caller: usize,
    rest: [usize; WORDS - REGISTERS],
}

// Calls the function in `r11` with a pointer to all arguments.
symbol!(
    "globl",
    "racewatch_around",
    [
        ".irp register, r9, r8, rcx, rdx, rsi, rdi",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov rdi, rsp",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call r11",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
    ],
);

#[inline(never)]
pub fn around(
    stacked: Given<Stacked>,
    wrapper: &'static Wrapper,
    pc: usize,
    handler: fn(Call) -> usize,
) -> usize {
    let word = |place| stacked.cast::<usize>().at(place).read_volatile();
    let words = std::array::from_fn(|place| word(place + usize::from(place >= REGISTERS)));
    let caller = word(REGISTERS);
    let depth = entry::enter(caller | FRAME_OF_STD);
    let result = handler(Call {
        words,
        pc,
        caller,
        wrapper,
    });
    hook::leave(depth);
    result
}

/// Defines the list `$list`, and for each name a module with its `WRAPPER`. A row reads:
///
/// | row | meaning |
/// |---|---|
/// | `around(handler) [names];` | `handler` gets the [`Call`], and makes it |
/// | `ahead(handler) [names];` | `handler` runs first and gets nothing, so any arguments will do |
/// | `only() [names];` | we only call them |
macro_rules! wrappers {
    ($list:ident: $($kind:ident $handler:tt [$($name:ident)+];)+) => {
        $($(
            #[allow(non_snake_case)]
            pub mod $name {
                use crate::exports::libraries::rebind::*;

                pub static WRAPPER: Wrapper = Wrapper {
                    name: named(concat!(stringify!($name), "\0")),
                    ours: OURS,
                    real: std::sync::atomic::AtomicUsize::new(0),
                };
                wrappers!(@ $kind $handler $name);
            }
        )+)+
        pub static $list: &[&crate::exports::libraries::rebind::Wrapper] = &[$($(&$name::WRAPPER,)+)+];
    };
    (@ only () $name:ident) => {
        const OURS: Option<unsafe extern "C" fn()> = None;
    };
    (@ around ($handler:ident) $name:ident) => {
        wrappers!(@ stub "racewatch_around" $name);
        extern "C" fn $name(stacked: crate::sys::given::Given<Stacked>) -> usize {
            around(stacked, &WRAPPER, $name as *const () as usize + 1, super::$handler)
        }
    };
    (@ ahead ($handler:ident) $name:ident) => {
        wrappers!(@ stub "racewatch_detour" $name);
        extern "C" fn $name() -> usize {
            super::$handler();
            WRAPPER.real.load(std::sync::atomic::Ordering::SeqCst)
        }
    };
    (@ stub $route:literal $name:ident) => {
        symbol!("globl", concat!("racewatch_wrapper_", stringify!($name)),
            ["lea r11, [rip + {0}]", concat!("jmp ", $route)], sym $name);
        unsafe extern "C" {
            #[link_name = concat!("racewatch_wrapper_", stringify!($name))]
            fn stub();
        }
        const OURS: Option<unsafe extern "C" fn()> = Some(stub);
    };
}

pub const fn named(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("it must end with a NUL"),
    }
}

pub struct Library {
    /// Parts of the names that its file may have.
    pub files: &'static [&'static str],
    /// A function that it has.
    pub marker: &'static CStr,
    /// One that it has not.
    pub lacks: Option<&'static CStr>,
    /// Its functions.
    pub entries: &'static [&'static [&'static Wrapper]],
    /// Functions of libc, as the modules that need it call them.
    pub beside: &'static [&'static Wrapper],
    /// Functions of libc, as it calls them.
    pub inside: &'static [&'static Wrapper],
}

#[derive(Default)]
struct Adopted {
    modules: Vec<Range<usize>>,
    /// The module of each of the `LIBRARIES`.
    copies: [Option<Range<usize>>; LIBRARIES.len()],
}

static ADOPTED: SpinLock<Option<Adopted>, rank::Library> = SpinLock::new(None);

/// A loaded module, whose imports can be changed.
pub struct Importer {
    pub scope: Scope,
    pub imports: Vec<Import>,
}

impl Importer {
    fn at(address: usize) -> Self {
        Self {
            scope: Scope::at(address),
            imports: module::at(address, |it| it.imports()).unwrap_or_default(),
        }
    }

    fn bind<'w>(&self, wrappers: impl Iterator<Item = &'w &'w Wrapper>) {
        let named: BTreeMap<_, _> = wrappers.map(|it| (it.name, it)).collect();
        for import in &self.imports {
            let Some(wrapper) = named.get(import.name()) else {
                continue;
            };
            let real = wrapper.real.load(SeqCst);
            let is_same = real != 0 && real == self.scope.find(wrapper.name);
            if let Some(ours) = wrapper.ours.filter(|_| is_same) {
                // SAFETY: the wrapper passes the call on to the function that the module would get.
                unsafe { import.bind(ours as usize) };
            }
        }
    }
}

impl Library {
    fn entries(&self) -> impl Iterator<Item = &'static &'static Wrapper> {
        self.entries.iter().copied().flatten()
    }

    /// Makes the copy that `scope` leads to the one that is modelled.
    fn choose(&self, scope: Scope) -> Option<Range<usize>> {
        let copy = module::at(scope.find(self.marker), |it| it.addresses())?;
        let find = |name| Some(scope.find(name)).filter(|it| copy.contains(it));
        if self.lacks.and_then(find).is_some() {
            return None;
        }
        for wrapper in self.entries() {
            (wrapper.real).store(find(wrapper.name).unwrap_or(0), SeqCst);
        }
        for wrapper in self.beside.iter().chain(self.inside) {
            wrapper.real.store(Scope::OWN.find(wrapper.name), SeqCst);
        }
        Importer::at(copy.start).bind(self.inside.iter());
        let path = module::at(copy.start, |it| it.path.to_string_lossy().into_owned())?;
        let name = path.rsplit('/').next()?.split(".so").next()?;
        findings::note_model(name.to_owned().leak(), true);
        Some(copy)
    }
}

/// Sees to the modules that have come since the last call, which `is_deep` if they have come with
/// `RTLD_DEEPBIND`. All have been relocated, and none can go meanwhile.
pub fn adopt(_: Inside, is_deep: bool) {
    // It is not held during a call of the loader, which may wait for another thread.
    let mut adopted = ADOPTED.lock().take().unwrap_or_default();
    let (mut modules, mut are_needed) = (Vec::new(), [false; LIBRARIES.len()]);
    module::each(|module| {
        modules.push(module.addresses());
        for (is_needed, library) in are_needed.iter_mut().zip(LIBRARIES) {
            *is_needed |= module.needs(library.files);
        }
    });
    for copy in &mut adopted.copies {
        copy.take_if(|copy| !modules.contains(copy));
    }
    let is_wanted = is_deep || are_needed.contains(&true);
    for module in (modules.iter()).filter(|it| is_wanted && !adopted.modules.contains(it)) {
        let importer = Importer::at(module.start);
        if is_deep {
            deep_binding::mend(&importer);
        }
        // A host's packages bring copies of their own, and nothing is reported of them.
        if host::is_one() && !are_instrumented(&importer.imports) {
            continue;
        }
        for ((library, copy), _) in (LIBRARIES.iter().zip(&mut adopted.copies))
            .zip(are_needed)
            .filter(|it| it.1)
        {
            if copy.is_none() {
                *copy = library.choose(importer.scope);
            }
            if copy.is_some() {
                importer.bind(library.entries());
                if module::at(module.start, |it| it.needs(library.files)) == Some(true) {
                    importer.bind(library.beside.iter());
                }
            }
        }
        // SAFETY: it has no preconditions. It drops the message of a look-up that has failed.
        unsafe { libc::dlerror() };
    }
    adopted.modules = modules;
    *ADOPTED.lock() = Some(adopted);
}
