//! Names a finding in a way that outlasts edits elsewhere, other builds and other machines.
//!
//! Users store fingerprints, so what goes into one must never change.

use std::fmt;
use std::hash::Hasher;

use racewatch_events::{LapseKind, Misuse, Stall};

use super::key::spot;
use super::{Finding, Kind, Problem};
use crate::frame::{Frame, Origin, Stack, file_name};
use crate::name;
use crate::source::{self, short_hash};

impl Kind {
    /// Its name in JSON and SARIF.
    pub fn name(self) -> &'static str {
        match self {
            Self::DataRace => "data-race",
            Self::UseAfterFree => "use-after-free",
            Self::LockOrderInversion => "lock-order-inversion",
            Self::LockMisuse(Misuse::DoubleLock) => "double-lock",
            Self::LockMisuse(Misuse::BadUnlock) => "bad-unlock",
            Self::LockMisuse(Misuse::ReadLockOfWriteLocked) => "bad-read-lock",
            Self::LockMisuse(Misuse::ReadUnlockOfWriteLocked) => "bad-read-unlock",
            Self::LockMisuse(Misuse::DestroyLocked) => "destroy-locked",
            Self::LockMisuse(Misuse::Invalid) => "invalid-lock",
            Self::LockMisuse(Misuse::Held) => "lock-held",
            Self::Lapse(LapseKind::ThreadLeak) => "thread-leak",
            Self::Lapse(LapseKind::SignalUnsafe) => "signal-unsafe-call",
            Self::Lapse(LapseKind::SpoiltErrno) => "errno-in-signal-handler",
            Self::Lapse(LapseKind::OpenRegion) => "ignore-not-ended",
            Self::Stuck(Stall::Deadlock) => "deadlock",
            Self::Stuck(Stall::NoProgress) => "no-progress",
            Self::Failure => "failure",
        }
    }
}

impl Finding {
    /// A hash of the kind and, for each side, of the file's name, the function and the line's text.
    pub fn fingerprint(&self) -> String {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(self.kind().name().as_bytes());
        let mut finding = self.clone();
        let (operations, _) = finding.problem.stacks_mut();
        operations.into_iter().for_each(count_sysroot_as_user);
        for site in finding.sites(lasting) {
            hasher.write(b"\n");
            hasher.write(site.as_bytes());
        }
        format!("{:016x}", hasher.finish())
    }

    /// What a baseline needs beside the fingerprint. For a race it is a hash of each site, by which
    /// an access is known before its race is. For an inversion it is one of each step: of the
    /// function that takes its two locks, and of the global that the first lies in.
    pub fn site_hashes(&self) -> Vec<String> {
        let hashes: Vec<_> = match &self.problem {
            Problem::Race(race) => {
                let sites = race.accesses().map(|access| {
                    let index = access.stack.lasting_site_index()?;
                    Some(SiteHash::of(&access.stack.frames[index]))
                });
                sites.into_iter().flatten().collect()
            }
            Problem::LockCycle(steps) => {
                let hashes = steps.iter().map(|step| {
                    let function = step.parting(spot).map(|[_, it]| SiteHash::of(it).0);
                    SiteHash(function.unwrap_or(0), short_hash(self.held_global(step)))
                });
                hashes.collect()
            }
            _ => Vec::new(),
        };
        let mut hashes: Vec<_> = hashes.iter().map(SiteHash::to_string).collect();
        hashes.sort();
        hashes.dedup();
        hashes
    }
}

/// A hash of a site's file and function, and one of its line's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SiteHash(u32, u32);

impl SiteHash {
    pub fn of(frame: &Frame) -> Self {
        let function = lasting(&Frame {
            excerpt: None,
            ..frame.clone()
        });
        let code = source::code(&frame.source().unwrap_or_default());
        Self(short_hash(&function), short_hash(&code))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let both = u64::from_str_radix(text, 16).ok()?;
        Some(Self((both >> 32) as u32, both as u32))
    }

    /// The least and the greatest of the same function.
    pub fn function_range(self) -> [Self; 2] {
        [Self(self.0, 0), Self(self.0, u32::MAX)]
    }
}

impl fmt::Display for SiteHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}{:08x}", self.0, self.1)
    }
}

/// Only the lines of the site and of the user's innermost frame count with their text.
fn count_sysroot_as_user(stack: &mut Stack) {
    for frame in stack.frames.iter_mut().filter(|frame| frame.in_sysroot) {
        frame.origin = Origin::User;
    }
    let quoted = [stack.site_index(), stack.own_index()];
    for (index, frame) in stack.frames.iter_mut().enumerate() {
        frame.excerpt.take_if(|_| !quoted.contains(&Some(index)));
    }
}

fn lasting(frame: &Frame) -> String {
    let file = match &frame.doctest {
        Some(doctest) => doctest.split(' ').next().unwrap_or_default(),
        None => frame.file(),
    };
    let file = file_name(file);
    // Closures and lambdas are numbered in the order of the source.
    let mut path = name::segments(frame.name());
    let is_numbered = |part: &String| name::is_anonymous(part) || part.starts_with(['$', '\'']);
    let is_lambda = !file.ends_with(".rs") && path.iter().any(is_numbered);
    path.retain(|part| !is_numbered(part));
    let path = match &path[..] {
        // rustdoc names a doctest's function after its line.
        _ if frame.doctest.is_some() => &[],
        // gcc's debug data knows an inlined lambda by this part alone.
        [.., last] if is_lambda => std::slice::from_ref(last),
        whole => whole,
    };
    if file.is_empty() && path.is_empty() {
        return format!("{}+{:#x}", frame.module_name(), frame.offset);
    }
    let code = source::code(&frame.source().unwrap_or_default());
    format!("{file} {} {code}", path.join("::"))
}
