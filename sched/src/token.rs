//! The name of one schedule, and its text.
//!
//! The text is `rw`, the format's version, and in Base64 the fields in postcard's encoding with a
//! checksum of two bytes. A change to the fields, to a sampler or to what counts as a step needs a
//! new version. Format 1 is still read, and its schedules follow the rules that they were found under.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::choice::{Choice, Deviation};
use crate::random::mix;
use crate::reduction::survey::Course;
use crate::strategy::Sampler;
use crate::trace::Trace;

const PREFIX: &str = "rw";
const VERSION: char = '2';
/// The default for [`Rules::early_timeouts`].
pub const EARLY_TIMEOUTS: u64 = 10_000;
/// The most deviations that a token for people should hold.
const PRINTABLE: usize = 200;

/// What a schedule may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    /// Whether an atomic operation may use a store that is not the latest.
    pub stale_reads: bool,
    /// Whether there may be spurious wake-ups and failures, and timeouts while a thread can run.
    pub rare_choices: bool,
    /// The steps without progress after which a schedule has failed, or 0 for the default.
    pub step_limit: u64,
    /// Whether the schedule is of one closure, and not of a whole process.
    pub in_process: bool,
    /// Tells which of several tests the schedule is of, or is 0.
    pub subject: u32,
    /// By how many milliseconds in all time may jump while a thread can run. A longer timeout is a
    /// watchdog's, and runs out only when nothing else can happen.
    pub early_timeouts: u64,
    /// Whether the program may count on no thread being held up for more than a few milliseconds.
    /// Longer sleeps then never end early, and a longer timeout that does is a [`HoldUp`](crate::HoldUp).
    pub trusts_timing: bool,
    /// Whether the program's addresses differ from run to run.
    pub is_randomised: bool,
    /// Whether every `SeqCst` compare-exchange is a fence, and a signal's handler needs no turn.
    pub is_of_format_1: bool,
    /// Whether it has the steps of an exhaustive search, and at most one spurious choice.
    pub is_exhaustive: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            stale_reads: true,
            rare_choices: true,
            step_limit: 0,
            in_process: false,
            subject: 0,
            early_timeouts: EARLY_TIMEOUTS,
            trusts_timing: false,
            is_randomised: false,
            is_of_format_1: false,
            is_exhaustive: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Recipe {
    /// `check` is the trace's, if the deviations are those of a run.
    Exact {
        deviations: Vec<Deviation>,
        check: u16,
    },
    /// One of an exhaustive search. Its trace lists every decision.
    Surveyed(Course),
    /// `length` is how many steps to expect.
    Sampled {
        sampler: Sampler,
        seed: u32,
        length: u64,
    },
}

/// Names one schedule. It holds threads and steps, and nothing that depends on where code is loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    /// What the schedule may do.
    pub rules: Rules,
    /// The seed of the random bytes that the program gets.
    pub entropy: u16,
    pub(crate) recipe: Recipe,
    /// The plain accesses that are steps, since they race: each by its offset in its module.
    pub sites: Vec<u32>,
}

impl Token {
    fn of_format_1(fields: &[u8]) -> postcard::Result<Self> {
        let ((stale_reads, rare_choices, step_limit, in_process, subject), entropy, recipe) =
            postcard::from_bytes(fields)?;
        let rules = Rules {
            stale_reads,
            rare_choices,
            step_limit,
            in_process,
            subject,
            early_timeouts: u64::MAX,
            trusts_timing: false,
            is_randomised: false,
            is_of_format_1: true,
            is_exhaustive: false,
        };
        Ok(Self {
            rules,
            entropy,
            recipe,
            sites: Vec::new(),
        })
    }

    pub(crate) fn with(&self, deviations: Vec<Deviation>, check: u16) -> Self {
        Self {
            recipe: Recipe::Exact { deviations, check },
            sites: self.sites.clone(),
            ..*self
        }
    }

