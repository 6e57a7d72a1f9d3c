//! What the channels ask about a descriptor. Tests answer with no process.

/// A device, and the number of an inode on it.
pub type Inode = (u64, u64);

/// What a descriptor leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum File {
    /// A regular file, or a block device.
    Stored(Inode),
    /// Either end of a pipe.
    Pipe(Inode),
    /// A socket.
    Socket(Inode),
    /// One without an inode of its own, such as an eventfd, by a number that we give it.
    Nameless(u64),
    /// One side of the pseudo-terminal of a number.
    Terminal(u32, Side),
    /// One that passes nothing on: another character device, or a directory.
    Silent(Inode),
}

/// Of a pseudo-terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// It stands for the keyboard and the screen.
    Master,
    /// It is the terminal.
    Slave,
}

impl File {
    /// All that the kernel says of a nameless file. It may be a copy of any other.
    pub const UNKNOWN: Self = Self::Nameless(0);

    /// Whether the kernel's `answer` may mean this file.
    pub(super) fn fits(self, answer: Option<Self>) -> bool {
        answer == Some(self) || matches!(self, Self::Nameless(_)) && answer == Some(Self::UNKNOWN)
    }
}

/// How a socket finds those that it talks to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
    /// A Unix socket that makes connections.
    LocalStream,
    /// A Unix socket for datagrams.
    LocalDatagram,
    /// Any other, by its family.
    Other(i32),
}

/// A socket's address: its port, since a host has many names, or hashes of its path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name {
    /// Of all the path.
    pub whole: u64,
    /// Of its last part, which other ways to the same socket share.
    pub last: u64,
}

/// The questions. None may block.
pub trait Kernel {
    /// Nothing, if the descriptor is not open.
    fn file(&self, fd: i32) -> Option<File>;
    /// Whether a stored file has no bytes.
    fn is_empty(&self, fd: i32) -> bool;
    /// Whether it was opened for writing.
    fn is_writable(&self, fd: i32) -> bool;
    /// How many bytes wait in a pipe or a connection.
    fn unread(&self, fd: i32) -> Option<usize>;
    /// Of a socket.
    fn protocol(&self, fd: i32) -> Protocol;
    /// The name that a socket is bound to.
    fn own_name(&self, fd: i32) -> Option<Name>;
    /// The name that it is connected to.
    fn peer_name(&self, fd: i32) -> Option<Name>;
    /// Whether this process made the other end of a Unix socket.
    fn peer_is_ours(&self, fd: i32) -> bool;
}
