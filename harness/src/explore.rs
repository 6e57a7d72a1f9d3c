//! Searches the schedules of one closure.

use std::env;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use racewatch_abi::harness::{self as abi, Ending, REPLAY_VARIABLE};
use racewatch_abi::options::FINDINGS_VARIABLE;

use crate::coverage::{self, Coverage, EXHAUSTIVE};
use crate::invocation::{self, announce};
use crate::panics::{self, Panic};
use crate::runtime::{Body, Outcome, Plan, Request, Runtime};
use crate::search::{self, End, Target};
use crate::{Failure, FailureKind, Mode, draw};

const SCHEDULES: u64 = 1000;
/// A search with no limit says how far it has got after so many schedules, and then at each doubling.
const MANY_SCHEDULES: u64 = 1 << 17;

/// Runs `body` under 1,000 searched schedules, or under plain `cargo test` 1,000 times on real
/// threads. It uses std's threads, locks and atomics, or any others.
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
///
/// racewatch::explore(|| {
///     let count = AtomicU32::new(0);
///     std::thread::scope(|scope| {
///         scope.spawn(|| count.fetch_add(1, Relaxed));
///         count.fetch_add(1, Relaxed);
///     });
///     assert_eq!(count.into_inner(), 2);
/// });
/// ```
///
/// # Panics
///
/// With the [`Failure`], if `body` panics, races, deadlocks, makes no progress or leaks, or if a
/// panic ends a thread that is not joined.
#[track_caller]
pub fn explore(body: impl Fn() + Send + Sync + 'static) {
    Explorer::new().check(body);
}

/// Runs `body` under every schedule that can make a difference, as `loom::model` does.
///
/// # Panics
///
/// As [`explore`], if a thread stays blocked after `body` has returned, and if the schedules cannot be
/// covered. So it always does under plain `cargo test`.
#[track_caller]
pub fn model(body: impl Fn() + Send + Sync + 'static) {
    Explorer::new().exhaustive().check(body);
}

/// [`explore`] with settings. They take precedence over the command line.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is tested until `check` is called"]
pub struct Explorer {
    schedules: Option<u64>,
    seed: Option<u64>,
    strategy: Option<String>,
    time_limit: Option<Duration>,
    step_limit: u64,
    flags: u32,
    allows_leaks: bool,
    must_cover: bool,
    replay: Option<String>,
    /// Whether a failure fails the test.
    is_check: bool,
}

/// What a closure that passed has been through.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Explored {
    /// How the threads were run.
    pub mode: Mode,
    /// How often the closure ran.
    pub schedules: u64,
    /// Whether an exhaustive strategy has covered every schedule within its bounds.
    pub is_complete: bool,
    /// Within which.
    pub coverage: Coverage,
}

impl Explorer {
    /// The settings of [`explore`].
    pub fn new() -> Self {
        Self::default()
    }

    /// How often the closure runs. The default is that of `--explore`, or else 1,000.
    #[track_caller]
    pub fn schedules(mut self, schedules: u64) -> Self {
        assert!(schedules > 0, "the closure must run at least once");
        self.schedules = Some(schedules);
        self
    }

    /// Fixes the schedules. The default is that of `--seed` or `RACEWATCH_SEED`, or else new for
    /// each process.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// How schedules are searched: a name that `--strategy` takes.
    pub fn strategy(mut self, name: &str) -> Self {
        self.strategy = Some(name.to_owned());
        self
    }

    /// Every schedule must be covered, or the search fails. Only [`schedules`](Self::schedules)
    /// limits their number. `--strategy exhaustive:N` lends it a bound on preemptions.
    pub fn exhaustive(mut self) -> Self {
        self.must_cover = true;
        self
    }

    /// Like [`exhaustive`](Self::exhaustive), for the schedules that take the turn at most so often
    /// from a thread that could go on.
    pub fn preemptions(self, bound: u32) -> Self {
        self.exhaustive().strategy(&format!("{EXHAUSTIVE}:{bound}"))
    }

    /// The closure may leak, as with `Box::leak`, and leave threads blocked.
    pub fn allow_leaks(mut self) -> Self {
        self.allows_leaks = true;
        self
    }

