//! Reads the source lines that a report shows.

use std::fs::{self, File};
use std::hash::Hasher;
use std::io::{BufRead, BufReader};

use crate::doctest;
use crate::finding::Finding;
use crate::frame::{Excerpt, Frame};

/// How much of a line is kept on each side of the column: more than any renderer shows.
const CONTEXT_BYTES: usize = 1024;

/// Gives excerpts to each operation's site and to the user's own line, and to the allocation's.
pub(crate) fn add_excerpts(finding: &mut Finding) {
    let (operations, allocation) = finding.problem.stacks_mut();
    for stack in operations {
        for index in [
            stack.site_index(),
            stack.own_index(),
            stack.lasting_site_index(),
        ]
        .into_iter()
        .flatten()
        {
            add_excerpt(&mut stack.frames[index]);
        }
    }
    if let Some(stack) = allocation {
        if let Some(index) = stack.own_index().or(stack.site_index()) {
            add_excerpt(&mut stack.frames[index]);
        }
    }
}

pub(crate) fn add_excerpt(frame: &mut Frame) {
    if frame.excerpt.is_none() && doctest::has_true_line(frame) {
        frame.excerpt = excerpt(frame);
    }
}

/// A line without its white space and its `//` comment.
pub(crate) fn code(line: &str) -> String {
    let code = line.split("//").next().unwrap_or_default();
    code.split_whitespace().collect()
}

/// Names the frame's line in a way that outlasts edits elsewhere: by its code, and by how many
/// lines above it read the same. Users store these.
pub(crate) fn mark_of_line(frame: &Frame) -> Option<u32> {
    let (lines, _) = open(frame.file())?;
    let count = frame.line()? as usize;
    let lines = lines
        .take(count)
        .map(|line| code(&String::from_utf8_lossy(&line)));
    let lines: Vec<_> = lines.collect();
    let own = lines.get(count.checked_sub(1)?)?;
    let same = lines.iter().filter(|line| *line == own).count();
    Some(short_hash(&format!("{own} {same}")))
}

pub(crate) fn short_hash(text: &str) -> u32 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    (hasher.finish() >> 32 ^ hasher.finish()) as u32
}

fn open(path: &str) -> Option<(impl Iterator<Item = Vec<u8>>, fs::Metadata)> {
    // Opening a pipe could block for ever.
    let metadata = fs::metadata(path).ok().filter(|m| m.is_file())?;
    let file = BufReader::new(File::open(path).ok()?);
    Some((file.split(b'\n').map_while(Result::ok), metadata))
}

fn excerpt(frame: &Frame) -> Option<Excerpt> {
    let location = frame.location.as_ref()?;
    let (mut lines, metadata) = open(&location.file)?;
    let index = location.line?.checked_sub(1)? as usize;
    let line = lines.nth(index)?;
    let line = match line.strip_prefix("\u{feff}".as_bytes()) {
        Some(rest) if index == 0 => rest,
        _ => &line,
    };
    // A dependency's files never change, though cargo may unpack them again.
    let stale = || {
        let built = fs::metadata(frame.module.as_ref()?).ok()?.modified().ok()?;
        Some(frame.is_user() && metadata.modified().ok()? > built)
    };
    Some(Excerpt {
        stale: stale().unwrap_or(false),
        ..split(line.trim_ascii_end(), location.column)
    })
}

/// Splits a line around the word, or else the character, that starts at a byte column.
pub(crate) fn split(line: &[u8], column: Option<u32>) -> Excerpt {
    let start = column.and_then(|column| (column as usize).checked_sub(1));
    let start = start.filter(|&start| start < line.len());
    let (before, rest) = line.split_at(start.unwrap_or(0));
    let before = &before[before.len().saturating_sub(CONTEXT_BYTES)..];
    let rest = String::from_utf8_lossy(&rest[..rest.len().min(CONTEXT_BYTES)]);
    let length = match start {
        Some(_) => token_length(&rest),
        None => 0,
    };
    let (marked, after) = rest.split_at(length);
    Excerpt {
        before: String::from_utf8_lossy(before).into_owned(),
        marked: marked.to_owned(),
        after: after.to_owned(),
        stale: false,
    }
}

fn token_length(text: &str) -> usize {
    let word = text.find(|c: char| !c.is_alphanumeric() && c != '_');
    let first = text.chars().next().map_or(0, char::len_utf8);
    word.unwrap_or(text.len()).max(first)
}
