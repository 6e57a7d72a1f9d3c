//! A case and its schedule as one word, for the command line and for regression files.
//!
//! ```text
//! c2:OWNER:CHECK:DRAFTED:KEPT:SCHEDULE
//! ```
//!
//! `DRAFTED` lists how steps were generated, as `PHASE THREAD.OPERATION.SEED`. `KEPT` lists those
//! that shrinking left, as `PHASE INDEX.MOVES`, with `.POINT` if it is cancelled. A move may have
//! a decimal count. An operation is the digest of its name, so a token outlives the addition of
//! others. `CHECK` is a digest of the case's text, which shows when a strategy has changed. Other
//! numbers are hexadecimal. Format 1 has no points and no counts, and another digest.

use std::fmt;

use super::generate::Draft;
use super::source::{MOVES, Move};
use super::valid::{Validity, has_its_inputs, validity};
use super::{Case, Phase, Source, Step, check};
use crate::random::digest;
use crate::subject::Subject;
use crate::task::{Cancel, Point};

const FIRST_VERSION: &str = "c1";
const VERSION: &str = "c2";
const PHASES: [(Phase, char); 3] = [
    (Phase::Prefix, 'p'),
    (Phase::Branch, 'b'),
    (Phase::Suffix, 's'),
];
const LETTERS: [(Move, char); 2] = [(Move::Simplify, 's'), (Move::Complicate, 'c')];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Token {
    version: &'static str,
    /// Names the call of `check` that it is for.
    pub(crate) owner: u32,
    check: u32,
    drafted: Vec<Drafted>,
    kept: Vec<Kept>,
    /// Empty if the case failed on real threads.
    pub(crate) schedule: String,
}

#[derive(Clone, Debug, PartialEq)]
struct Drafted {
    phase: Phase,
    thread: usize,
    op: u32,
    seed: u32,
}

#[derive(Clone, Debug, PartialEq)]
struct Kept {
    phase: Phase,
    index: usize,
    moves: Vec<Move>,
    cancel: Cancel,
}

impl Token {
    pub(crate) fn new(
        subject: &Subject,
        sources: &[Source],
        case: &Case,
        owner: u32,
        schedule: &str,
    ) -> Self {
        // A removed step matters only if it led to a state that arguments were drawn from, or that
        // a precondition saw.
        let is_plain = |step: &Step| {
            !sources[step.op].is_dependent && !subject.ops[step.op].rules.has_precondition()
        };
        let drafted = match case.steps.iter().all(is_plain) {
            true => &case.steps[..],
            false => {
                let end = case.steps.iter().map(|step| step.id.0 + 1).max();
                &case.drafted[..end.unwrap_or(0)]
            }
        };
        let recipe = |step: &Step| Drafted {
            phase: step.phase,
            thread: step.thread,
            op: digest(&subject.full_name(&subject.ops[step.op])),
            seed: step.seed,
        };
        let kept = |step: &Step| Kept {
            phase: step.phase,
            index: (drafted.iter().position(|s| s.id == step.id)).expect("it was drafted"),
            moves: step.moves.clone(),
            cancel: step.cancel,
        };
        Self {
            version: VERSION,
            owner,
            check: check::of_text(&case.line(subject)),
            drafted: drafted.iter().map(recipe).collect(),
            kept: case.steps.iter().map(kept).collect(),
            schedule: schedule.to_owned(),
        }
    }

