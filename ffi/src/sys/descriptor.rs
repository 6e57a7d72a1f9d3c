//! What the kernel says about descriptors. `errno` stays as it is.

use std::ffi::{c_int, c_long};
use std::hash::{DefaultHasher, Hasher};

use racewatch_rt::{File, Kernel, Name, Protocol, Side};

use super::kernel;

/// The size of a `sockaddr_storage`.
pub const LONGEST_ADDRESS: usize = 128;
/// A family and a port.
const PORT_END: usize = 4;

pub struct Machine;

/// Makes a call whose argument after `numbers` is `answer`, followed by a pointer to its size.
/// Returns what that size is afterwards.
fn ask<T>(call: c_long, numbers: &[c_int], answer: &mut T) -> Option<usize> {
    let (mut arguments, mut size) = ([0; 6], size_of::<T>() as u32);
    let pointers = [
        std::ptr::from_mut(answer).expose_provenance(),
        (&raw mut size).expose_provenance(),
    ];
    let words = numbers.iter().map(|&it| it as usize).chain(pointers);
    (arguments.iter_mut().zip(words)).for_each(|(argument, word)| *argument = word);
    // SAFETY: each call below writes only to the two, and its answer is of plain numbers.
    (unsafe { kernel::call(call, arguments) } >= 0).then_some(size as usize)
}

fn control(fd: c_int, command: c_int) -> Option<usize> {
    let arguments = [fd as usize, command as usize, 0, 0, 0, 0];
    // SAFETY: the commands below take no pointer.
    usize::try_from(unsafe { kernel::call(libc::SYS_fcntl, arguments) }).ok()
}

fn status(fd: c_int) -> Option<libc::stat> {
    // SAFETY: it consists of numbers.
    let mut status = unsafe { std::mem::zeroed::<libc::stat>() };
    ask(libc::SYS_fstat, &[fd], &mut status).map(|_| status)
}

fn option<T: Default>(fd: c_int, name: c_int) -> Option<T> {
    let mut value = T::default();
    ask(
        libc::SYS_getsockopt,
        &[fd, libc::SOL_SOCKET, name],
        &mut value,
    )
    .map(|_| value)
}

fn name(call: c_long, fd: c_int) -> Option<Name> {
    let mut address = [0; LONGEST_ADDRESS];
    let length = ask(call, &[fd], &mut address)?;
    name_in(address.get(..length)?)
}

/// The name in the bytes of a `sockaddr`, if it has one.
pub fn name_in(address: &[u8]) -> Option<Name> {
    let hash = |bytes: &[u8]| {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytes);
        hasher.finish()
    };
    let (family, rest) = address.split_first_chunk()?;
    let (whole, last) = match c_int::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET | libc::AF_INET6 => {
            let port = u16::from_be_bytes(*rest.first_chunk()?).into();
            Some((port, port)).filter(|_| port != 0)?
        }
        // An abstract name starts with a NUL, and has all its bytes.
        libc::AF_UNIX if *rest.first()? == 0 => (hash(rest), hash(rest)),
        libc::AF_UNIX => {
            let path = rest.split(|&byte| byte == 0).next()?;
            (hash(path), hash(path.rsplit(|&byte| byte == b'/').next()?))
        }
        _ => (0, 0),
    };
    Some(Name { whole, last })
}

/// How many bytes a pipe or a socket holds, if a write to it never waits.
pub fn room_without_waiting(fd: c_int) -> Option<usize> {
    control(fd, libc::F_GETFL).filter(|flags| flags & libc::O_NONBLOCK as usize != 0)?;
    let of_socket = || option::<u32>(fd, libc::SO_SNDBUF).map(|size| size as usize);
    control(fd, libc::F_GETPIPE_SZ).or_else(of_socket)
}

/// The pseudo-terminal that a character `device` is a side of.
fn terminal(fd: c_int, device: libc::dev_t) -> Option<File> {
    // From the kernel's `Documentation/admin-guide/devices.txt`.
    const MULTIPLEXER: (u32, u32) = (5, 2);
    const SLAVES: u32 = 136;
    match (libc::major(device), libc::minor(device)) {
        (SLAVES, number) => Some(File::Terminal(number, Side::Slave)),
        MULTIPLEXER => {
            let mut number = 0;
            ask(libc::SYS_ioctl, &[fd, libc::TIOCGPTN as c_int], &mut number)?;
            Some(File::Terminal(number, Side::Master))
        }
        _ => None,
    }
}

impl Kernel for Machine {
    fn file(&self, fd: c_int) -> Option<File> {
        let status = status(fd)?;
        let inode = (status.st_dev, status.st_ino);
        Some(match status.st_mode & libc::S_IFMT {
            libc::S_IFREG | libc::S_IFBLK => File::Stored(inode),
            libc::S_IFIFO => File::Pipe(inode),
            libc::S_IFSOCK => File::Socket(inode),
            libc::S_IFCHR => terminal(fd, status.st_rdev).unwrap_or(File::Silent(inode)),
            0 => File::UNKNOWN,
            _ => File::Silent(inode),
        })
    }

    fn is_empty(&self, fd: c_int) -> bool {
        status(fd).is_some_and(|it| it.st_size == 0 && it.st_mode & libc::S_IFMT == libc::S_IFREG)
    }

    fn is_writable(&self, fd: c_int) -> bool {
        control(fd, libc::F_GETFL).is_none_or(|it| it as c_int & libc::O_ACCMODE != libc::O_RDONLY)
    }

    fn unread(&self, fd: c_int) -> Option<usize> {
        let mut count = 0_u32;
        ask(libc::SYS_ioctl, &[fd, libc::FIONREAD as c_int], &mut count).map(|_| count as usize)
    }

    fn protocol(&self, fd: c_int) -> Protocol {
        let [family, kind] = [libc::SO_DOMAIN, libc::SO_TYPE].map(|it| option(fd, it).unwrap_or(0));
        match (family, kind) {
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM) => Protocol::Tcp,
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM) => Protocol::Udp,
            (libc::AF_UNIX, libc::SOCK_DGRAM) => Protocol::LocalDatagram,
            (libc::AF_UNIX, _) => Protocol::LocalStream,
            _ => Protocol::Other(family),
        }
    }

    fn own_name(&self, fd: c_int) -> Option<Name> {
        name(libc::SYS_getsockname, fd)
    }

    fn peer_name(&self, fd: c_int) -> Option<Name> {
        // The option answers also while TCP connects, and once the connection is gone.
        let of_tcp = || name_in(&option::<[u8; PORT_END]>(fd, libc::SO_PEERNAME)?);
        name(libc::SYS_getpeername, fd).or_else(of_tcp)
    }

    fn peer_is_ours(&self, fd: c_int) -> bool {
        let credentials = option::<[u32; 3]>(fd, libc::SO_PEERCRED);
        credentials.is_none_or(|[process, ..]| process == std::process::id())
    }
}
