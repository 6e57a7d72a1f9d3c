//! A search that the program has opened: its plan, and the outcome that it is shown.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::sync::OnceLock;
use std::time::Duration;

use racewatch_abi::harness::{self, Ending, NO_COMMAND, Outcome, Request, Review, Side};
use racewatch_report::Reporter;
use racewatch_report::search::proof::Symptoms;
use racewatch_sched::driver::{self, Driver, Effort, Limits, Purpose, Subject};
use racewatch_sched::{Coverage, Method, Rules, Token};

use super::leaks::{Leak, Survivors};
use super::run::{Call, Ran, Runner};
use crate::findings;
use crate::runtime::context::Inside;
use crate::sys::given::Given;
use crate::turns::remedy::Replays;
use crate::turns::{outsiders, process};

/// The most time that simplifying takes.
const SIMPLIFYING: Duration = Duration::from_secs(10);
const NO_SIDE: Side = Side {
    thread: 0,
    command: NO_COMMAND,
};

pub type Plan = harness::Plan<Given<c_char>>;

pub struct Search {
    /// The error, if the plan is not valid.
    source: Result<Source, String>,
    flags: u32,
    pub review: Option<Review>,
    survivors: RefCell<Survivors>,
    last: Option<Ran>,
    /// The outcome, with its report, story and token.
    shown: Option<(Outcome, [CString; 3])>,
}

enum Source {
    /// The program counts the schedules and the time, as it must on real threads too.
    Search(Box<Driver>),
    Replay(RefCell<Option<Token>>),
}

impl Source {
    fn new(plan: &Plan) -> Result<Self, String> {
        if let Some(token) = plan.replay.text() {
            let token = token.to_string_lossy().parse::<Token>();
            return Ok(Self::Replay(
                Some(token.map_err(|error| error.to_string())?).into(),
            ));
        }
        let name = plan.strategy.text().map(CStr::to_string_lossy);
        let method = name.map_or(Ok(Method::default()), |name| name.parse())?;
        let asked = process::asked().rules;
        let rules = Rules {
            stale_reads: asked.stale_reads && plan.flags & harness::Plan::NO_STALE_READS == 0,
            rare_choices: asked.rare_choices && plan.flags & harness::Plan::NO_RARE_CHOICES == 0,
            step_limit: Some(asked.step_limit)
                .filter(|&limit| limit != 0)
                .unwrap_or(plan.step_limit),
            in_process: true,
            early_timeouts: asked.early_timeouts,
            ..Rules::default()
        };
        let search = racewatch_sched::Search::new(method, plan.seed, rules);
        Ok(Self::Search(Driver::new(search, Limits::default()).into()))
    }
}

impl Search {
    pub fn open(plan: &Plan, _: Inside<'_>) -> Box<Self> {
        outsiders::set_insider(true);
        Box::new(Self {
            source: Source::new(plan),
            flags: plan.flags,
            review: None,
            survivors: RefCell::default(),
            last: None,
            shown: None,
        })
    }

