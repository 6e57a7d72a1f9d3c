//! Mappings, forks and exits.

use racewatch_rt::{File, Kernel};

use super::buffers::Buffer;
use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::{fork, mmap};
use crate::exports::libraries::io_uring;
use crate::exports::libraries::shared_memory::{self, Source};
use crate::exports::start;
use crate::findings::exec;
use crate::runtime::context;
use crate::sys::descriptor::Machine;
use crate::turns;

impl Call {
    #[inline(always)]
    pub fn maps(&mut self, start: Word, size: Word, access: Word, flags: Word, fd: Word) {
        if flags.int() & libc::MAP_ANONYMOUS == 0 {
            self.uses(fd);
        }
        if self.success_in(Phase::Finish).is_some() {
            // The kernel counts such a mapping against the machine's memory, as it does a block.
            let kind = flags.int() & (libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
            let written = match access.int() {
                libc::PROT_NONE => 0,
                it if it & libc::PROT_WRITE != 0 && kind == libc::MAP_ANONYMOUS => usize::MAX,
                _ => mmap::LONGEST_RESERVED,
            };
            mmap::mapped(start.value, 0..size.value, written, self.pc);
        }
    }

    /// Lets the program at a file's own pages, if `mmap` has flags that say so.
    #[inline(always)]
    pub fn shares_pages(&self, start: Word, size: Word, flags: Word, fd: Word, offset: Word) {
        let kind = flags.int() & (libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        if kind == libc::MAP_SHARED && self.success_in(Phase::Finish).is_some() {
            match Machine.file(fd.int()) {
                Some(file @ File::Stored(_)) => {
                    let pages = start.value..start + mmap::whole_pages(size.value);
                    shared_memory::mapped(pages, Source::File(file), offset.value);
                }
                _ => io_uring::mapped(fd.int(), offset.value, start.value),
            }
        }
    }

    /// Like `realloc`, it writes the pages that it may move, even if they stay where they were.
    #[inline(always)]
    pub fn remaps(&self, [old, old_size, size, flags, target]: [Word; 5], start: Word) {
        let has = |flags_wanted| flags.int() & flags_wanted != 0;
        if self.phase == Phase::Offer {
            let [old_size, size] = [old_size, size].map(|size| mmap::whole_pages(size.value));
            let may_move = has(libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP)
                || has(libc::MREMAP_MAYMOVE) && size > old_size;
            let kept = if may_move { 0 } else { size.min(old_size) };
            mmap::unmapping(old.value.wrapping_add(kept), old_size - kept, self.pc);
        }
        if has(libc::MREMAP_FIXED) {
            self.unmaps(target, size);
        }
        if self.success_in(Phase::Finish).is_some() {
            let kept = if start.value == old.value {
                old_size.value
            } else {
                0
            };
            mmap::mapped(
                start.value,
                kept..size.value,
                mmap::LONGEST_RESERVED,
                self.pc,
            );
        }
    }

    #[inline(always)]
    pub fn unmaps(&self, start: Word, size: Word) {
        if self.phase == Phase::Offer {
            mmap::unmapping(start.value, size.value, self.pc);
        }
    }

    /// Unmaps, if `mmap` has flags that say so.
    #[inline(always)]
    pub fn replaces(&self, start: Word, size: Word, flags: Word) {
        if flags.int() & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) == libc::MAP_FIXED {
            self.unmaps(start, size);
        }
    }

    /// A hook may be all that there is of the call.
    #[inline(always)]
    pub fn exits(&self, status: Word) {
        if self.phase == Phase::Release && !self.is_hook {
            start::exit_now(status.int());
        }
    }

    /// Uses or changes what the kernel keeps for a thread, unless `word` is zero.
    #[inline(always)]
    pub fn concerns_thread(&self, word: Word) {
        if self.phase == Phase::Offer && word.value != 0 {
            turns::pool::scatter();
        }
    }

    /// Puts another program in the place of this one.
    #[inline(always)]
    pub fn executes(&self) {
        match self.phase {
            Phase::Release if !self.is_hook && !turns::is_on() => exec::before(),
            Phase::Acquire => exec::failed(),
            _ => {}
        }
    }

    /// What `ptrace` does.
    pub fn traces(&self, request: Word, data: Word) {
        use libc::*;
        match request.value as c_uint {
            PTRACE_GETREGS => self.writes(data, size_of::<user_regs_struct>()),
            PTRACE_SETREGS => self.reads(data, size_of::<user_regs_struct>()),
            PTRACE_GETFPREGS => self.writes(data, size_of::<user_fpregs_struct>()),
            PTRACE_SETFPREGS => self.reads(data, size_of::<user_fpregs_struct>()),
            PTRACE_GETSIGINFO => self.writes(data, size_of::<siginfo_t>()),
            PTRACE_SETSIGINFO => self.reads(data, size_of::<siginfo_t>()),
            PTRACE_GETEVENTMSG => self.writes(data, size_of::<c_ulong>()),
            PTRACE_SETREGSET => self.gathers(Word::ALL_ONES, data, Word::of(1)),
            PTRACE_GETREGSET => self.finish(data, |ranges, _| {
                let Buffer(start, size) = data.pointer().read();
                ranges.write(start, size);
                ranges.write_value(data.pointer::<iovec>().field::<usize>(size_of::<usize>()));
            }),
            _ => {}
        }
    }

    /// What `prctl` does.
    pub fn adjusts(&self, option: Word, argument: Word) {
        /// A thread's name, with its NUL.
        const NAME: usize = 16;
        match option.int() {
            libc::PR_SET_NAME => self.offer(argument, |ranges| {
                ranges.read_string::<u8>(argument.pointer(), NAME - 1)
            }),
            libc::PR_GET_NAME => self.writes(argument, NAME),
            libc::PR_GET_PDEATHSIG => self.writes(argument, size_of::<libc::c_int>()),
            _ => {}
        }
    }

    /// What the controls of System V's objects do.
    pub fn asks_status(&self, command: Word, status: Word, size: usize) {
        match command.int() {
            libc::IPC_STAT => self.writes(status, size),
            libc::IPC_SET => self.reads(status, size),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn forks(&self) {
        match self.phase {
            // A hook may have announced the fork that assembly now makes.
            Phase::Release if !context::current().is_busy() => fork::announce(),
            Phase::Acquire => fork::announced(self.outcome == Ok(0)),
            _ => {}
        }
    }

    /// The child runs on the parent's records of this thread, and so is not checked.
    #[inline(always)]
    pub fn lends_thread(&self) {
        if self.outcome != Ok(0) {
            self.forks();
        }
    }
}
