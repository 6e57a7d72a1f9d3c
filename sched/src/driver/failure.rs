//! What follows a failure: its simplest schedule, and that one's story.

use std::time::{Duration, Instant};

use super::subject::{Purpose, Ran, Subject};
use crate::simplify::simplify;
use crate::token::Token;

/// How often a token runs before it is taken not to fit.
const RETELLINGS: u32 = 5;

/// The most that simplifying takes.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// In runs.
    pub runs: u32,
    /// In time.
    pub time: Duration,
}

/// Simplifies the schedule of `token`, which has failed in the run `first`, and runs it for its story.
///
/// Gives the subject's last run, with its token. If not even `token` fails again, that run is unlike
/// `first`.
pub fn explain<S: Subject>(
    subject: &S,
    token: &Token,
    first: &S::Ran,
    effort: Effort,
) -> Result<(Token, S::Ran), S::Error> {
    let (mut runs, deadline, mut error) = (0..effort.runs, Instant::now() + effort.time, None);
    let simple = simplify(token, first.trace(), |token| {
        runs.next().filter(|_| Instant::now() < deadline)?;
        let ran = subject.run(token, Purpose::Simplify, Some(deadline));
        let ran = ran.map_err(|cause| error = Some(cause)).ok()?;
        Some(ran.fails_like(first).then(|| ran.trace().clone()))
    });
    error.map_or(Ok(()), Err)?;
    match retell(subject, &simple, Purpose::Tell)? {
        told if told.fails_like(first) => Ok((simple, told)),
        _ => Ok((token.clone(), retell(subject, token, Purpose::Tell)?)),
    }
}

/// Runs the schedule that a user has named, for its story, and says whether its token fits.
pub fn replay<S: Subject>(subject: &S, token: &Token) -> Result<(S::Ran, bool), S::Error> {
    let ran = retell(subject, token, Purpose::Replay)?;
    let fits = token.fits(ran.trace());
    Ok((ran, fits))
}

fn retell<S: Subject>(subject: &S, token: &Token, purpose: Purpose) -> Result<S::Ran, S::Error> {
    for _ in 1..RETELLINGS {
        let ran = subject.run(token, purpose, None)?;
        if token.fits(ran.trace()) || !ran.may_fit_later() {
            return Ok(ran);
        }
    }
    subject.run(token, purpose, None)
}
