//! `fopencookie`. libc calls a stream's functions under its lock, so each call follows the earlier
//! ones, and the output that it is given.

use crate::exports::intercept::ranges::{Bytes, WHOLE, check};
use crate::exports::intercept::stdio;
use crate::runtime::context::{with_runtime, with_thread};

/// Each takes the cookie and at most two more words.
type Function = Option<extern "C" fn(usize, usize, usize) -> usize>;

/// Those that read, write, seek and close.
#[derive(Clone, Copy)]
#[repr(C)]
struct Functions([Function; 4]);

const CLOSE: usize = 3;

/// Takes the place of the program's cookie.
struct Cookie {
    theirs: usize,
    functions: Functions,
    stream: usize,
}

extern "C" fn pass_on<const WHICH: usize>(cookie: usize, first: usize, second: usize) -> usize {
    let cookie = std::ptr::with_exposed_provenance_mut::<Cookie>(cookie);
    // SAFETY: `fopencookie` has leaked the box, and libc calls nothing after the close.
    let Cookie {
        theirs,
        functions,
        stream,
    } = unsafe { cookie.read() };
    with_thread(|thread| thread.acquire_at(stream));
    let result = functions.0[WHICH].map_or(0, |function| function(theirs, first, second));
    with_thread(|thread| thread.release_at(stream));
    if WHICH == CLOSE {
        // SAFETY: as above.
        with_runtime(|_| drop(unsafe { Box::from_raw(cookie) }));
    }
    result
}

intercept! {
    fn fopencookie@"GLIBC_2.2.5"(theirs: usize, access: Bytes, functions: Functions) -> usize
        = |real, pc| {
        check((), pc, |ranges, ()| ranges.read_string(access, WHOLE));
        let boxed = || Box::into_raw(Box::new(Cookie { theirs, functions, stream: 0 }));
        let Some(cookie) = with_runtime(|_| boxed()) else {
            return real(theirs, access, functions);
        };
        let [read, write, seek, _] = functions.0;
        let ours = Functions([
            read.and(Some(pass_on::<0>)),
            write.and(Some(pass_on::<1>)),
            seek.and(Some(pass_on::<2>)),
            Some(pass_on::<CLOSE>),
        ]);
        let stream = real(cookie.expose_provenance(), access, ours);
        // SAFETY: it is the leaked box, and nobody else has the stream yet.
        with_runtime(|_| unsafe {
            match stream {
                0 => drop(Box::from_raw(cookie)),
                _ => (*cookie).stream = stream,
            }
        });
        if stream != 0 {
            stdio::opened_with_functions(stream, pc);
        }
        stream
    };
}
