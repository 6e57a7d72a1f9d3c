//! Starts a program's schedules from a snapshot of it, which saves all that they would do alike.
//! `racewatch_sched::snapshot` has the messages.

use racewatch_sched::journal::Job;
use racewatch_sched::snapshot::{Message, OFFER, Offer, Point};
use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A snapshot's clocks stand still, so it serves for this long. The program must get there in this time too.
const LIFE: Duration = Duration::from_secs(1);
/// Where addresses are randomised, it serves so many schedules. The next has other addresses.
const RANDOMISED_RUNS: u64 = 32;

/// Where the processes of one job come from. All have the same command.
pub struct Source {
    /// Those that the program has not declined, the best last.
    points: Vec<Point>,
    snapshot: Option<Snapshot>,
}

struct Snapshot {
    process: Child,
    socket: Arc<UnixStream>,
    job: Job,
    made: Instant,
    runs: u64,
}

/// The process of one schedule.
pub struct Copy {
    id: i32,
    socket: Arc<UnixStream>,
}

impl Source {
    pub fn new() -> Self {
        Self {
            points: vec![Point::Start, Point::FirstSpawn],
            snapshot: None,
        }
    }

    /// Has a snapshot for `job`, unless the program declines. `prepare` gives the program's command,
    /// with its journal in `directory`. Its input and output are files, and the same ones each time.
    pub fn provide(
        &mut self,
        job: &Job,
        directory: &Path,
        prepare: impl Fn() -> anyhow::Result<Command>,
    ) -> anyhow::Result<()> {
        self.snapshot.take_if(|snapshot| !snapshot.serves(job));
        while let (None, Some(&point)) = (&self.snapshot, self.points.last()) {
            self.snapshot = Snapshot::take(prepare()?, job, point, &directory.join(OFFER))?;
            if self.snapshot.is_none() {
                self.points.pop();
            }
        }
        Ok(())
    }

    /// Starts the schedule that the journal has, if there is a snapshot and nobody has killed it.
    pub fn begin(&mut self) -> Option<Copy> {
        let copy = self.snapshot.as_mut()?.begin().ok();
        self.snapshot.take_if(|_| copy.is_none());
        copy
    }
}

impl Snapshot {
    fn take(
        mut command: Command,
        job: &Job,
        point: Point,
        file: &Path,
    ) -> io::Result<Option<Self>> {
        let (ours, theirs) = UnixStream::pair()?;
        let socket = theirs.as_raw_fd();
        fs::write(file, Offer { socket, point }.to_bytes())?;
        // SAFETY: the call takes no pointer, and may be made after a fork.
        let inherit = move || match unsafe { libc::fcntl(socket, libc::F_SETFD, 0) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        };
        // SAFETY: the same.
        let mut process = unsafe { command.pre_exec(inherit) }.spawn()?;
        drop(theirs);
        if !matches!(receive(&ours, Some(LIFE)), Ok(Message::Ready)) {
            process.kill()?;
            process.wait()?;
            // It may not have got as far as that.
            return fs::write(file, []).map(|()| None);
        }
        Ok(Some(Self {
            process,
            socket: ours.into(),
            job: job.clone(),
            made: Instant::now(),
            runs: 0,
        }))
    }

    fn serves(&self, job: &Job) -> bool {
        let (own, new) = (&self.job.token, &job.token);
        (own.rules, &own.sites) == (new.rules, &new.sites)
            && self.made.elapsed() < LIFE
            && (!own.rules.is_randomised || self.runs < RANDOMISED_RUNS)
    }

    fn begin(&mut self) -> io::Result<Copy> {
        self.runs += 1;
        (&*self.socket).write_all(&[0])?;
        loop {
            if let Message::Begun(id) = receive(&self.socket, None)? {
                let socket = Arc::clone(&self.socket);
                return Ok(Copy { id, socket });
            }
        }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        // It ends with its copies, none of which has a schedule now.
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}

fn receive(mut socket: &UnixStream, limit: Option<Duration>) -> io::Result<Message> {
    let mut bytes = [0; Message::SIZE];
    socket.set_read_timeout(limit)?;
    let gone = |_| io::Error::other("the snapshot of the program has been killed");
    match socket.read_exact(&mut bytes) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(error),
        read => read.map_err(gone)?,
    }
    Message::from_bytes(bytes).ok_or(ErrorKind::InvalidData.into())
}

impl Copy {
    pub fn id(&self) -> u32 {
        self.id as u32
    }

    /// Its status, if it ends within `limit`.
    pub fn ends_within(&self, limit: Duration) -> io::Result<Option<ExitStatus>> {
        match self.await_end(Some(limit)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            status => status.map(Some),
        }
    }

    pub fn wait(&self) -> io::Result<ExitStatus> {
        self.await_end(None)
    }

    fn await_end(&self, limit: Option<Duration>) -> io::Result<ExitStatus> {
        loop {
            match receive(&self.socket, limit)? {
                Message::Ended(id, status) if id == self.id => {
                    return Ok(ExitStatus::from_raw(status));
                }
                _ => {}
            }
        }
    }
}
