//! Drops the checks that another one covers.
//!
//! A check covers a later one that is no stronger if it lies on every path there, with nothing
//! between that may synchronise. Both accesses are then in one epoch, and have the same races.
//! They must stem from one function of the source, or a suppression of that would hide the other.

use std::iter;

use super::access::{self, Kind};
use super::flow::{Flow, Index};
use super::plan::{Check, Method, Summary};
use super::stack;
use crate::llvm::Location;

/// How many earlier checks are searched, which keeps long functions linear.
const MEMORY: usize = 64;

pub fn drop_covered(flow: &Flow<'_>, summaries: &[Summary], checks: &mut [Check<'_>]) {
    let calls: Vec<_> = checks.iter().map(inlined_at).collect();
    // For each block, the checks that have run in the current epoch when it ends.
    let mut at_end: Vec<Vec<usize>> = Vec::new();
    for (block, summary) in summaries.iter().enumerate() {
        let mut done = at_start(flow, summaries, &at_end, block);
        for index in summary.checks.clone() {
            if checks[index].after_barrier {
                done.clear();
            }
            let check = &checks[index];
            if done
                .iter()
                .any(|&old| calls[old] == calls[index] && covers(&checks[old], check))
            {
                checks[index].method = Method::Covered;
                continue;
            }
            if check.access.kind == Kind::Write {
                // Only within a block is the write sure to follow the read.
                done.retain(|&old| {
                    let (read, write) = (&checks[old], &checks[index]);
                    let is_same = summary.checks.contains(&old)
                        && calls[old] == calls[index]
                        && read.bytes == write.bytes
                        && covers(write, read);
                    if is_same {
                        checks[old].method = Method::Covered;
                    }
                    !is_same
                });
            }
            if done.len() == MEMORY {
                done.remove(0);
            }
            done.push(index);
        }
        if summary.ends_with_barrier {
            done.clear();
        }
        at_end.push(done);
    }
}

/// The call at which the check's function was inlined. The functions of std count as their callers.
fn inlined_at<'c>(check: &Check<'c>) -> Option<Location<'c>> {
    let own = access::location(check.access.instruction);
    let mut calls = iter::successors(own, |it| it.inlined_at());
    calls.find(|&it| !stack::is_in_std(it))?.inlined_at()
}

fn at_start(
    flow: &Flow<'_>,
    summaries: &[Summary],
    at_end: &[Vec<usize>],
    block: Index,
) -> Vec<usize> {
    // Going round a loop that cannot synchronise undoes no check.
    let is_quiet_loop = || {
        let cycle = flow.loop_with_header(block);
        cycle.is_some_and(|cycle| cycle.blocks.iter().all(|&b| !summaries[b].has_barrier))
    };
    let sources = &flow.predecessors[block];
    if sources.iter().any(|&from| from >= block) && !is_quiet_loop() {
        return Vec::new();
    }
    let mut ends = sources.iter().filter_map(|&from| at_end.get(from));
    let mut done = ends.next().cloned().unwrap_or_default();
    for end in ends {
        done.retain(|check| end.contains(check));
    }
    done
}

fn covers<'c>(old: &Check<'c>, new: &Check<'c>) -> bool {
    let (Some(outer), Some(inner)) = (&old.bytes, &new.bytes) else {
        return false;
    };
    old.base == new.base
        && old.access.kind >= new.access.kind
        && outer.start <= inner.start
        && inner.end <= outer.end
}
