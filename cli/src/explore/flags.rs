//! The flags of a schedule search.

use super::hang::HANG_AFTER;
use super::orderings::Orderings;
use super::settings::Entry;
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use racewatch_sched::journal::Wishes;
use racewatch_sched::{Method, Rules, STEP_LIMIT, Token};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::num::NonZeroU64;
use std::time::Duration;

/// How many schedules a search has if neither they nor its time are limited.
pub const SCHEDULES: u64 = 1000;

#[derive(Args)]
#[group(id = "search")]
#[command(next_help_heading = "Searching schedules, test by test; each of these turns it on")]
pub struct Flags {
    #[arg(long, value_name = "N", value_parser = count)]
    #[arg(help = format!("Run under up to N schedules, with stale reads [default: {SCHEDULES}]"))]
    explore: Option<NonZeroU64>,
    /// Search each test or program for at most so long, such as 30s or 5m
    #[arg(long, value_name = "TIME", value_parser = time)]
    time_limit: Option<u64>,
    /// Search for so long in all, and spend it on the tests that still reach new behaviour
    #[arg(long, value_name = "TIME", value_parser = time)]
    budget: Option<u64>,
    /// Other seeds give other schedules [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How the schedules are chosen: mix, random, pct, pos, stall, fresh, exhaustive, or
    /// exhaustive:N for those with up to N preemptions
    #[arg(long, value_name = "NAME", value_parser = |name: &str| name.parse::<Method>().map(|_| name.to_owned()))]
    strategy: Option<String>,
    /// Run only part I of N of the schedules
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(u64, u64)>,
    /// Every load reads the latest store
    #[arg(long)]
    no_stale_reads: bool,
    /// No spurious wake-ups or failures, no timeouts while a thread can run
    #[arg(long)]
    no_rare_choices: bool,
    /// The tests must pass even if a thread is held up for so long, while sleeps and timeouts end
    #[arg(long, value_name = "TIME", value_parser = time)]
    early_timeouts: Option<u64>,
    #[arg(long, value_name = "TIME", value_parser = time)]
    #[arg(help = format!(
        "Fail a schedule that waits in vain for so much longer than the others [default: {HANG_AFTER:?}]"
    ))]
    hang_after: Option<u64>,
    #[arg(long, value_name = "N", value_parser = count)]
    #[arg(help = format!("Fail after so many steps without progress [default: {STEP_LIMIT}]"))]
    step_limit: Option<NonZeroU64>,
    /// Run the one schedule that a report has named
    #[arg(long, value_name = "TOKEN", conflicts_with_all = [
        "explore", "time_limit", "seed", "strategy", "shard", "no_stale_reads", "no_rare_choices", "step_limit",
        "budget", "early_timeouts"
    ])]
    replay: Option<Token>,
}

/// What the command line asks of a search.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Plan {
    pub wishes: Wishes,
    pub rules: Rules,
    /// Which of how many, counting from 0.
    pub shard: Option<(u64, u64)>,
    pub jobs: Option<NonZeroU64>,
    pub replay: Option<String>,
    pub budget: Option<Duration>,
    pub hang_after: Duration,
    pub orderings: Orderings,
    /// The settings of single tests, and two that only they make.
    pub(super) tests: Vec<Entry>,
    pub skips: bool,
    /// Long schedules do not lessen their number.
    pub is_count_exact: bool,
    /// The command line without these flags, before and after the place of the first.
    command: [Vec<String>; 2],
    is_wanted: bool,
}

pub fn count(value: &str) -> Result<NonZeroU64> {
    value.parse().ok().context("it takes a number, 1 or more")
}

/// In milliseconds.
pub fn time(value: &str) -> Result<u64> {
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let factor = match unit {
        "ms" => 1.0,
        "" | "s" => 1e3,
        "m" => 60e3,
        "h" => 3600e3,
        _ => 0.0,
    };
    let number: f64 = value.trim_end_matches(unit).parse().unwrap_or(0.0);
    let time = Some((number * factor) as u64).filter(|&time| time > 0);
    time.context("it takes a time such as 500ms, 30s or 5m")
}

