//! The kernel's ways to order threads that need no descriptor's data. `libraries` has their models.

use std::ffi::{c_int, c_long};

use libc::sembuf;
use racewatch_rt::Kernel;

use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::mmap::is_mapped;
use crate::exports::libraries::io_uring::{self, Key};
use crate::exports::libraries::message_queues::{self, Name};
use crate::exports::libraries::signal_waits::{self, Target};
use crate::exports::libraries::{membarrier, semaphore_sets};
use crate::sys::descriptor::Machine;

/// The kernel answers a bad address with an error.
fn if_readable(start: Word, size: usize) -> Word {
    match is_mapped(start.value, size) {
        true => start,
        false => Word::NONE,
    }
}

fn posix_queue(fd: Word) -> Option<Name> {
    Machine.file(fd.int()).map(Name::Posix)
}

impl Call {
    fn has_succeeded(&self) -> bool {
        self.success_in(Phase::Acquire).is_some()
    }

    pub fn sets_up_ring(&self, fd: Word, parameters: Word) {
        if self.has_succeeded() && parameters.is_address() {
            io_uring::set_up(fd.int(), parameters.pointer().read(), None, self.pc);
        }
    }

    pub fn enters_ring(&self, fd: Word, flags: Word) {
        match self.phase {
            Phase::Release => io_uring::submitting(Key::Descriptor(fd.int()), None, self.pc),
            Phase::Acquire => {
                io_uring::have_entered(Key::Descriptor(fd.int()), flags.value as u32, self.pc)
            }
            _ => {}
        }
    }

    pub fn registers_with_ring(&self, fd: Word, operation: Word, argument: Word, count: Word) {
        if self.has_succeeded() {
            let (key, operation) = (Key::Descriptor(fd.int()), operation.value as u32);
            io_uring::registered(key, operation, argument.pointer(), count.value as u32);
        }
    }

    pub fn fences_all(&self, command: Word) {
        if self.has_succeeded() {
            membarrier::called(command.int());
        }
    }

    /// What `semop` does.
    pub fn operates(&self, set: Word, operations: Word, count: Word) {
        let (set, count) = (set.int(), count.value as u32 as usize);
        self.reads(operations, count * size_of::<sembuf>());
        if self.phase == Phase::Release {
            let operations =
                if_readable(operations, count * size_of::<sembuf>()).pointer::<sembuf>();
            for operation in operations.slice(count) {
                semaphore_sets::changing(set, operation.sem_num, operation.sem_op);
            }
        }
        match (self.phase, self.outcome) {
            (Phase::Acquire, Ok(_)) => {
                semaphore_sets::have_operated(set, operations.pointer().slice(count))
            }
            (Phase::Acquire, Err(libc::EIDRM)) => {
                semaphore_sets::found(set, semaphore_sets::ALL, true)
            }
            _ => {}
        }
    }

    /// What `semctl` does.
    pub fn controls_semaphores(&self, set: Word, number: Word, command: Word) {
        use libc::{GETALL, GETVAL, IPC_RMID, SETALL, SETVAL};
        use semaphore_sets::{ALL, changing, found, removed};
        let (set, number) = (set.int(), number.value as u16);
        match (command.int(), self.phase) {
            (SETVAL, Phase::Release) => changing(set, number, 1),
            (SETALL | IPC_RMID, Phase::Release) => changing(set, ALL, 1),
            (GETVAL, _) if self.has_succeeded() => found(set, number, true),
            (GETALL, _) if self.has_succeeded() => found(set, ALL, true),
            (IPC_RMID, _) if self.has_succeeded() => removed(set),
            _ => {}
        }
    }

    fn post(&self, queue: impl FnOnce() -> Option<Name>, message: Word, size: usize) {
        let tell = match self.phase {
            Phase::Release => message_queues::sending,
            Phase::Acquire if self.outcome.is_err() => message_queues::have_not_sent,
            _ => return,
        };
        queue().inspect(|&queue| tell(queue, if_readable(message, size).pointer().slice(size)));
    }

    fn collect(&self, queue: impl FnOnce() -> Option<Name>, message: Word, header: usize) {
        if let Some(size) = self.success_in(Phase::Acquire) {
            let message = if_readable(message, header + size).pointer();
            queue().inspect(|&queue| message_queues::received(queue, message.slice(header + size)));
        }
    }

    /// Sends a message of System V, which starts with its type.
    pub fn posts_typed(&self, queue: Word, message: Word, size: Word) {
        self.post(
            || Some(Name::SystemV(queue.int())),
            message,
            size + size_of::<c_long>(),
        );
    }

    pub fn collects_typed(&self, queue: Word, message: Word) {
        self.collect(
            || Some(Name::SystemV(queue.int())),
            message,
            size_of::<c_long>(),
        );
    }

    pub fn posts(&self, fd: Word, message: Word, size: Word) {
        self.post(|| posix_queue(fd), message, size.value);
    }

    pub fn collects(&self, fd: Word, message: Word) {
        self.collect(|| posix_queue(fd), message, 0);
    }

    pub fn signals_process(&self, process: Word, signal: Word) {
        if self.phase == Phase::Release {
            signal_waits::sending_to(process.int(), signal.int());
        }
    }

    pub fn signals_thread(&self, thread: Word, signal: Word) {
        if self.phase == Phase::Release {
            signal_waits::sending(
                signal.int(),
                Target::Thread(thread.value as libc::pthread_t),
            );
        }
    }

    /// The same by the kernel's id.
    pub fn signals_task(&self, task: Word, signal: Word) {
        if self.phase == Phase::Release {
            signal_waits::sending(signal.int(), Target::Task(task.int()));
        }
    }

    /// Accepts the signal that it leaves at `place`, or with none the one that it returns.
    pub fn accepts_signal(&self, place: Word) {
        if self.has_succeeded() {
            signal_waits::accepted(
                place
                    .pointer::<c_int>()
                    .get()
                    .unwrap_or(self.result().int()),
            );
        }
    }

    pub fn makes_signal_reader(&self, fd: Word) {
        if self.has_succeeded() {
            signal_waits::opened(fd.int());
        }
    }

    /// Accepts signals, if it reads a signalfd.
    #[inline(always)]
    pub fn may_accept_signals(&self, fd: Word, to: Word) {
        if let Some(size) = self.success_in(Phase::Acquire) {
            signal_waits::have_read(fd.int(), to.pointer(), size);
        }
    }
}
