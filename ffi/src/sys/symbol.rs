//! Macros that define the runtime's symbols.
//!
//! Stable Rust cannot read a function's return address, so each symbol is two instructions of
//! assembly that pass it on as one more argument.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// A return address. It travels as a float, in `xmm0`, so that the other arguments stay in place.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Caller(f64);

impl Caller {
    pub fn at(pc: usize) -> Self {
        Self(f64::from_bits(pc as u64))
    }

    #[inline(always)]
    pub fn pc(self) -> usize {
        self.0.to_bits() as usize
    }
}

/// Defines the function `$symbol` in assembly, with `$binding` as `globl` or `weak`.
macro_rules! symbol {
    ($binding:literal, $symbol:expr, [$($line:expr),+ $(,)?], $($operand:tt)*) => {
        std::arch::global_asm!(
            concat!(".pushsection .text.", $symbol, ",\"ax\",@progbits"),
            ".p2align 4",
            concat!(".", $binding, " ", $symbol),
            concat!(".type ", $symbol, ",@function"),
            concat!($symbol, ":"),
            ".cfi_startproc",
            $($line,)+
            ".cfi_endproc",
            concat!(".size ", $symbol, ", . - ", $symbol),
            ".popsection",
            $($operand)*
        );
    };
}

/// Exports `$function`, whose last argument is a [`Caller`], as `$symbol`.
macro_rules! export {
    ($binding:literal, $symbol:expr, $function:path) => {
        symbol!($binding, $symbol, ["movq xmm0, [rsp]", "jmp {0}"], sym $function);
    };
}

/// The [`Next`] of a function. All lie in one section, where [`look_up_all`] finds them.
///
/// With `as fn(…)` it gives the function, whose type must be libc's with [`Given`] for pointers.
///
/// [`Given`]: super::given::Given
macro_rules! next {
    ($name:ident $(@ $version:literal)? as fn($($type:ty),*) $(-> $result:ty)?) => {{
        type Real = extern "C" fn($($type),*) $(-> $result)?;
        let address = next!($name $(@ $version)?).get();
        // SAFETY: that is the function's type, and a `Given` holds what the function needs of it.
        unsafe { std::mem::transmute::<*mut std::ffi::c_void, Real>(address) }
    }};
    ($name:ident $(@ $version:literal)?) => {{
        #[unsafe(link_section = "racewatch_next")]
        static NEXT: crate::sys::symbol::Next = next!(@ $name $($version)?);
        &NEXT
    }};
    (@ $name:ident $($version:literal)?) => {
        crate::sys::symbol::Next::new(concat!(stringify!($name), "\0"), concat!($($version,)? "\0"))
    };
}

/// The address of a symbol if the program has been linked with it, or 0. It brings in no library.
macro_rules! linked_address {
    ($name:literal) => {{
        let address: usize;
        // SAFETY: it only loads an entry of the global offset table.
        unsafe {
            std::arch::asm!(
                concat!(".weak ", $name),
                concat!("mov {}, [rip + ", $name, "@GOTPCREL]"),
                out(reg) address,
            );
        }
        address
    }};
}

/// All the [`Next`] in the section `$name`.
macro_rules! section {
    ($name:ident) => {{
        unsafe extern "C" {
            #[link_name = concat!("__start_", stringify!($name))]
            static START: [usize; 0];
            #[link_name = concat!("__stop_", stringify!($name))]
            static STOP: [usize; 0];
        }
        let start = (&raw const START).cast::<Next>();
        let count = ((&raw const STOP).addr() - start.addr()) / size_of::<Next>();
        // SAFETY: the linker puts the two symbols around the section, which holds nothing else.
        unsafe { std::slice::from_raw_parts(start, count) }
    }};
}

/// The definition of a function that ours hides, looked up at the start or at an earlier use.
#[repr(C)]
pub struct Next {
    /// First, where assembly reads it.
    address: AtomicPtr<c_void>,
    name: &'static CStr,
    /// Empty for the default version.
    version: &'static CStr,
}

impl Next {
    pub const fn new(name: &'static str, version: &'static str) -> Self {
        let name = CStr::from_bytes_with_nul(name.as_bytes());
        match (name, CStr::from_bytes_with_nul(version.as_bytes())) {
            (Ok(name), Ok(version)) => Self {
                name,
                version,
                address: AtomicPtr::new(std::ptr::null_mut()),
            },
            _ => panic!("both must end with a NUL"),
        }
    }

    #[inline]
    pub fn get(&self) -> *mut c_void {
        let address = self.address.load(Relaxed);
        if address.is_null() {
            self.look_up()
        } else {
            address
        }
    }

    /// Whether there was one at the start.
    pub fn exists(&self) -> bool {
        !self.found().is_null()
    }

    /// What there was at the start, or null.
    pub fn found(&self) -> *mut c_void {
        self.address.load(Relaxed)
    }

