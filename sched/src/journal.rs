//! The file through which a command gives a process its schedule, and hears what came of it.
//!
//! The process maps the file, so what it has noted outlasts any crash. The file holds the length
//! of its contents and the number of steps, as two little-endian words, a byte that says whether a
//! second process has come, the rest of its [`Pulse`], and then a [`Job`] and the [`Note`]s in
//! postcard's encoding.
//!
//! Nothing is dropped in silence. The story ends where the file is half full, and the trace shortly
//! before its end, each with a note that says so. The rest is for the notes that come only once.

use std::mem::{Discriminant, discriminant};
use std::ops::DerefMut;

use serde::{Deserialize, Serialize};

use crate::scheduler::HoldUp;
use crate::token::Token;
use crate::trace::{Entry, Event};

/// The environment variable that holds the file's path. Its number is the format's version.
pub const VARIABLE: &str = "RACEWATCH_JOURNAL_2";
/// Under a test runner, the path of the command that a program becomes as it starts, to be searched.
/// The command gets the program's path, and then all its arguments.
pub const SEARCHER_VARIABLE: &str = "RACEWATCH_SEARCHER_2";
/// The name under which it is called then.
pub const SEARCHER: &str = "racewatch-search";
/// The size of the file, of which little is ever written.
pub const SIZE: u64 = 64 << 20;
/// The file's name. A process whose environment has been cleared finds it among its command's.
pub const FILE: &str = "journal";
/// The size of all that comes before the job.
pub const HEADER: usize = BEATS + 8;
/// The place of the byte that a second process sets.
pub const COMPANY: usize = 16;
const IDLES: usize = 17;
const BEATS: usize = 18;
/// Room for each note that comes only once. None takes more than three bytes.
const RESERVE: usize = 40;

/// What the command line says about a search. A test that searches by itself heeds it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wishes {
    /// The most schedules.
    pub schedules: Option<u64>,
    /// The seed.
    pub seed: Option<u64>,
    /// The strategy's name.
    pub strategy: Option<String>,
    /// In milliseconds.
    pub time_limit: Option<u64>,
}

/// What a process is to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The schedule.
    pub token: Token,
    /// Whether to tell the schedule's story.
    pub tells: bool,
    /// Whether to note what it does, so that new behaviour can be told from old.
    pub notes_behaviour: bool,
    /// Whether a deadlock is soon believed, since a later run will make sure of it.
    pub is_hasty: bool,
    /// For searches in the process.
    pub wishes: Wishes,
}

/// Something that a process has to tell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Note {
    /// It follows the schedule. Other processes that find the file then leave it alone.
    Joined,
    /// A piece of the trace.
    Chose(Entry),
    /// A piece of the story.
    Told(String),
    /// All threads wait for ever.
    Deadlock,
    /// The step limit is reached.
    NoProgress,
    /// A thread ran beside the others, so the schedule may not repeat.
    Unscheduled,
    /// It has left the schedule for a search of its own.
    SearchesItself,
    /// One of its own has covered all schedules.
    Covers,
    /// One has ended before that, with no failure.
    FallsShort,
    /// The rest of the story has found no room.
    StoryCut,
    /// It has read standard input.
    ReadsInput,
    /// It has async tasks whose order could not be chosen.
    TasksInOrder,
    /// It has come to this stage, with so many bytes of standard output.
    HoldUp(HoldUp, u64),
}

/// What a schedule shows of itself while it runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pulse {
    /// As its trace counts them.
    pub steps: u64,
    /// Counts all steps but those since it has had to wait for something outside, which has not come.
    pub beats: u64,
    /// Whether it is well on its way to the step limit.
    pub idles: bool,
}

/// The start of a file with `job`.
pub fn begin(job: &Job) -> Vec<u8> {
    let mut bytes = postcard::to_extend(job, vec![0; HEADER]).expect("a job can be encoded");
    let length = bytes.len();
    bytes[..8].copy_from_slice(&length.to_le_bytes());
    bytes
}

