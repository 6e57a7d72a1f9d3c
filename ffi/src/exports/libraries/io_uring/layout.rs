//! The structures and numbers of `linux/io_uring.h`.

use crate::sys::given::Given;

pub const SETUP_SQE128: u32 = 1 << 10;
pub const SETUP_CQE32: u32 = 1 << 11;
pub const SETUP_NO_MMAP: u32 = 1 << 14;
pub const SETUP_NO_SQARRAY: u32 = 1 << 16;

pub const OFFSET_OF_SUBMISSIONS: usize = 0;
pub const OFFSET_OF_COMPLETIONS: usize = 0x800_0000;
pub const OFFSET_OF_ENTRIES: usize = 0x1000_0000;

pub const ENTER_GETS_EVENTS: u32 = 1;

pub const REGISTER_FILES: u32 = 2;
pub const REGISTER_EVENTFD: u32 = 4;
pub const UNREGISTER_EVENTFD: u32 = 5;
pub const REGISTER_FILES_UPDATE: u32 = 6;
pub const REGISTER_EVENTFD_ASYNC: u32 = 7;
pub const REGISTER_BUFFER_RING: u32 = 22;
/// Where a ring of provided buffers has its tail.
pub const TAIL_OF_BUFFERS: usize = 14;

// The flags of a submission.
pub const FIXED_FILE: u8 = 1 << 0;
pub const DRAIN: u8 = 1 << 1;
pub const LINKED: u8 = 1 << 2 | 1 << 3;
pub const SELECTS_BUFFER: u8 = 1 << 5;
pub const SKIPS_SUCCESS: u8 = 1 << 6;
/// The flag of a completion that is not its request's last.
pub const MORE: u32 = 1 << 1;

pub mod operation {
    pub const READ_VECTOR: u8 = 1;
    pub const WRITE_VECTOR: u8 = 2;
    pub const READ_FIXED: u8 = 4;
    pub const WRITE_FIXED: u8 = 5;
    pub const POLL: u8 = 6;
    pub const SEND_MESSAGE: u8 = 9;
    pub const RECEIVE_MESSAGE: u8 = 10;
    pub const ACCEPT: u8 = 13;
    pub const CONNECT: u8 = 16;
    pub const CLOSE: u8 = 19;
    pub const STATUS: u8 = 21;
    pub const READ: u8 = 22;
    pub const WRITE: u8 = 23;
    pub const SEND: u8 = 26;
    pub const RECEIVE: u8 = 27;
    pub const SPLICE: u8 = 30;
    pub const TEE: u8 = 33;
    pub const SHUT_DOWN: u8 = 34;
    pub const MESSAGE_TO_RING: u8 = 40;
    pub const SEND_WITHOUT_COPY: u8 = 47;
    pub const SEND_MESSAGE_WITHOUT_COPY: u8 = 48;
    pub const READ_OFTEN: u8 = 49;
}

/// `io_sqring_offsets` and `io_cqring_offsets`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Offsets {
    pub head: u32,
    pub tail: u32,
    _mask_and_count: [u32; 2],
    /// The second is that of the completions, and the third that of the submissions' indexes.
    pub others: [u32; 4],
    pub user_address: usize,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Parameters {
    pub submissions: u32,
    pub completions: u32,
    pub flags: u32,
    _others: [u32; 7],
    pub submission_offsets: Offsets,
    pub completion_offsets: Offsets,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Submission {
    pub operation: u8,
    pub flags: u8,
    _priority: u16,
    pub fd: i32,
    /// An offset, a second address, or the data of a message to another ring.
    pub second: usize,
    pub address: Given<u8>,
    pub length: u32,
    _own_flags: u32,
    pub user_data: u64,
    pub buffer_group: u16,
    _personality: u16,
    /// The source of a splice, or the slot for a descriptor that only the ring has.
    pub other_fd: i32,
    _rest: [u64; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Completion {
    pub user_data: u64,
    pub result: i32,
    pub flags: u32,
}

/// Where the parts of a ring lie. One that is not mapped yet is at 0.
#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub flags: u32,
    pub submission_count: u32,
    pub submission_tail: usize,
    /// 0 if each entry is submitted in its own place.
    pub indexes: usize,
    pub submissions: usize,
    pub completion_count: u32,
    pub completion_head: usize,
    pub completion_tail: usize,
    pub completions: usize,
}

impl Memory {
    pub fn new(parameters: &Parameters) -> Self {
        let mut memory = Self {
            flags: parameters.flags,
            submission_count: parameters.submissions,
            completion_count: parameters.completions,
            ..Self::default()
        };
        if parameters.flags & SETUP_NO_MMAP != 0 {
            memory.submissions = parameters.submission_offsets.user_address;
            memory.add(
                parameters,
                OFFSET_OF_SUBMISSIONS,
                parameters.completion_offsets.user_address,
            );
        }
        memory
    }

    /// The part at `offset` has been mapped at `start`. The first holds the completions too.
    pub fn add(&mut self, parameters: &Parameters, offset: usize, start: usize) {
        let at = |offset: u32| start + offset as usize;
        let (submissions, completions) =
            (parameters.submission_offsets, parameters.completion_offsets);
        if offset == OFFSET_OF_ENTRIES {
            self.submissions = start;
        }
        if offset == OFFSET_OF_SUBMISSIONS {
            self.submission_tail = at(submissions.tail);
            self.indexes = if self.flags & SETUP_NO_SQARRAY == 0 {
                at(submissions.others[2])
            } else {
                0
            };
        }
        if offset == OFFSET_OF_COMPLETIONS
            || offset == OFFSET_OF_SUBMISSIONS && self.completions == 0
        {
            (self.completion_head, self.completion_tail) =
                (at(completions.head), at(completions.tail));
            self.completions = at(completions.others[1]);
        }
    }

    pub fn parts(&self) -> [usize; 3] {
        [self.submission_tail, self.submissions, self.completion_tail]
    }

    pub fn is_whole(&self) -> bool {
        !self.parts().contains(&0)
    }

    /// The size of an entry.
    pub fn submission_size(&self) -> usize {
        size_of::<Submission>() << u32::from(self.flags & SETUP_SQE128 != 0)
    }

    pub fn submission(&self, position: u32) -> Option<Submission> {
        let place = position % self.submission_count;
        let index =
            (self.indexes != 0).then(|| Given::<u32>::in_register(self.indexes).at(place as usize));
        let index =
            Some(index.map_or(place, Given::read)).filter(|&it| it < self.submission_count)?;
        Given::in_register(self.submissions + index as usize * self.submission_size()).get()
    }

    pub fn completion(&self, position: u32) -> Completion {
        let size = size_of::<Completion>() << u32::from(self.flags & SETUP_CQE32 != 0);
        Given::in_register(self.completions + (position % self.completion_count) as usize * size)
            .read()
    }
}

/// The value of a ring's head or tail.
pub fn position_at(address: usize) -> u32 {
    Given::<u32>::in_register(address)
        .atomic()
        .load(std::sync::atomic::Ordering::Acquire)
}
