//! A stream as an object. Its first byte stands for its life, and its second for its buffer.
//!
//! Its lock makes an edge when the program takes it itself. The one that libc takes inside a call
//! makes none, or any two threads that print would be ordered. So such a call counts as a read.
//!
//! libc writes and reads a stream's descriptor unseen. So on a pipe, a socket or a terminal, each output
//! counts as a write, and each input follows all writes. On a file only the output counts that is sure to
//! reach it: a flush, and all that is not fully buffered.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use racewatch_events::Object;
use racewatch_rt::{File, Ignore, Kernel, SpinLock};

use super::channel::{self, Way};
use crate::runtime::context::{with_runtime, with_thread, with_thread_inside};
use crate::sys::descriptor::Machine;

const LIFE: usize = 0;
const BUFFER: usize = 1;

/// Where a stream's data goes to or comes from, if another thread may be there.
#[derive(Clone, Copy)]
enum Partner {
    Descriptor(c_int, File),
    /// Those of `fopencookie`.
    Functions,
}

static TALKING: SpinLock<BTreeMap<usize, Partner>> = SpinLock::new(BTreeMap::new());
/// Spares the other streams its lock.
static HAS_TALKING: AtomicBool = AtomicBool::new(false);
/// Counts the changes of partners.
static VERSION: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The stream of the thread's last output and the version then, if it has no partner or a file.
    static QUIET: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
    /// The same for input, with the count of the process's output. More input has nothing to learn.
    static HEARD: Cell<[usize; 3]> = const { Cell::new([0; 3]) };
    /// How many locks of streams the thread has taken itself.
    static LOCKS: Cell<usize> = const { Cell::new(0) };
}

unsafe extern "C" {
    // The program may assign them, but not while it uses them.
    pub safe static stdin: usize;
    pub safe static stdout: usize;
    pub safe static stderr: usize;
}

#[inline(never)]
fn touch(stream: usize, first: usize, last: usize, writes: bool, pc: usize) {
    if stream != 0 {
        let bytes = stream + first..stream + last + 1;
        with_thread(|thread| thread.touch_object(bytes, writes, pc, Object::Stream, None));
    }
}

fn set_partner(stream: usize, partner: Option<Partner>) {
    if partner.is_some() || HAS_TALKING.load(Relaxed) {
        with_runtime(|_| {
            let mut talking = TALKING.lock();
            match partner {
                Some(partner) => talking.insert(stream, partner),
                None => talking.remove(&stream),
            };
            VERSION.fetch_add(1, Relaxed);
            HAS_TALKING.store(!talking.is_empty(), Relaxed);
        });
    }
}

/// `fd` is negative if it has none.
pub fn opened(stream: usize, fd: c_int, pc: usize) {
    with_thread_inside(|thread, inside| {
        // Reports take the place of its opening from its block, which libc has allocated further in.
        if let Some(size) = inside.detector.block_size(stream) {
            thread.begin_ignoring(Ignore::Accesses);
            thread.allocate(stream, size, pc);
            thread.end_ignoring(Ignore::Accesses);
        }
        thread.create(stream..stream + size_of::<usize>(), pc);
    });
    connected(stream, fd);
}

pub fn opened_with_functions(stream: usize, pc: usize) {
    opened(stream, -1, pc);
    set_partner(stream, Some(Partner::Functions));
}

/// The stream's descriptor has come to mean something else.
pub fn connected(stream: usize, fd: c_int) {
    let file = channel::look_at(fd).and_then(|known| known.1);
    let file = file.filter(|file| !matches!(file, File::Nameless(_) | File::Silent(_)));
    set_partner(stream, file.map(|file| Partner::Descriptor(fd, file)));
}

/// The same for any descriptor, which may be that of a standard stream.
pub fn redirected(fd: c_int) {
    if let Some(&stream) = [stdin, stdout, stderr].get(fd as usize) {
        connected(stream, fd);
    }
}

/// Whether output stays in the stream until its buffer is full.
fn is_buffered(stream: usize) -> bool {
    next!(__flbf as fn(usize) -> c_int)(stream) == 0
        && next!(__fbufsize as fn(usize) -> usize)(stream) > 1
}

/// The first stream from `first` to `last` that has a partner.
fn partner_among(first: usize, last: usize) -> Option<(usize, Partner)> {
    with_runtime(|_| {
        TALKING
            .lock()
            .range(first..=last)
            .next()
            .map(|it| (*it.0, *it.1))
    })?
}

