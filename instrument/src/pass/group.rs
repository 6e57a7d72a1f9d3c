//! Gives one check to the accesses that one place in the source makes to neighbouring fields, as a
//! move of a struct or an unrolled loop does.
//!
//! They have the same line and column, so a report on any of them is the same as without it.

use racewatch_abi::entry::{GROUP_MEMBERS, GROUP_SIZES};

use super::access;
use super::lookup::Span;
use super::plan::{Check, Method, Summary};

/// How many later checks are searched for members, which keeps long blocks linear.
const REACH: usize = 64;
/// A miss of more would repeat much work where only one has missed.
const LARGEST: u32 = 16;

/// The span, the offset and the size of a check that can be a member.
fn member(check: &Check<'_>, spans: &[Span<'_>]) -> Option<(usize, i64, i64)> {
    let (Method::Placed { span, offset }, bytes) = (check.method, check.bytes.as_ref()?) else {
        return None;
    };
    let size = bytes.end - bytes.start;
    let is_aligned = || (offset - spans[span].bytes.start) % size.min(8) == 0;
    (GROUP_SIZES.contains(&(size as u64)) && is_aligned()).then_some((span, offset, size))
}

pub fn gather(summaries: &[Summary], spans: &[Span<'_>], checks: &mut [Check<'_>]) {
    for summary in summaries {
        for first in summary.checks.clone() {
            if let Some((leader, later)) = checks[first..summary.checks.end].split_first_mut() {
                lead(leader, later, spans);
            }
        }
    }
}

fn lead<'c>(leader: &mut Check<'c>, later: &mut [Check<'c>], spans: &[Span<'_>]) {
    let Some((span, mut offset, size)) = member(leader, spans) else {
        return;
    };
    let (place, mut bits) = (access::location(leader.access.instruction), 1_u64);
    for check in later
        .iter_mut()
        .take(REACH)
        .take_while(|it| !it.after_barrier)
    {
        let Some((_, at, _)) = member(check, spans).filter(|it| (it.0, it.2) == (span, size))
        else {
            continue;
        };
        let (steps, lowest) = ((at - offset) / size, offset.min(at));
        let fits = (at - offset) % size == 0
            && (-i64::from(bits.leading_zeros())..=GROUP_MEMBERS as i64 - 1).contains(&steps)
            && bits.count_ones() < LARGEST;
        let is_same_place = || match (place, access::location(check.access.instruction)) {
            (Some(place), Some(other)) => place.has_line() && place.is_at(other),
            (place, other) => place.is_none() && other.is_none(),
        };
        if fits && check.access.kind == leader.access.kind && is_same_place() {
            bits = bits << ((offset - lowest) / size) | 1 << ((at - lowest) / size);
            (offset, check.method) = (lowest, Method::Covered);
        }
    }
    // There is no faster entry point for one access to two words.
    if bits != 1 || size > 8 {
        leader.method = Method::Group { span, offset, bits };
    }
}
