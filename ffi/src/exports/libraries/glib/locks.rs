//! Mutexes, conditions, and the locks that GLib builds on those of pthreads.
//!
//! A lock of one of the process's tables makes no edge. What is done under it is not checked either:
//! only the library runs there, and other threads find its work through the table.

use std::cell::Cell;
use std::ffi::c_int;

use racewatch_events::Hold;
use racewatch_rt::{Ignore, LockTraits};

use super::super::hook::{ALL, ignoring, set_ignoring};
use super::own::Part;
use super::{cancellables, objects};
use crate::runtime::context::{Thread, with_thread};

thread_local! {
    static IS_UNTOLD: Cell<bool> = const { Cell::new(false) };
}

/// Runs a function whose use of a mutex is its hook's to tell: the compiler may have inlined a part
/// of that.
pub fn untold<R>(call: impl FnOnce() -> R) -> R {
    let is_nested = IS_UNTOLD.replace(true);
    let result = call();
    IS_UNTOLD.set(is_nested);
    result
}

pub fn is_untold() -> bool {
    IS_UNTOLD.get()
}

fn is_of_table(lock: usize) -> bool {
    Part::at(lock).is_some()
}

fn set_in_table(is_inside: bool) {
    objects::publish_class();
    set_ignoring(&[Ignore::Accesses], is_inside);
}

#[derive(Clone, Copy)]
struct Mutex {
    lock: usize,
    pc: usize,
    caller: usize,
}

impl Mutex {
    fn is_internal(self) -> bool {
        Part::at(self.caller).is_some()
    }

    /// The library finds its own mutexes by loads that we do not see, so its uses are no accesses.
    /// Nor are they ever misuse, though an inlined lock can make them seem so.
    fn tell(self, event: impl FnOnce(&mut Thread, Hold, LockTraits)) {
        let hold = Hold {
            lock: self.lock,
            exclusive: true,
        };
        let traits = LockTraits {
            native: true,
            checked: self.is_internal(),
            ..LockTraits::default()
        };
        with_thread(|thread| {
            if self.is_internal() {
                thread.begin_ignoring(Ignore::Accesses);
            }
            event(thread, hold, traits);
            if self.is_internal() {
                thread.end_ignoring(Ignore::Accesses);
            }
        });
    }

    fn want(self) {
        if !self.is_internal() && Part::at(self.lock).is_none() {
            self.tell(|thread, hold, traits| thread.want_lock(hold, traits, self.pc));
        }
    }

    fn set_held(self, is_held: bool) {
        match (is_of_table(self.lock), is_held) {
            _ if is_untold() => {}
            (true, _) => {
                if Part::at(self.lock) == Some(Part::Gio) {
                    cancellables::set_held(is_held);
                }
                set_in_table(is_held)
            }
            (false, true) => {
                self.tell(|thread, hold, traits| thread.take_lock(hold, traits, 1, self.pc))
            }
            (false, false) => {
                self.tell(|thread, hold, traits| _ = thread.give_lock(hold, traits, false, self.pc))
            }
        }
    }

    fn wait<R>(self, wait: impl FnOnce() -> R) -> R {
        self.set_held(false);
        let result = untold(wait);
        self.set_held(true);
        result
    }
}

/// A lock of pthreads, which its first user allocates and the others find by a plain load.
#[derive(Clone, Copy)]
struct Indirect {
    is_of_table: bool,
}

impl Indirect {
    fn read_write(lock: usize) -> Self {
        Self {
            is_of_table: is_of_table(lock),
        }
    }

    /// Under GObject's, the program initialises its classes, and under GIO's its modules.
    fn recursive(lock: usize) -> Self {
        Self {
            is_of_table: Part::at(lock) == Some(Part::Glib),
        }
    }

    fn call<R>(self, call: impl FnOnce() -> R) -> R {
        ignoring(
            if self.is_of_table {
                ALL
            } else {
                &[Ignore::Accesses]
            },
            call,
        )
    }

    fn try_take(self, take: impl FnOnce() -> c_int) -> c_int {
        let is_taken = self.call(take);
        if self.is_of_table && is_taken != 0 {
            set_in_table(true);
        }
        is_taken
    }

    fn take(self, take: impl FnOnce()) {
        self.try_take(|| {
            take();
            1
        });
    }

    fn give(self, give: impl FnOnce()) {
        if self.is_of_table {
            set_in_table(false);
        }
        self.call(give);
    }
}

hooks! { HOOKS:
    fn g_mutex_init(lock: usize) = |real, pc, caller| {
        real(lock);
        Mutex { lock, pc, caller }.tell(|thread, _, traits| thread.create_lock(lock, traits, pc));
    };
    fn g_mutex_clear(lock: usize) = |real, pc, caller| {
        Mutex { lock, pc, caller }.tell(|thread, _, traits| thread.destroy_lock(lock, traits, pc));
        real(lock);
    };
    fn g_mutex_lock(lock: usize) = |real, pc, caller| {
        let mutex = Mutex { lock, pc, caller };
        mutex.want();
        real(lock);
        mutex.set_held(true);
    };
    fn g_mutex_trylock(lock: usize) -> c_int = |real, pc, caller| {
        let is_taken = real(lock);
        if is_taken != 0 {
            Mutex { lock, pc, caller }.set_held(true);
        }
        is_taken
    };
    fn g_mutex_unlock(lock: usize) = |real, pc, caller| {
        Mutex { lock, pc, caller }.set_held(false);
        real(lock);
    };

    fn g_cond_wait(condition: usize, lock: usize)
        = |real, pc, caller| Mutex { lock, pc, caller }.wait(|| real(condition, lock));
    fn g_cond_wait_until(condition: usize, lock: usize, end: i64) -> c_int
        = |real, pc, caller| Mutex { lock, pc, caller }.wait(|| real(condition, lock, end));

    fn g_rec_mutex_lock(lock: usize) = |real, _| Indirect::recursive(lock).take(|| real(lock));
    fn g_rec_mutex_trylock(lock: usize) -> c_int = |real, _| Indirect::recursive(lock).try_take(|| real(lock));
    fn g_rec_mutex_unlock(lock: usize) = |real, _| Indirect::recursive(lock).give(|| real(lock));

    fn g_rw_lock_lock as "g_rw_lock_reader_lock" "g_rw_lock_writer_lock" (lock: usize)
        = |real, _| Indirect::read_write(lock).take(|| real(lock));
    fn g_rw_lock_trylock as "g_rw_lock_reader_trylock" "g_rw_lock_writer_trylock" (lock: usize) -> c_int
        = |real, _| Indirect::read_write(lock).try_take(|| real(lock));
    fn g_rw_lock_unlock as "g_rw_lock_reader_unlock" "g_rw_lock_writer_unlock" (lock: usize)
        = |real, _| Indirect::read_write(lock).give(|| real(lock));
}
