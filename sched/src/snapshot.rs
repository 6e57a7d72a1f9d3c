//! How a command starts schedules from a snapshot: a process that has stopped at a point up to which
//! all schedules are alike, and forks copies of itself.
//!
//! The command starts the process with a journal and one end of a socket, which it names in an
//! [`Offer`]. The process says that it is ready, or else ends. For each schedule the command then writes
//! the journal, and sends a byte. The copy that reads it runs the schedule. When the socket closes, the
//! snapshot ends.

use serde::{Deserialize, Serialize};

/// The file beside the journal that holds the offer. The process removes it.
pub const OFFER: &str = "snapshot";
/// So many copies exist at once: the next is made while one runs.
pub const COPIES: u32 = 2;

/// Where a snapshot is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Point {
    /// Before all code of the program.
    Start,
    /// Before it starts its first thread. The copies' jobs must differ from the snapshot's only in
    /// their choices and their random bytes.
    FirstSpawn,
}

/// What the command asks of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    /// The number of the socket.
    pub socket: i32,
    /// Where to stop.
    pub point: Point,
}

impl Offer {
    /// The contents of the file.
    pub fn to_bytes(self) -> Vec<u8> {
        postcard::to_extend(&self, Vec::new()).expect("an offer can be encoded")
    }

    /// The reverse.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

/// What the command hears.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// The process is a snapshot now.
    Ready,
    /// The copy of this id has taken the schedule.
    Begun(i32),
    /// The copy of this id has ended, with this status of `wait`'s.
    Ended(i32, i32),
}

impl Message {
    /// The size of each.
    pub const SIZE: usize = 16;

    /// What is sent.
    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        postcard::to_slice(&self, &mut bytes).expect("a message is short");
        bytes
    }

    /// The reverse.
    pub fn from_bytes(bytes: [u8; Self::SIZE]) -> Option<Self> {
        postcard::from_bytes(&bytes).ok()
    }
}
