//! `mutate`: weakens one ordering at a time, and sees whether the tests notice. docs/mutate.md describes it.

mod campaign;
mod flags;
mod output;
mod targets;

use crate::arguments::{self, Request};
use crate::console::Console;
use crate::explore::roster::{self, Again};
use crate::session::{Session, Settings};
use crate::signals::Signals;
use crate::{Program, cargo, run};
use anyhow::{Result, bail, ensure};
use campaign::Campaign;
pub use flags::{COMMAND, Flags};
use std::ffi::OsString;
use std::hash::BuildHasher;
use std::time::Instant;

/// For each test and mutant, unless the flags say otherwise.
const DEFAULTS: [&str; 2] = ["--explore=100", "--time-limit=5s"];
/// The search of the unchanged program gets one of so many parts of a budget.
const BUDGET_PARTS: u32 = 4;
/// With any of these, cargo runs no doctests, which are not searched.
const TARGET_OPTIONS: [&str; 9] = [
    "--lib",
    "--bin",
    "--bins",
    "--example",
    "--examples",
    "--test",
    "--tests",
    "--bench",
    "--all-targets",
];

/// `words` are those after the command's name.
pub fn main(program: Program, words: &[OsString], console: &mut Console) -> Result<i32> {
    let (flags, others) = Flags::take(words)?;
    let is_built = program == Program::Standalone && others.iter().any(|word| word == "--");
    let parse = |more: &[&str]| {
        let first = [if is_built { "run" } else { "test" }].into_iter();
        let first = first
            .chain(more.iter().copied())
            .chain(DEFAULTS)
            .map(OsString::from);
        arguments::parse(&Vec::from_iter(first.chain(others.iter().cloned())))
    };
    let mut request = parse(&[])?;
    if matches!(&request, Request::Cargo(it) if !is_built && !it.has(&TARGET_OPTIONS)) {
        request = parse(&["--tests"])?;
    }
    let Request::Cargo(mut invocation) = request else {
        return Ok(crate::print(flags::help(program).as_bytes()));
    };
    ensure!(
        invocation.ours.exports.is_empty(),
        "`{COMMAND}` writes its results only with `--json` and `--html`"
    );
    flags.prepare()?;

    let (link, repeat) = (None, None);
    let session = Session::create(&Settings { link, repeat }, "")?;
    let search = &mut invocation.ours.search;
    search.called_as(program.name());
    search.orderings.roster = Some(session.directory().to_owned());
    search.orderings.names = search.orderings.roster.clone();
    let (shard, jobs) = (search.shard.take(), search.jobs.map_or(1, u64::from));
    let budget = search.budget;
    search.budget = budget.map(|all| all / BUDGET_PARTS);

    // The search leaves them blocked.
    let signals = Signals::block();
    signals.unblock();
    let status = match invocation.program() {
        Some(words) => run::main(&invocation, words, console)?,
        None => cargo::run(&invocation, console)?,
    };
    if status != 0 {
        console.error("the tests must pass as they are, before any ordering is weakened");
        return Ok(status);
    }

    let mut plan = *invocation.ours.search;
    plan.budget = None;
    let tests = roster::read(session.directory())?;
    let mut targets = targets::find(&tests, &flags)?;
    if targets.is_empty() {
        bail!(
            "there is no ordering to weaken outside the tests' own code; `--file` chooses other files"
        );
    }
    if let Some((index, count)) = shard {
        // By its place, since shards may not reach the same orderings.
        let hash = |place| fnv::FnvBuildHasher::default().hash_one(place);
        targets.retain(|target| (hash(target.place()) >> 32) % count == index);
    }
    if flags.list {
        flags.write(&output::Results::new(&targets, &plan), *console)?;
        return Ok(crate::print(output::list(&targets).as_bytes()));
    }
    let campaign = Campaign {
        again: Again {
            member: session.member(),
            plan: &plan,
            signals: &signals,
        },
        console: *console,
        jobs,
        deadline: budget.map(|all| Instant::now() + all - all / BUDGET_PARTS),
    };
    let interrupt = campaign.run(&mut targets)?;
    let results = output::Results::new(&targets, &plan);
    crate::print(results.table().as_bytes());
    flags.write(&results, *console)?;
    Ok(interrupt.map_or(results.status(), |signal| 128 + signal))
}