/// The length of the contents, the number of steps, and whether a second process has come.
pub fn header(header: &[u8; HEADER]) -> (usize, u64, bool) {
    (
        word(header, 0) as usize,
        word(header, 8),
        header[COMPANY] != 0,
    )
}

/// That of the process's last step.
pub fn pulse(header: &[u8; HEADER]) -> Pulse {
    Pulse {
        steps: word(header, 8),
        beats: word(header, BEATS),
        idles: header[IDLES] != 0,
    }
}

fn word(header: &[u8; HEADER], at: usize) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| header[at + index]))
}

/// The job and the notes, unless the file is damaged.
pub fn read(bytes: &[u8]) -> Option<(Job, Vec<Note>)> {
    let (length, ..) = header(bytes.first_chunk()?);
    let (job, mut rest) = postcard::take_from_bytes(bytes.get(HEADER..length)?).ok()?;
    let mut notes = Vec::new();
    while !rest.is_empty() {
        let (note, after) = postcard::take_from_bytes(rest).ok()?;
        notes.push(note);
        rest = after;
    }
    Some((job, notes))
}

/// The process's end of the file.
pub struct Writer<B> {
    bytes: B,
    length: usize,
    /// The kinds of note of which no more are written.
    closed: Vec<Discriminant<Note>>,
}

impl<B: DerefMut<Target = [u8]>> Writer<B> {
    /// Takes the job, unless the file is damaged or another process has. That one then has company,
    /// if this one `counts`.
    pub fn join(mut bytes: B, counts: bool) -> Option<(Self, Job)> {
        let Some((job, _)) = read(&bytes).filter(|(_, notes)| notes.is_empty()) else {
            *bytes.get_mut(COMPANY)? |= u8::from(counts);
            return None;
        };
        let (length, ..) = header(bytes.first_chunk()?);
        let mut writer = Self {
            bytes,
            length,
            closed: Vec::new(),
        };
        writer.note(&Note::Joined);
        Some((writer, job))
    }

    /// Takes the job that the file has been given since.
    pub fn join_again(self) -> Option<(Self, Job)> {
        Self::join(self.bytes, true)
    }

    /// Appends `note`, or else that its story or trace is cut here.
    pub fn note(&mut self, note: &Note) {
        if self.closed.contains(&discriminant(note)) {
            return;
        }
        let size = self.bytes.len();
        let last = match note {
            Note::Told(_) if self.append(note, size / 2) => return,
            Note::Told(_) => &Note::StoryCut,
            Note::Chose(_) | Note::HoldUp(..)
                if self.append(note, size.saturating_sub(RESERVE)) =>
            {
                return;
            }
            Note::HoldUp(..) => &Note::HoldUp(HoldUp::Fatal, 0),
            Note::Chose(_) => &Note::Chose(Entry(Event::Cut)),
            _ => note,
        };
        self.append(last, size);
        self.closed.push(discriminant(note));
    }

    /// Returns whether the note has found room before `end`.
    fn append(&mut self, note: &Note, end: usize) -> bool {
        let room = self.bytes.get_mut(self.length..end).unwrap_or_default();
        let written = postcard::to_slice(note, room).map_or(0, |written| written.len());
        self.length += written;
        self.bytes[..8].copy_from_slice(&self.length.to_le_bytes());
        written > 0
    }

    /// A forked child has started threads, which follow no schedule.
    pub fn note_company(&mut self) {
        self.bytes[COMPANY] = 1;
    }

    /// Shows the pulse.
    pub fn count(&mut self, pulse: Pulse) {
        self.bytes[8..COMPANY].copy_from_slice(&pulse.steps.to_le_bytes());
        self.bytes[IDLES] = pulse.idles.into();
        self.bytes[BEATS..HEADER].copy_from_slice(&pulse.beats.to_le_bytes());
    }
}
