//! What libc and the kernel keep for the program. Some bytes that the program never touches stand
//! for each such object, so its races are found as any others are.

use std::ops::Range;

use racewatch_abi::shadow::MAP_SIZE;
use racewatch_events::{AccessKind, Memory, Object, Report};

use super::Thread;
use crate::cell::Cell;
use crate::depot::StackId;
use crate::epoch::ThreadId;
use crate::part::ignored::Ignore;
use crate::shadow::WORD;

/// How many frames of an opening are kept.
const FRAMES: usize = 40;

/// Who opened an object, and where.
#[derive(Clone, Copy)]
pub struct Origin(pub(super) ThreadId, pub(super) StackId);

impl Thread<'_> {
    /// Starts the life of a mapping, as [`allocate`](Self::allocate) does that of a block. The range
    /// consists of whole words.
    pub fn create(&mut self, range: Range<usize>, pc: usize) {
        let new = match self.ignored.has(Ignore::Accesses) {
            false => self.log_access(range.start, range.len(), AccessKind::Allocate, pc),
            true => Cell::EMPTY,
        };
        self.shadow.replace(range, new);
    }

    /// Checks and records a use or a change of the object that `bytes` stand for.
    #[inline]
    pub fn touch_object(
        &mut self,
        bytes: Range<usize>,
        writes: bool,
        pc: usize,
        object: Object,
        origin: Option<Origin>,
    ) {
        match writes {
            // Even if it hits, so that a close is not taken for the opening.
            true => self.miss::<true>(bytes.start, bytes.len(), pc),
            false => self.read(bytes.start, bytes.len(), pc),
        }
        if self.has_reports() {
            self.name_object(bytes, object, origin);
        }
    }

    /// Says of the races that have just been found in `bytes` what they are on.
    #[cold]
    fn name_object(&mut self, bytes: Range<usize>, object: Object, origin: Option<Origin>) {
        let detector = self.detector;
        for report in &mut self.findings.reports {
            let Report::Race(race) = report else {
                continue;
            };
            if !bytes.contains(&race.address) || matches!(race.memory, Memory::Object { .. }) {
                continue;
            }
            let opened = match (&race.memory, object) {
                (Memory::Heap { thread, stack, .. }, Object::Stream) => {
                    Some((*thread, stack.clone()))
                }
                _ => origin.map(|Origin(thread, stack)| (thread.0, detector.depot.get(stack))),
            };
            race.memory = Memory::Object { object, opened };
            let sides = [race.current.thread, race.previous.thread];
            race.threads = detector.describe_threads(race.memory.owner().into_iter().chain(sides));
        }
    }

    /// The thread, with its stack at `pc`.
    pub fn origin(&mut self, pc: usize) -> Origin {
        Origin(self.id(), self.log.keep_stack(pc, FRAMES))
    }

    /// The addresses of our own map stand for the descriptors.
    pub(crate) fn descriptor_word(&self, fd: i32) -> Option<Range<usize>> {
        let offset = usize::try_from(fd).ok()? * WORD;
        let start = std::ptr::from_ref(self.shadow.map()).addr() + offset;
        (offset < MAP_SIZE).then_some(start..start + WORD)
    }

    pub(crate) fn open_descriptor(&mut self, fd: i32, pc: usize) {
        if let Some(word) = self.descriptor_word(fd) {
            self.create(word, pc);
        }
    }

    pub(crate) fn forget_descriptor(&mut self, fd: i32) {
        if let Some(word) = self.descriptor_word(fd) {
            self.shadow.forget(word);
        }
    }
}