    /// Makes the case again, or says why it does not fit the description.
    pub(crate) fn case(&self, subject: &Subject, sources: &[Source]) -> Result<Case, &'static str> {
        const REFUSED: &str = "a precondition or a strategy refuses one of its commands";
        let mut draft = Draft::new(subject, sources);
        for step in &self.drafted {
            let mut names = subject.ops.iter().map(|op| digest(&subject.full_name(op)));
            let op = names.position(|name| name == step.op);
            let op = op.ok_or("one of its operations is gone")?;
            if step.thread >= subject.threads.len()
                || !subject.may_run(step.thread, &subject.ops[op])
            {
                return Err("the threads or their roles have changed");
            }
            let step = draft.step(step.phase, step.thread, op, step.seed);
            if step.map(|step| draft.push(step)) != Some(Validity::Valid) {
                return Err(REFUSED);
            }
        }
        let mut case = draft.finish();
        case.steps.clear();
        for (index, kept) in self.kept.iter().enumerate() {
            let mut step = case.drafted[kept.index].clone();
            (step.phase, step.moves, step.cancel) = (kept.phase, kept.moves.clone(), kept.cancel);
            if step.cancel.is_some() && subject.ops[step.op].rules.cancelled.is_empty() {
                return Err("one of its operations is no longer cancelled");
            }
            step.arguments = sources[step.op].tree_of(&step).ok_or(REFUSED)?.value();
            case.steps.push(step);
            if !has_its_inputs(&case.steps, index) {
                return Err("one of its commands lacks the result of another");
            }
        }
        let check = match self.version {
            FIRST_VERSION => check::of_characters,
            _ => check::of_text,
        };
        if check(&case.line(subject)) != self.check {
            return Err("the strategies now give other arguments");
        }
        (validity(subject, &case) == Validity::Valid)
            .then_some(case)
            .ok_or(REFUSED)
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let version = text.split(':').next().unwrap_or_default();
        let number = version.strip_prefix('c').map(str::parse::<u32>);
        if ![FIRST_VERSION, VERSION].contains(&version) && matches!(number, Some(Ok(_))) {
            return Err(format!(
                "a token of format {version} needs another racewatch"
            ));
        }
        Self::fields(text).ok_or_else(|| format!("{text:?} is not the whole token of a case"))
    }

    fn fields(text: &str) -> Option<Self> {
        let [version, owner, check, drafted, kept, schedule] =
            text.split(':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let drafted = list(drafted, |phase, fields| match fields {
            [thread, op, seed] => Some(Drafted {
                phase,
                thread: hex(thread)? as usize,
                op: hex(op)?,
                seed: hex(seed)?,
            }),
            _ => None,
        })?;
        let kept = list(kept, |phase, fields| match fields {
            [index, letters, point @ ..] => Some(Kept {
                phase,
                index: Some(hex(index)? as usize).filter(|&index| index < drafted.len())?,
                moves: moves(letters)?,
                cancel: match point {
                    [] => None,
                    [point] => Some(Point(hex(point)?)),
                    _ => return None,
                },
            }),
            _ => None,
        })?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let is_sorted =
            drafted.is_sorted_by_key(|step| step.phase) && kept.is_sorted_by_key(|step| step.phase);
        (is_sorted && schedule.chars().all(is_plain)).then_some(Self {
            version: [FIRST_VERSION, VERSION]
                .into_iter()
                .find(|it| *it == version)?,
            owner: hex(owner)?,
            check: hex(check)?,
            drafted,
            kept,
            schedule: schedule.to_owned(),
        })
    }
}

fn moves(mut text: &str) -> Option<Vec<Move>> {
    let mut moves = Vec::new();
    while let Some(letter) = text.chars().next() {
        let change = meaning(&LETTERS, letter)?;
        let rest = text[1..].trim_start_matches(|c: char| c.is_ascii_digit());
        let count = match &text[1..text.len() - rest.len()] {
            "" => 1,
            digits => digits.parse().ok()?,
        };
        (count <= MOVES - moves.len()).then(|| moves.extend(vec![change; count]))?;
        text = rest;
    }
    Some(moves)
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 16).ok()
}

fn list<T>(text: &str, item: impl Fn(Phase, &[&str]) -> Option<T>) -> Option<Vec<T>> {
    let parse = |text: &str| {
        let mut chars = text.chars();
        let phase = meaning(&PHASES, chars.next()?)?;
        item(phase, &chars.as_str().split('.').collect::<Vec<_>>())
    };
    text.split_terminator(',').map(parse).collect()
}

fn meaning<T: Copy>(table: &[(T, char)], letter: char) -> Option<T> {
    table.iter().find(|row| row.1 == letter).map(|row| row.0)
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = |phase: Phase| PHASES[phase as usize].1;
        let drafted = (self.drafted.iter())
            .map(|s| format!("{}{:x}.{:x}.{:x}", letter(s.phase), s.thread, s.op, s.seed));
        let kept = self.kept.iter().map(|step| {
            let run = |run: &[Move]| match (LETTERS[run[0] as usize].1, run.len()) {
                (letter, 1) => letter.to_string(),
                (letter, count) => format!("{letter}{count}"),
            };
            let moves: String = step.moves.chunk_by(PartialEq::eq).map(run).collect();
            let point = step.cancel.map(|Point(point)| format!(".{point:x}"));
            format!(
                "{}{:x}.{moves}{}",
                letter(step.phase),
                step.index,
                point.unwrap_or_default()
            )
        });
        let drafted = drafted.collect::<Vec<_>>().join(",");
        let kept = kept.collect::<Vec<_>>().join(",");
        let (owner, check, schedule) = (self.owner, self.check, &self.schedule);
        write!(
            f,
            "{}:{owner:x}:{check:x}:{drafted}:{kept}:{schedule}",
            self.version
        )
    }
}