    #[cold]
    fn look_up(&self) -> *mut c_void {
        let mut address = self.find();
        if address.is_null() {
            address = super::errno::keeping_errno(|| self.find_in_dropped_library());
            self.address.store(address, Relaxed);
        }
        assert!(!address.is_null(), "the C library has no {:?}", self.name);
        address
    }

    /// A linker drops a library if we define all that the program wanted of it.
    fn find_in_dropped_library(&self) -> *mut c_void {
        // SAFETY: all are C strings, and glibc's libraries may be loaded at any time.
        let find = |library: &CStr| unsafe {
            let library = NonNull::new(libc::dlopen(library.as_ptr(), libc::RTLD_NOW))?;
            NonNull::new(libc::dlsym(library.as_ptr(), self.name.as_ptr()))
        };
        let libraries = [
            c"libm.so.6",
            c"libcrypt.so.1",
            c"libresolv.so.2",
            c"libbsd.so.0",
        ];
        let found = libraries.into_iter().find_map(find);
        found.map_or(std::ptr::null_mut(), NonNull::as_ptr)
    }

    fn find(&self) -> *mut c_void {
        let find = |name: &CStr, version: &CStr| NonNull::new(next_definition(name, version));
        // UBSan's library has these two, and their plain names there lead back to ours.
        let in_ubsan = || match self.name.to_bytes() {
            b"sigaction" => find(c"___interceptor_sigaction", c""),
            b"signal" => find(c"___interceptor_signal", c""),
            _ => None,
        };
        // An older libc lacks the version, and a newer one may keep a function only for old programs.
        let versions = [self.version, c"", c"GLIBC_2.2.5"];
        let in_libc = || {
            versions
                .into_iter()
                .find_map(|version| find(self.name, version))
        };
        let found = super::errno::keeping_errno(|| in_ubsan().or_else(in_libc));
        let address = found.map_or(std::ptr::null_mut(), NonNull::as_ptr);
        self.address.store(address, Relaxed);
        address
    }
}

/// A program with a runtime of its own may inherit ours as a preloaded library. That copy never
/// starts, and the first looks past it.
const LOOK_PAST: &CStr = c"__racewatch_look_past";

#[unsafe(no_mangle)]
extern "C" fn __racewatch_look_past(name: *const c_char, version: *const c_char) -> *mut c_void {
    // SAFETY: only `next_definition` calls it, with two C strings.
    let [name, version] = [name, version].map(|it| unsafe { CStr::from_ptr(it) });
    // A tail call would leave the loader to search from the first copy.
    std::hint::black_box(next_definition(name, version))
}

/// The definition that ours hides, or null. An empty `version` is the default one.
#[inline(never)]
pub fn next_definition(name: &CStr, version: &CStr) -> *mut c_void {
    type LookPast = extern "C" fn(*const c_char, *const c_char) -> *mut c_void;
    // SAFETY: all are C strings, and that is the type of the function above.
    unsafe {
        let found = match version.is_empty() {
            true => libc::dlsym(libc::RTLD_NEXT, name.as_ptr()),
            false => libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), version.as_ptr()),
        };
        match LATER_COPY.load(Relaxed) {
            copy if copy.is_null() => found,
            copy => {
                std::mem::transmute::<*mut c_void, LookPast>(copy)(name.as_ptr(), version.as_ptr())
            }
        }
    }
}

static LATER_COPY: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// Whether an earlier copy of the runtime hides this one. It comes before any other look-up.
pub fn is_hidden_copy() -> bool {
    // SAFETY: the name is a C string, and `dlerror` drops the message if there is no later copy.
    let first = unsafe {
        LATER_COPY.store(libc::dlsym(libc::RTLD_NEXT, LOOK_PAST.as_ptr()), Relaxed);
        libc::dlerror();
        libc::dlsym(libc::RTLD_DEFAULT, LOOK_PAST.as_ptr())
    };
    let own = super::module::at(is_hidden_copy as *const () as usize, |it| it.addresses());
    !first.is_null() && own.is_some_and(|own| !own.contains(&first.addr()))
}

static SIGN_OF_GAMMA: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// The address of libm's `signgam`, or 0. The program may have a copy that hides the library's.
pub fn sign_of_gamma() -> usize {
    SIGN_OF_GAMMA.load(Relaxed).addr()
}

pub fn look_up_all() {
    // SAFETY: the name is a C string.
    let sign = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"signgam".as_ptr()) };
    SIGN_OF_GAMMA.store(sign, Relaxed);
    look_up(section!(racewatch_next));
}

/// A later look-up would take the loader's lock, perhaps in a signal handler, and would wipe the
/// message that the program is about to get from `dlerror`.
pub fn look_up(all: &[Next]) {
    for next in all {
        next.find();
    }
    // SAFETY: it has no preconditions. It drops the message about a function that this libc lacks.
    unsafe { libc::dlerror() };
}