    fn runner<'visit>(&self, call: Call, inside: Inside<'visit>) -> Runner<'_, 'visit> {
        Runner {
            call,
            flags: self.flags,
            review: self.review,
            survivors: &self.survivors,
            inside,
        }
    }

    /// Runs the next schedule, if there is one.
    pub fn run(&mut self, call: Call, inside: Inside<'_>) -> Option<&Outcome> {
        let runner = self.runner(call, inside);
        let ran = match &self.source {
            Ok(Source::Search(driver)) => {
                let Ok(tried) = driver.try_next(&runner);
                Ok(tried?.ran)
            }
            Ok(Source::Replay(token)) if self.flags & harness::Plan::LOOSE_REPLAY != 0 => {
                let Ok(ran) = runner.run(&token.take()?, Purpose::Search, None);
                Ok(ran)
            }
            Ok(Source::Replay(token)) => {
                let Ok((mut ran, fits)) = driver::replay(&runner, &token.take()?);
                if ran.ending == Ending::PASSED && !fits {
                    ran.ending = Ending::DIVERGED;
                }
                Ok(with_remedies(&runner, ran))
            }
            Err(error) => Err(error.clone()),
        };
        Some(self.show(ran, inside))
    }

    pub fn coverage(&self) -> harness::Coverage {
        let Ok(Source::Search(driver)) = &self.source else {
            return harness::Coverage::UNFINISHED;
        };
        match driver.coverage() {
            Coverage::All => harness::Coverage::ALL,
            Coverage::UpTo(_) => harness::Coverage::BOUNDED,
            Coverage::Unfinished => harness::Coverage::UNFINISHED,
            Coverage::TooLong => harness::Coverage::TOO_LONG,
            Coverage::Unrepeatable => harness::Coverage::UNREPEATABLE,
        }
    }

    /// Simplifies the last schedule in at most so many `runs`, and tells it.
    pub fn explain(&mut self, call: Call, runs: u32, inside: Inside<'_>) -> &Outcome {
        let last = self.last.take();
        let (runner, time) = (self.runner(call, inside), SIMPLIFYING);
        let ran = last.map(|first| {
            let Ok((_, told)) =
                driver::explain(&runner, &first.token, &first, Effort { runs, time });
            with_remedies(&runner, told)
        });
        self.show(ran.ok_or_else(|| "no schedule has run".to_owned()), inside)
    }

    /// Makes `ran` the last schedule, and gives its outcome.
    fn show(&mut self, ran: Result<Ran, String>, inside: Inside<'_>) -> &Outcome {
        let mut report = ran.as_ref().err().cloned().unwrap_or_default();
        let (mut story, mut token) = (String::new(), String::new());
        self.last = ran.ok();
        let ran = self.last.as_ref();
        if let Some(ran) = ran.filter(|ran| ran.ending != Ending::PASSED) {
            token = ran.token.to_string();
            if ran.finding.is_some() || ran.leak.is_some() || ran.schedule.is_some() {
                findings::with_reporter(inside, |reporter| {
                    report.extend(ran.finding.iter().map(|one| reporter.render(one)));
                    report.extend(ran.leak.iter().map(|one| render_leak(reporter, one)));
                    let tell = |one| reporter.render_schedule(one, ran.finding.as_ref());
                    story.extend(ran.schedule.iter().map(tell));
                });
            }
        }
        let texts = [report, story, token].map(|text| CString::new(text).unwrap_or_default());
        let outcome = Outcome {
            ending: ran.map_or(Ending::REFUSED, |ran| ran.ending),
            returned: ran.is_some_and(|ran| ran.status.is_some()),
            status: ran.and_then(|ran| ran.status).unwrap_or(0),
            steps: ran.map_or(0, |ran| ran.trace.steps),
            sides: ran.and_then(|ran| ran.sides).unwrap_or([NO_SIDE; 2]),
            report: texts[0].as_ptr(),
            story: texts[1].as_ptr(),
            token: texts[2].as_ptr(),
        };
        &self.shown.insert((outcome, texts)).0
    }

    /// Counts the last schedule as a finding of the process, in the test of that name.
    pub fn publish(&self, test: Option<String>, inside: Inside<'_>) {
        let Some(ran) = &self.last else { return };
        let mut finding = ran.finding.clone();
        if finding.is_none() {
            let test = test.unwrap_or_default();
            findings::with_reporter(inside, |reporter| {
                finding = Some(reporter.failed_closure(&test))
            });
        }
        let Some(mut finding) = finding else { return };
        finding.schedule.clone_from(&ran.schedule);
        findings::publish_quietly(inside, finding);
    }
}

/// Proves the cause of the failure in `told`. That schedule is then the last to have run again.
fn with_remedies(runner: &Runner, told: Ran) -> Ran {
    let symptoms = Symptoms {
        has_stale_read: told.schedule.as_ref().is_some_and(|it| it.stale_reads > 0),
        is_finding: told.ending == Ending::RACE,
    };
    if !symptoms.may_have_remedy() || told.ending == Ending::PASSED {
        return told;
    }
    let replays = Replays {
        subject: runner,
        closure: runner.call.argument.addr(),
        token: &told.token,
        inside: runner.inside,
    };
    let remedies = replays.remedies(&told, symptoms);
    let (runs, time) = (0, Duration::ZERO);
    let Ok((_, mut again)) = driver::explain(runner, &told.token, &told, Effort { runs, time });
    match &mut again.schedule {
        Some(schedule) if again.ending == told.ending => {
            schedule.remedies = remedies;
            (again.finding.iter_mut()).for_each(|it| it.weigh(&mut schedule.remedies));
        }
        _ => return told,
    }
    again
}

fn render_leak(reporter: &mut Reporter, leak: &Leak) -> String {
    let others = match leak.others {
        0 => String::new(),
        count => format!(", like {count} more"),
    };
    let (size, stack) = (leak.size, reporter.render_stack(&leak.stack));
    format!(
        "  a block of {size} bytes is neither freed nor pointed to{others}. It was allocated at\n{stack}"
    )
}

/// What the command line asks of searches. It lasts for ever.
pub fn request(_: Inside<'_>) -> *const Request {
    static REQUEST: OnceLock<usize> = OnceLock::new();
    // The caller is about to search, or to watch the thread that does.
    outsiders::set_insider(true);
    ptr::with_exposed_provenance(*REQUEST.get_or_init(|| {
        let process::Asked { wishes, replay, .. } = process::asked();
        let strategy = (wishes.strategy.clone()).and_then(|name| CString::new(name).ok());
        let request = Request {
            schedules: wishes.schedules.unwrap_or(0),
            seed: wishes.seed.unwrap_or(0),
            has_seed: wishes.seed.is_some(),
            time_limit: wishes.time_limit.unwrap_or(0),
            strategy: strategy.map_or(ptr::null(), |name| name.into_raw()),
            replay: replay.map_or(ptr::null(), CStr::as_ptr),
        };
        Box::into_raw(Box::new(request)).expose_provenance()
    }))
}