impl Partner {
    fn is_file(self) -> bool {
        matches!(self, Self::Descriptor(_, File::Stored(_)))
    }

    fn is_read_only(self) -> bool {
        matches!(self, Self::Descriptor(fd, File::Stored(_)) if !Machine.is_writable(fd))
    }

    #[cold]
    fn tell(self, stream: usize, way: Way, pc: usize) {
        match (self, way) {
            (Self::Functions, Way::Out) => _ = with_thread(|it| it.release_at(stream)),
            (Self::Functions, _) => _ = with_thread(|it| it.acquire_at(stream)),
            (Self::Descriptor(fd, file), _) => {
                channel::with(way, Some((fd, Some(file))), pc, &mut |it, act| match way {
                    Way::Out => it.writes_unseen(act, fd),
                    _ if self.is_file() => it.read(act, fd, 1),
                    _ => it.found_ready(act, fd),
                });
            }
        }
    }
}

/// Comes before output.
#[inline]
pub fn puts_out(stream: usize, pc: usize) {
    #[inline(never)]
    fn tell(stream: usize, pc: usize) {
        let now = [stream, VERSION.load(Relaxed)];
        if QUIET.get() == now && is_buffered(stream) {
            return;
        }
        match partner_among(stream, stream) {
            Some((_, partner)) if !partner.is_file() || !is_buffered(stream) => {
                partner.tell(stream, Way::Out, pc)
            }
            _ => QUIET.set(now),
        }
    }
    if HAS_TALKING.load(Relaxed) {
        tell(stream, pc);
    }
}

/// Comes before a flush. Null stands for all streams.
pub fn flushes(stream: usize, pc: usize) {
    let (mut first, last) = (stream, if stream == 0 { usize::MAX } else { stream });
    while HAS_TALKING.load(Relaxed) && first <= last {
        let Some((stream, partner)) = partner_among(first, last) else {
            break;
        };
        if !partner.is_read_only() {
            partner.tell(stream, Way::Out, pc);
        }
        first = stream + 1;
    }
}

/// Comes after input.
#[inline]
pub fn has_taken_in(stream: usize, pc: usize) {
    #[inline(never)]
    fn tell(stream: usize, pc: usize) {
        let now = [stream, VERSION.load(Relaxed), channel::outputs()];
        if HEARD.get() != now {
            let partner = partner_among(stream, stream).map(|it| it.1);
            partner.inspect(|it| it.tell(stream, Way::In, pc));
            if partner.is_none_or(Partner::is_file) {
                HEARD.set(now);
            }
        }
    }
    if HAS_TALKING.load(Relaxed) {
        tell(stream, pc);
    }
}

/// A call that needs only that the stream is open.
pub fn names(stream: usize, pc: usize) {
    touch(stream, LIFE, LIFE, false, pc);
}

pub fn uses(stream: usize, pc: usize) {
    touch(stream, LIFE, BUFFER, false, pc);
}

/// A call that takes no lock.
pub fn uses_unlocked(stream: usize, pc: usize) {
    let is_guarded = LOCKS.get() > 0;
    let first = if is_guarded { LIFE } else { BUFFER };
    touch(stream, first, BUFFER, !is_guarded, pc);
}

pub fn closes(stream: usize, pc: usize) {
    touch(stream, LIFE, BUFFER, true, pc);
    // A long write goes past the buffer, and leaves nothing pending for the close to tell of.
    let partner = HAS_TALKING
        .load(Relaxed)
        .then(|| partner_among(stream, stream))
        .flatten();
    if partner.is_some_and(|it| it.1.is_file()) {
        flushes(stream, pc);
    }
    set_partner(stream, None);
}

fn locked(file: usize) {
    LOCKS.set(LOCKS.get() + 1);
    with_thread(|thread| thread.acquire_at(file));
}

intercept! {
    fn flockfile(file: usize) = |real, pc| {
        names(file, pc);
        real(file);
        locked(file);
    };
    fn ftrylockfile(file: usize) -> c_int = |real, pc| {
        names(file, pc);
        let status = real(file);
        if status == 0 {
            locked(file);
        }
        status
    };
    fn funlockfile(file: usize) = |real, pc| {
        names(file, pc);
        LOCKS.set(LOCKS.get().saturating_sub(1));
        with_thread(|thread| thread.release_at(file));
        real(file)
    };
}
