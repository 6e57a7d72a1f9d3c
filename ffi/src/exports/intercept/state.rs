//! What libc keeps once for all threads, without a lock or beyond its reach.
//!
//! These are the functions that POSIX does not ask to be thread-safe, less those that glibc makes so,
//! such as `rand`, `strerror`, `inet_ntoa` and `dlerror`.

use std::ops::Range;

use racewatch_events::Object;

use crate::runtime::context::with_thread;
use crate::sys::environment;

/// Its own address stands for it.
pub struct State(&'static str);

macro_rules! states {
    ($($name:ident $words:literal)+) => { $(pub static $name: &State = &State($words);)+ };
}

states! {
    ENVIRONMENT "the environment"
    LOCALE "the locale"
    CONVENTIONS "the result of localeconv"
    DATE "the result of gmtime and localtime"
    DATE_TEXT "the result of asctime and ctime"
    PARSED_DATE "the result of getdate"
    TOKEN "the place of strtok"
    OPTIONS "the place of getopt"
    RAND48 "the generator of drand48 and its kin"
    TABLE "the table of hsearch"
    SIGN "the sign of lgamma"
    ECVT "the result of ecvt"
    FCVT "the result of fcvt"
    L64A "the result of l64a"
    CRYPT "the result of crypt"
    TMPNAM "the result of tmpnam"
    TTYNAME "the result of ttyname"
    PTSNAME "the result of ptsname"
    GETLOGIN "the result of getlogin"
    GETPASS "the result of getpass"
    GETPWUID "the result of getpwuid"
    GETPWNAM "the result of getpwnam"
    GETPWENT "the place of getpwent"
    FGETPWENT "the result of fgetpwent"
    GETSPNAM "the result of getspnam"
    GETSPENT "the place of getspent"
    GETGRGID "the result of getgrgid"
    GETGRNAM "the result of getgrnam"
    GETGRENT "the place of getgrent"
    FGETGRENT "the result of fgetgrent"
    GETHOSTBYNAME "the result of gethostbyname"
    GETHOSTBYNAME2 "the result of gethostbyname2"
    GETHOSTBYADDR "the result of gethostbyaddr"
    GETHOSTENT "the place of gethostent"
    GETNETBYNAME "the result of getnetbyname"
    GETNETBYADDR "the result of getnetbyaddr"
    GETNETENT "the place of getnetent"
    GETPROTOBYNAME "the result of getprotobyname"
    GETPROTOBYNUMBER "the result of getprotobynumber"
    GETPROTOENT "the place of getprotoent"
    GETSERVBYNAME "the result of getservbyname"
    GETSERVBYPORT "the result of getservbyport"
    GETSERVENT "the place of getservent"
    GETMNTENT "the result of getmntent"
    GETUSERSHELL "the place of getusershell"
    GETUTENT "the place of getutent and its kin"
    ETHER_ATON "the result of ether_aton"
    ETHER_NTOA "the result of ether_ntoa"
    MBLEN "the shift state of mblen"
    MBTOWC "the shift state of mbtowc"
    WCTOMB "the shift state of wctomb"
    MBRLEN "the shift state of mbrlen"
    MBRTOWC "the shift state of mbrtowc"
    WCRTOMB "the shift state of wcrtomb"
    C16RTOMB "the shift state of c16rtomb"
    C32RTOMB "the shift state of c32rtomb"
    MBRTOC32 "the shift state of mbrtoc32"
    MBSRTOWCS "the shift state of mbsrtowcs"
    MBSNRTOWCS "the shift state of mbsnrtowcs"
    WCSRTOMBS "the shift state of wcsrtombs"
    WCSNRTOMBS "the shift state of wcsnrtombs"
}

impl State {
    fn bytes(&self) -> Range<usize> {
        let start = std::ptr::from_ref(self).addr();
        start..start + size_of::<usize>()
    }

    #[inline(never)]
    pub fn touch(&self, writes: bool, pc: usize) {
        let (bytes, object) = (self.bytes(), Object::State(self.0));
        let is_environment = std::ptr::eq(self, ENVIRONMENT);
        with_thread(|thread| {
            thread.touch_object(bytes, writes, pc, object, None);
            // A program may also go through the variables by itself.
            if is_environment && writes {
                thread.touch_object(environment::list(), true, pc, object, None);
            }
        });
    }

    /// Writes a result that lies in it.
    #[inline(never)]
    pub fn write(&self, bytes: Range<usize>, pc: usize) {
        with_thread(|thread| thread.touch_object(bytes, true, pc, Object::State(self.0), None));
    }
}