    /// The token to show for the run of this one that left `trace`. It spells the choices out,
    /// unless they are too many and a seed gives them, or the trace has lost some.
    pub fn pinned(&self, trace: &Trace) -> Self {
        let is_long = trace.deviations.len() > PRINTABLE || trace.cut;
        match self.recipe {
            Recipe::Sampled { .. } if is_long => self.clone(),
            _ if self.outlasts(trace) => self.clone(),
            _ => self.with(trace.deviations.clone(), trace.check),
        }
    }

    /// Those that it spells out.
    fn deviations(&self) -> &[Deviation] {
        match &self.recipe {
            Recipe::Exact { deviations, .. } | Recipe::Surveyed(Course { deviations, .. }) => {
                deviations
            }
            Recipe::Sampled { .. } => &[],
        }
    }

    /// Whether `trace` follows this token, and is cut before its end.
    fn outlasts(&self, trace: &Trace) -> bool {
        let rest = self.deviations().strip_prefix(&trace.deviations[..]);
        trace.cut && rest.is_some_and(|rest| !rest.is_empty())
    }

    pub(crate) fn is_printable(&self) -> bool {
        self.deviations().len() <= PRINTABLE
    }

    /// The last deviation, if it is a stale read, and those before it.
    pub(crate) fn final_read(&self) -> Option<(&Deviation, &[Deviation])> {
        let Recipe::Exact { deviations, .. } = &self.recipe else {
            return None;
        };
        (deviations.split_last()).filter(|(last, _)| last.place.choice == Choice::Store)
    }

    /// Whether the run that left `trace` took the steps that this token was made from. It also
    /// has if it got to the final stale read, and a stronger ordering forbade that.
    pub fn fits(&self, trace: &Trace) -> bool {
        match &self.recipe {
            _ if self.outlasts(trace) => true,
            Recipe::Exact { deviations, check } => {
                let is_mended = self.final_read().is_some_and(|(_, before)| {
                    trace.barred == Some(*check) && trace.deviations.starts_with(before)
                });
                is_mended || *deviations == trace.deviations && *check == trace.check
            }
            Recipe::Surveyed(course) => trace.deviations.starts_with(&course.deviations),
            Recipe::Sampled { .. } => true,
        }
    }
}

fn checksum(bytes: &[u8]) -> [u8; 2] {
    let hash = bytes.iter().fold(0, |hash, &byte| mix(hash, byte.into()));
    (hash as u16).to_le_bytes()
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = postcard::to_allocvec(self).map_err(|_| fmt::Error)?;
        bytes.extend(checksum(&bytes));
        write!(f, "{PREFIX}{VERSION}{}", URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Token {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let rest = text.trim().strip_prefix(PREFIX);
        let mut characters = rest.ok_or(TokenError::NoToken)?.chars();
        let decode: fn(&[u8]) -> postcard::Result<Self> = match characters.next() {
            Some(VERSION) => |fields| postcard::from_bytes(fields),
            Some('1') => Self::of_format_1,
            Some(version @ '0'..='9') => return Err(TokenError::Version(version)),
            _ => return Err(TokenError::NoToken),
        };
        let bytes = URL_SAFE_NO_PAD.decode(characters.as_str());
        let bytes = bytes.map_err(|_| TokenError::Damaged)?;
        let (fields, _) = (bytes.split_last_chunk())
            .filter(|(fields, sum)| checksum(fields) == **sum)
            .ok_or(TokenError::Damaged)?;
        decode(fields).map_err(|_| TokenError::Damaged)
    }
}

/// Why a text is not a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenError {
    /// It does not start like one.
    NoToken,
    /// It is of this other version of the format.
    Version(char),
    /// It is cut short or changed.
    Damaged,
}

impl fmt::Display for TokenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoToken => write!(f, "a replay token starts with `{PREFIX}{VERSION}`"),
            Self::Version(version) => write!(
                f,
                "the replay token is in format {version}, but this racewatch reads formats \
                 up to {VERSION}; search again for a new one"
            ),
            Self::Damaged => write!(f, "the replay token is cut short or mistyped"),
        }
    }
}

impl std::error::Error for TokenError {}
