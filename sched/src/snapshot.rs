//! How a command starts schedules from a snapshot: a process that has stopped before all its code,
//! and forks copies of itself.
//!
//! The command starts the process with one end of a socket, and names that in an [`OFFER`]. For each
//! schedule it writes the journal, and sends a byte. The copy that reads it runs the schedule. When the
//! socket closes, the snapshot ends. A process that declines closes it, and runs the schedule itself.

/// The file beside the journal that holds the socket's number. The process removes it.
pub const OFFER: &str = "snapshot";
/// So many copies exist at once: the next is made while one runs.
pub const COPIES: u32 = 2;

/// What the command hears.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    /// The copy of this id has taken the schedule.
    Begun(i32),
    /// The copy of this id has ended, with this status of `wait`'s.
    Ended(i32, i32),
}

impl Message {
    /// The size of each.
    pub const SIZE: usize = 8;
    /// No process ends so.
    const NO_STATUS: i32 = -1;

    /// What is sent.
    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        let (process, status) = match self {
            Self::Begun(process) => (process, Self::NO_STATUS),
            Self::Ended(process, status) => (process, status),
        };
        (i64::from(status) << 32 | i64::from(process)).to_le_bytes()
    }

    /// The reverse.
    pub fn from_bytes(bytes: [u8; Self::SIZE]) -> Self {
        let word = i64::from_le_bytes(bytes);
        match (word >> 32) as i32 {
            Self::NO_STATUS => Self::Begun(word as i32),
            status => Self::Ended(word as i32, status),
        }
    }
}