    /// After this long no more schedules are begun. The default is that of `--time-limit`, or none.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// A schedule with this many steps has made no progress. 0 is the search's default.
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.step_limit = steps;
        self
    }

    /// Every atomic load reads the latest store.
    pub fn no_stale_reads(mut self) -> Self {
        self.flags |= abi::Plan::NO_STALE_READS;
        self
    }

    /// No spurious wake-ups or failures, and no timeout while a thread can run.
    pub fn no_rare_choices(mut self) -> Self {
        self.flags |= abi::Plan::NO_RARE_CHOICES;
        self
    }

    /// Runs only the schedule of this [`Failure::token`]. Real threads cannot follow one.
    pub fn replay(mut self, token: &str) -> Self {
        self.replay = Some(token.trim().to_owned());
        self
    }

    /// Explores `body`, and says how.
    ///
    /// # Panics
    ///
    /// With the [`Failure`], if there is one. Statics outlive a schedule, so the test is first run
    /// in a fresh process, to see whether the token fails there too.
    #[track_caller]
    pub fn check(mut self, body: impl Fn() + Send + Sync + 'static) -> Explored {
        self.is_check = true;
        let is_replay = self.replay.is_some() || Request::get().replay.is_some();
        let strategy = self.chosen_strategy(&Request::get());
        let is_exhaustive = strategy.is_some_and(|name| name.starts_with(EXHAUSTIVE)) && !is_replay;
        match self.run(body) {
            Ok(explored) => {
                let (mode, schedules) = (explored.mode, explored.schedules);
                let verdict = is_exhaustive.then(|| format!(": {}", explored.coverage));
                let verdict = verdict.unwrap_or_default();
                eprintln!("racewatch: {schedules} runs passed {mode}{verdict}");
                explored
            }
            Err(failure) if is_replay || failure.token.is_empty() => panic!("{failure}"),
            Err(failure) => panic!("{failure}\n{}", confirm(&failure)),
        }
    }

    fn chosen_strategy(&self, request: &Request) -> Option<String> {
        let will_do = |name: &&String| !self.must_cover || name.starts_with(EXHAUSTIVE);
        let chosen = self.strategy.iter().chain(&request.strategy).find(will_do);
        (chosen.cloned()).or_else(|| self.must_cover.then(|| EXHAUSTIVE.to_owned()))
    }

    /// Explores `body`, and returns what came of it.
    #[track_caller]
    pub fn run(self, body: impl Fn() + Send + Sync + 'static) -> Result<Explored, Failure> {
        panics::install_hook();
        let request = Request::get();
        let strategy = self.chosen_strategy(&request);
        let leaks = match (self.allows_leaks, self.must_cover) {
            (true, _) => 0,
            (false, false) => abi::Plan::LEAKS,
            (false, true) => abi::Plan::LEAKS | abi::Plan::THREADS_END,
        };
        let plan = Plan {
            seed: self.seed.unwrap_or(invocation::process_seed()),
            strategy: strategy.as_deref(),
            replay: self.replay.as_deref().or(request.replay.as_deref()),
            step_limit: self.step_limit,
            flags: self.flags | abi::Plan::UNJOINED_PANICS | leaks,
        };
        let budget = Budget {
            schedules: self.schedules.unwrap_or(match self.must_cover {
                true => u64::MAX,
                false => request.schedules.unwrap_or(SCHEDULES),
            }),
            must_cover: self.must_cover,
            time_limit: self.time_limit.or(request.time_limit),
            start: Instant::now(),
        };
        let Some(runtime) = Runtime::get() else {
            const ADVICE: &str = "Only `cargo racewatch test` can cover schedules. To leave the test \
                                  out of other runs, mark it `#[cfg_attr(not(racewatch), ignore)]`.";
            return match self.must_cover {
                true => Err(not_covered(0, ADVICE)),
                false => repeat(&body, budget),
            };
        };
        search(runtime, plan, &body, budget, self.is_check).unwrap_or_else(|| {
            const UNFIT: &str = "the token does not fit what this closure does";
            assert!(self.replay.is_none(), "{UNFIT}");
            // That of the command line may be for another closure of the same test.
            announce(&format!("{UNFIT}; searching afresh"));
            let plan = Plan {
                replay: None,
                ..plan
            };
            search(runtime, plan, &body, budget, self.is_check).expect("only a replay diverges")
        })
    }
}

#[derive(Clone, Copy)]
struct Budget {
    schedules: u64,
    must_cover: bool,
    time_limit: Option<Duration>,
    start: Instant,
}

impl Budget {
    fn allows_more_than(self, done: u64) -> bool {
        if self.schedules == u64::MAX && done >= MANY_SCHEDULES && done.is_power_of_two() {
            let test = invocation::test_name().unwrap_or_else(|| "a closure".to_owned());
            announce(&format!(
                "{test} is not covered yet, after {done} schedules; `preemptions` bounds the search"
            ));
        }
        let is_late = self
            .time_limit
            .is_some_and(|limit| self.start.elapsed() >= limit);
        done == 0 || (done < self.schedules && !is_late)
    }
}

fn repeat(body: &dyn Fn(), budget: Budget) -> Result<Explored, Failure> {
    let (mode, mut schedules) = (Mode::RealThreads, 0);
    while budget.allows_more_than(schedules) {
        schedules += 1;
        if let Err(panic) = panics::catch(body) {
            let headline = format!("racewatch found a panic\n  {mode}, in run {schedules}");
            return Err(failure(FailureKind::Panic, "", &[headline, told(&panic)]));
        }
    }
    Ok(Explored {
        mode,
        schedules,
        is_complete: false,
        coverage: Coverage::Partial,
    })
}

