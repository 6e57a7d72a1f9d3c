//! One ring's requests, from submission to completion.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;

use racewatch_rt::Release;

use super::layout::{self, Completion, Memory, Parameters, Submission, position_at};
use super::request::{Effects, Input, Output};
use crate::exports::intercept::channel::{self, Way};
use crate::exports::libraries::errand;
use crate::runtime::context::{Inside, Thread};

/// The requests under way that have the same `user_data`.
#[derive(Default)]
struct Pending {
    count: usize,
    /// Their submissions, and their reads of buffers.
    past: Release,
    inputs: Vec<Input>,
    buffer_groups: Vec<u16>,
    /// None once there have been two, since a completion may be either's.
    only: Option<Filling>,
}

struct Filling {
    buffers: Vec<Range<usize>>,
    is_whole: bool,
    pc: usize,
    frames: Vec<usize>,
}

pub struct Ring {
    pub fd: c_int,
    pub parameters: Parameters,
    pub memory: Memory,
    /// The descriptors that are registered, by their slots.
    pub files: BTreeMap<u32, c_int>,
    /// The rings of provided buffers, by their groups.
    pub buffer_rings: BTreeMap<u16, usize>,
    /// The eventfd that tells of its completions.
    pub bell: Option<c_int>,
    /// How far we have come in each queue.
    submitted: u32,
    completed: u32,
    /// The last entry has made the next wait for it.
    is_in_chain: bool,
    pending: BTreeMap<u64, Pending>,
    /// The kernel, as it reads buffers from their submission on.
    reader: Thread,
    /// The kernel, as it fills buffers and completes requests.
    completer: Thread,
    /// What the completions so far follow.
    done: Release,
}

/// A thread in a call on a ring.
pub struct User<'a> {
    pub thread: &'a mut Thread,
    pub inside: Inside<'a>,
    pub pc: usize,
}

fn pass(from: &mut Thread, to: &mut Thread) {
    let mut past = Release::default();
    from.release(&mut past);
    to.acquire(&past);
}

impl Ring {
    pub fn new(user: &mut User, fd: c_int, parameters: Parameters, memory: Memory) -> Self {
        let origin = user.thread.origin(user.pc);
        let [reader, completer] = [(); 2].map(|()| {
            let mut kernel = user.thread.strand(origin);
            kernel.set_name("io_uring");
            kernel
        });
        Self {
            fd,
            parameters,
            memory,
            files: BTreeMap::new(),
            buffer_rings: BTreeMap::new(),
            bell: None,
            submitted: 0,
            completed: 0,
            is_in_chain: false,
            pending: BTreeMap::new(),
            reader,
            completer,
            done: Release::default(),
        }
    }

    /// Submits the entries up to `tail`. Returns the messages to other rings: to which, and their data.
    pub fn submit(&mut self, user: &mut User, tail: u32) -> Vec<(c_int, u64)> {
        let mut messages = Vec::new();
        // Another thread may have got further.
        if tail.wrapping_sub(self.submitted) as i32 <= 0 {
            return messages;
        }
        let count = tail
            .wrapping_sub(self.submitted)
            .min(self.memory.submission_count);
        let frames = errand::frames(user.thread, user.pc);
        for back in (1..=count).rev() {
            if let Some(entry) = self.memory.submission(tail.wrapping_sub(back)) {
                let fd = self.submit_one(user, &entry, &frames);
                if entry.operation == layout::operation::MESSAGE_TO_RING {
                    messages.push((fd, entry.second as u64));
                }
            }
        }
        self.submitted = tail;
        if let Some(bell) = self.bell {
            channel::on(
                user.thread,
                user.inside,
                Way::Out,
                None,
                user.pc,
                &mut |it, act| it.writes_unseen(act, bell),
            );
        }
        messages
    }