fn shard(value: &str) -> Result<(u64, u64)> {
    let numbers = value.split_once('/');
    match numbers.map(|(index, count)| (index.parse::<u64>(), count.parse())) {
        Some((Ok(index @ 1..), Ok(count))) if index <= count => Ok((index - 1, count)),
        _ => bail!("it takes I/N, with I from 1 to N"),
    }
}

impl Plan {
    /// It takes cargo's number of `jobs` for its own.
    pub fn new(flags: Flags, jobs: Option<&OsStr>, command: [Vec<String>; 2]) -> Result<Self> {
        let jobs = jobs.map(OsStr::to_string_lossy);
        let jobs = jobs.map(|jobs| count(&jobs).with_context(|| format!("`--jobs {jobs}`")));
        let usual = Rules::default();
        let plan = Self {
            wishes: Wishes {
                schedules: flags.explore.map(u64::from),
                seed: flags.seed,
                strategy: flags.strategy,
                time_limit: flags.time_limit,
            },
            rules: Rules {
                stale_reads: !flags.no_stale_reads,
                rare_choices: !flags.no_rare_choices,
                step_limit: flags.step_limit.map_or(usual.step_limit, u64::from),
                early_timeouts: flags.early_timeouts.unwrap_or(usual.early_timeouts),
                trusts_timing: flags.early_timeouts.is_none(),
                ..usual
            },
            shard: flags.shard,
            jobs: jobs.transpose()?,
            replay: flags.replay.as_ref().map(Token::to_string),
            budget: flags.budget.map(Duration::from_millis),
            hang_after: flags.hang_after.map_or(HANG_AFTER, Duration::from_millis),
            command,
            is_wanted: true,
            ..Self::default()
        };
        ensure!(
            plan.shard.is_none() || !plan.method().is_exhaustive(),
            "an exhaustive search cannot be split with `--shard`"
        );
        Ok(plan)
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    pub fn method(&self) -> Method {
        let name = self.wishes.strategy.as_ref();
        name.and_then(|name| name.parse().ok()).unwrap_or_default()
    }

    /// How many schedules are this command's to run, unless only time limits them.
    pub fn schedules(&self) -> Option<u64> {
        let is_timed = self.wishes.time_limit.is_some() || self.budget.is_some();
        let default = (!is_timed).then_some(SCHEDULES);
        let (index, count) = self.shard.unwrap_or((0, 1));
        let all = self.wishes.schedules.or(default)?;
        Some(all.saturating_sub(index).div_ceil(count))
    }

    /// Puts the command's own name first.
    pub fn called_as(&mut self, name: &str) {
        self.command[0].splice(..0, name.split(' ').map(str::to_owned));
    }

    /// The user's command, with `token` in place of the search.
    pub fn replay_command(&self, token: &str) -> Option<String> {
        self.command_with(&["--replay", token])
    }

    /// The same with other `flags`.
    pub fn command_with(&self, flags: &[&str]) -> Option<String> {
        let [before, after] = self
            .command
            .each_ref()
            .map(|words| words.iter().map(String::as_str));
        shlex::try_join(before.chain(flags.iter().copied()).chain(after)).ok()
    }
}

#[cfg(test)]
mod tests {
    use crate::arguments::tests::invocation;

    #[test]
    fn the_replay_command_keeps_all_but_the_search() {
        let line = "test -p a --explore 5 --full-stacks --seed=3 it's -- --ignored --seed";
        let command = invocation(line).ours.search.replay_command("T").unwrap();
        assert_eq!(
            command,
            "test -p a --replay T --full-stacks \"it's\" -- --ignored --seed"
        );
    }

    #[test]
    fn shards_share_the_schedules() {
        let of = |flags: &str| invocation(&format!("run {flags}")).ours.search.schedules();
        let shares = [1, 2, 3].map(|index| of(&format!("--explore 10 --shard {index}/3")));
        assert_eq!(shares, [Some(4), Some(3), Some(3)]);
        assert_eq!(
            (of("--seed 1"), of("--time-limit 1.5m")),
            (Some(1000), None)
        );
    }
}