/// Returns nothing if the plan's token does not fit.
#[track_caller]
fn search(
    runtime: Runtime,
    plan: Plan<'_>,
    body: &(dyn Fn() + Sync),
    budget: Budget,
    publishes: bool,
) -> Option<Result<Explored, Failure>> {
    let (is_new, wants_more) = (plan.replay.is_none(), |done| budget.allows_more_than(done));
    let (schedules, end) = search::find(runtime, plan, &mut Closure(body), wants_more, is_new);
    match end {
        End::Passed(reached) => Some(match Coverage::of(reached, plan.strategy) {
            Coverage::Partial if budget.must_cover && is_new => {
                Err(not_covered(schedules, coverage::obstacle(reached)))
            }
            coverage => Ok(Explored {
                mode: Mode::Search,
                schedules,
                is_complete: coverage != Coverage::Partial,
                coverage,
            }),
        }),
        End::Refused(why) => panic!("{why}"),
        End::Failed((outcome, _), _) if outcome.ending == Ending::DIVERGED => None,
        End::Failed((outcome, panic), search) => {
            if publishes {
                search.publish();
            }
            let origin = match is_new {
                true => format!("in schedule {schedules} of seed {}", plan.seed),
                false => "replayed".to_owned(),
            };
            Some(Err(report(&outcome, panic.as_ref(), &origin)))
        }
    }
}

struct Closure<'a>(&'a (dyn Fn() + Sync));

impl Target for Closure<'_> {
    type Run = Option<Panic>;
    type Failure = (Outcome, Self::Run);

    fn schedule(
        &mut self,
        _: Runtime,
        _: Option<&Self::Failure>,
        drive: impl FnOnce(Body<'_>) -> Option<Outcome>,
    ) -> Option<(Outcome, Self::Run)> {
        let (body, mut panic) = (self.0, None);
        let outcome = drive(Body::Closure(&mut || {
            // A run that is abandoned does not get to the next assignment.
            panic = None;
            panic = panics::catch(body).err();
            panic.is_some()
        }))?;
        Some((outcome, panic))
    }

    fn judge(&mut self, outcome: Outcome, panic: Self::Run) -> Option<Self::Failure> {
        (outcome.ending != Ending::PASSED).then_some((outcome, panic))
    }

    fn is_alike(new: &Self::Failure, old: &Self::Failure) -> bool {
        new.0.ending == old.0.ending
    }
}

fn told(panic: &Panic) -> String {
    draw::paragraph(&format!("the closure {panic}"))
}

fn report(outcome: &Outcome, panic: Option<&Panic>, origin: &str) -> Failure {
    let (kind, what) = match outcome.ending {
        Ending::FAILED => (FailureKind::Panic, "a panic"),
        Ending::UNJOINED_PANIC => (FailureKind::Panic, "a panic in a thread that nobody joins"),
        Ending::LEAK => (FailureKind::Leak, "a leak"),
        Ending::DEADLOCK => (FailureKind::Deadlock, "a deadlock"),
        Ending::NO_PROGRESS => (FailureKind::Hang, "a hang: no end within the step limit"),
        _ => (FailureKind::Race, "a race"),
    };
    let mut parts = vec![format!(
        "racewatch found {what}\n  {}, {origin}",
        Mode::Search
    )];
    parts.extend(panic.map(told));
    parts.extend(draw::sections(outcome));
    if kind == FailureKind::Leak {
        parts.push(draw::paragraph(
            "If that is meant, say `Explorer::new().allow_leaks()`.",
        ));
    }
    parts.push(format!(
        "replay: {}",
        invocation::command(&["--replay", &outcome.token])
    ));
    failure(kind, &outcome.token, &parts)
}

fn not_covered(schedules: u64, why: &str) -> Failure {
    let headline = format!(
        "racewatch: {}, after {schedules} schedules that passed",
        Coverage::Partial
    );
    failure(
        FailureKind::NotCovered,
        "",
        &[headline, draw::paragraph(why)],
    )
}

fn failure(kind: FailureKind, token: &str, parts: &[String]) -> Failure {
    Failure {
        kind,
        commands: 0,
        case: String::new(),
        token: token.to_owned(),
        text: parts.join("\n\n"),
    }
}

/// Runs the test again in a new process, and says whether the token failed in the same way.
fn confirm(failure: &Failure) -> String {
    let Some(test) = invocation::test_name() else {
        return "The token was not tried in a fresh process, as this is not a test.".to_owned();
    };
    let output = env::current_exe().and_then(|program| {
        Command::new(program)
            .args(["--exact", &test, "--include-ignored", "--nocapture"])
            .env(REPLAY_VARIABLE, &failure.token)
            // The command has heard of this failure already.
            .env(FINDINGS_VARIABLE, "/dev/null")
            .stdin(Stdio::null())
            .output()
    });
    let headline = failure.text.lines().next().unwrap_or_default();
    let again = format!("{headline}\n  {}, replayed", Mode::Search);
    match output {
        Ok(output) if String::from_utf8_lossy(&output.stderr).contains(&again) => {
            "The token fails in a fresh process too.".to_owned()
        }
        Ok(_) => "The token does NOT fail in a fresh process: the failure depends on statics \
                  that earlier schedules or other tests have changed."
            .to_owned(),
        Err(error) => format!("The token could not be tried in a fresh process: {error}"),
    }
}