    /// Returns its descriptor.
    fn submit_one(&mut self, user: &mut User, entry: &Submission, frames: &[usize]) -> c_int {
        let (inside, pc, has) = (user.inside, user.pc, |flags| entry.flags & flags != 0);
        let fd = match has(layout::FIXED_FILE) {
            true => self.files.get(&(entry.fd as u32)).copied().unwrap_or(-1),
            false => entry.fd,
        };
        let follows_others =
            std::mem::replace(&mut self.is_in_chain, has(layout::LINKED)) || has(layout::DRAIN);
        let mut effects = Effects::of(entry, fd);
        if !has(layout::FIXED_FILE)
            && fd >= 0
            && (effects.input.is_some() || effects.output.is_some())
        {
            channel::on(
                user.thread,
                inside,
                Way::Neither,
                None,
                pc,
                &mut |it, act| it.uses(act, fd),
            );
        }
        // Nothing tells when a request that skips its completion is done with its buffers.
        let is_apart =
            matches!(effects.output, Some(Output::Data(..))) && !has(layout::SKIPS_SUCCESS);
        let give = |thread: &mut Thread| {
            (effects.reads.iter()).for_each(|it| thread.read(it.start, it.len(), pc));
            if let Some(output) = effects.output.filter(|_| fd >= 0) {
                channel::on(thread, inside, Way::Out, None, pc, &mut |it, act| {
                    output.precede(it, act)
                });
            }
        };
        match is_apart {
            true => {
                pass(user.thread, &mut self.reader);
                errand::run(inside, &mut self.reader, frames, give);
            }
            false => give(user.thread),
        }
        if has(layout::SKIPS_SUCCESS) {
            // If it fails, its completion is one that we do not know.
            pass(user.thread, &mut self.reader);
            return fd;
        }
        let pending = self.pending.entry(entry.user_data).or_default();
        user.thread.release(&mut pending.past);
        if is_apart || follows_others {
            self.reader.release(&mut pending.past);
        }
        pending.count += 1;
        pending.only = (pending.count == 1).then(|| Filling {
            frames: frames[..if effects.fills.is_empty() {
                0
            } else {
                frames.len()
            }]
                .to_vec(),
            buffers: std::mem::take(&mut effects.fills),
            is_whole: effects.is_whole,
            pc,
        });
        let input = effects
            .input
            .filter(|it| fd >= 0 && !pending.inputs.contains(it));
        pending.inputs.extend(input);
        if has(layout::SELECTS_BUFFER) && !pending.buffer_groups.contains(&entry.buffer_group) {
            pending.buffer_groups.push(entry.buffer_group);
        }
        fd
    }

    /// Another ring's request will add a completion here.
    pub fn expect(&mut self, thread: &mut Thread, user_data: u64) {
        let pending = self.pending.entry(user_data).or_default();
        thread.release(&mut pending.past);
        (pending.count, pending.only) = (pending.count + 1, None);
    }

    /// The thread has looked at the completions, and so follows all that are there.
    pub fn reap(&mut self, user: &mut User) {
        let (tail, count) = (
            position_at(self.memory.completion_tail),
            self.memory.completion_count,
        );
        if tail.wrapping_sub(self.completed) > count {
            // Some have been overwritten unseen.
            self.completed = tail.wrapping_sub(count);
            (self.pending.values()).for_each(|it| self.completer.acquire(&it.past));
        }
        if self.completed != tail {
            let unread = tail.wrapping_sub(position_at(self.memory.completion_head));
            for back in (1..=tail.wrapping_sub(self.completed)).rev() {
                self.complete(
                    user,
                    self.memory.completion(tail.wrapping_sub(back)),
                    back <= unread,
                );
            }
            self.completed = tail;
            self.completer.release(&mut self.done);
        }
        user.thread.acquire(&self.done);
    }

    /// The program may have gone on with the buffers of a completion that it has consumed.
    fn complete(&mut self, user: &User, completion: Completion, is_new: bool) {
        let completer = &mut self.completer;
        let Some(pending) = self.pending.get_mut(&completion.user_data) else {
            return pass(&mut self.reader, completer);
        };
        completer.acquire(&pending.past);
        for ring in (pending.buffer_groups.iter()).filter_map(|it| self.buffer_rings.get(it)) {
            let provided = completer.published_at(ring + layout::TAIL_OF_BUFFERS, size_of::<u16>());
            completer.acquire(&provided);
        }
        let only = pending.only.as_ref().filter(|_| is_new);
        let (pc, frames) = only.map_or((user.pc, &[][..]), |it| (it.pc, &it.frames));
        errand::run(user.inside, completer, frames, |completer| {
            for input in &pending.inputs {
                let result = only.map(|_| completion.result);
                channel::on(completer, user.inside, Way::In, None, pc, &mut |it, act| {
                    input.follow(it, act, result)
                });
            }
            if let Some((only, bytes)) = only.zip(usize::try_from(completion.result).ok()) {
                let mut left = if only.is_whole { usize::MAX } else { bytes };
                for buffer in &only.buffers {
                    completer.write(buffer.start, buffer.len().min(left), pc);
                    left = left.saturating_sub(buffer.len());
                }
            }
        });
        if completion.flags & layout::MORE == 0 {
            pending.count -= 1;
            if pending.count == 0 {
                self.pending.remove(&completion.user_data);
            }
        }
    }

    /// Whoever ends the ring follows all that it has done.
    pub fn finish(self, thread: &mut Thread) {
        for kernel in [self.reader, self.completer] {
            thread.acquire(&kernel.finish());
        }
    }
}
