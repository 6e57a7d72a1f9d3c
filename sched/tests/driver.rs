//! The driver, on a model of two threads that each load a counter and store one more.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use racewatch_sched::driver::{
    self, Conclusion, Driver, Effort, Limit, Limits, News, Purpose, Ran, Status, Subject,
};
use racewatch_sched::{Candidate, Method, Operation, Rules, Run, Search, Token, Trace};

const EFFORT: Effort = Effort {
    runs: 100,
    time: Duration::from_secs(600),
};

#[derive(Debug)]
struct Count {
    trace: Trace,
    status: Status,
    purpose: Purpose,
}

impl Ran for Count {
    fn trace(&self) -> &Trace {
        &self.trace
    }

    fn status(&self) -> Status {
        self.status
    }

    fn fails_like(&self, first: &Self) -> bool {
        self.status == first.status
    }

    fn may_fit_later(&self) -> bool {
        true
    }
}

/// Gives a run's status, from its purpose and whether it has lost an update.
type Judge = fn(Purpose, bool) -> Result<Status, &'static str>;

const RACY: Judge = |_, is_lost| Ok([Status::Passed, Status::Failed][usize::from(is_lost)]);
const CLEAN: Judge = |_, _| Ok(Status::Passed);

struct Counter {
    /// Of each thread.
    steps: usize,
    judge: Judge,
    runs: Mutex<Vec<Purpose>>,
}

fn counter(steps: usize, judge: Judge) -> Counter {
    let runs = Mutex::default();
    Counter { steps, judge, runs }
}

impl Counter {
    fn runs(&self, purpose: Purpose) -> usize {
        let runs = self.runs.lock().unwrap();
        runs.iter().filter(|&&one| one == purpose).count()
    }
}

impl Subject for Counter {
    type Ran = Count;
    type Error = &'static str;

    fn run(
        &self,
        token: &Token,
        purpose: Purpose,
        _: Option<Instant>,
    ) -> Result<Count, Self::Error> {
        self.runs.lock().unwrap().push(purpose);
        let (mut run, mut taken, mut loaded, mut value) = (Run::new(token), [0; 2], [0; 2], 0);
        for _ in 0..2 * self.steps {
            let next = Operation::Write(1);
            let going = (0..2).filter(|&thread| taken[thread as usize] < self.steps);
            let candidates: Vec<_> = going.map(|thread| Candidate { thread, next }).collect();
            let thread = run.next_thread(&candidates) as usize;
            match taken[thread] % 2 {
                0 => loaded[thread] = value,
                _ => value = loaded[thread] + 1,
            }
            taken[thread] += 1;
        }
        Ok(Count {
            trace: run.finish(),
            status: (self.judge)(purpose, value < self.steps)?,
            purpose,
        })
    }
}

/// Also gives how many passes were told, and which failures.
fn explore(method: Method, jobs: &[Counter]) -> (Result<Conclusion<Count>, &str>, u64, Vec<u64>) {
    let limits = Limits {
        schedules: Some(50),
        ..Limits::default()
    };
    let told = Mutex::new((0, Vec::new()));
    let driver = Driver::new(Search::new(method, 1, Rules::default()), limits);
    let conclusion = driver.explore(jobs, EFFORT, |news| {
        match news {
            News::Passed { .. } => told.lock().unwrap().0 += 1,
            News::Failed(number) => told.lock().unwrap().1.push(number),
        }
        Ok(())
    });
    let (passes, failures) = told.into_inner().unwrap();
    (conclusion, passes, failures)
}

#[test]
fn a_failure_is_simplified_and_told_and_replays() {
    let jobs = [counter(20, RACY)];
    let (Ok(Conclusion::Failed(token, told)), passes, failures) = explore(Method::Pos, &jobs)
    else {
        panic!("nothing has failed");
    };
    assert_eq!(failures, [passes + 1]);
    let search = Search::new(Method::Pos, 1, Rules::default());
    let driver = Driver::new(search, Limits::default());
    let tries = std::iter::from_fn(|| driver.try_next(&jobs[0]).unwrap());
    let first = tries.take(failures[0] as usize).last().unwrap().ran;
    assert!(first.status == Status::Failed && first.trace.deviations.len() > 10);
    assert!(told.purpose == Purpose::Tell && told.trace.deviations.len() <= 2);
    assert!((1..=100).contains(&jobs[0].runs(Purpose::Simplify)));

    let (again, fits) = driver::replay(&jobs[0], &token).unwrap();
    assert_eq!((again.status, fits), (Status::Failed, true));
    assert_eq!(jobs[0].runs(Purpose::Replay), 1);
    let other = counter(0, RACY);
    assert!(!driver::replay(&other, &token).unwrap().1);
    assert_eq!(other.runs(Purpose::Replay), 5);
}

#[test]
fn jobs_share_the_schedules_unless_each_depends_on_the_last() {
    let jobs = [0; 3].map(|_| counter(4, CLEAN));
    let (conclusion, passes, _) = explore(Method::Mix, &jobs);
    assert!(matches!(
        conclusion,
        Ok(Conclusion::Passed(50, Limit::Schedules))
    ));
    let runs = jobs.iter().map(|job| job.runs(Purpose::Search));
    assert_eq!((runs.sum::<usize>(), passes), (50, 50));

    let jobs = [0; 3].map(|_| counter(2, CLEAN));
    let (conclusion, ..) = explore(Method::Exhaustive, &jobs);
    assert!(matches!(
        conclusion,
        Ok(Conclusion::Exhausted(6.., racewatch_sched::Coverage::All))
    ));
    assert_eq!(jobs[1].runs(Purpose::Search), 0);
}

#[test]
fn each_end_has_its_conclusion() {
    let once: Judge = |purpose, is_lost| RACY(purpose, is_lost && purpose == Purpose::Search);
    let broken: Judge = |purpose, is_lost| match purpose {
        Purpose::Simplify => Err("broken"),
        _ => RACY(purpose, is_lost),
    };
    for (steps, judge, start, runs) in [
        (0, RACY, "Ok(Sequential", 1..=1),
        (4, |_, _| Ok(Status::Final), "Ok(Final", 1..=1),
        (4, |_, _| Ok(Status::Unfinished), "Ok(TimedOut", 50..=50),
        (4, once, "Ok(FailedOnce", 1..=50),
        (4, broken, "Err(\"broken", 1..=50),
    ] {
        let jobs = [0; 2].map(|_| counter(steps, judge));
        let conclusion = format!("{:?}", explore(Method::Pos, &jobs).0);
        assert!(conclusion.starts_with(start), "{start}: {conclusion}");
        let made: usize = jobs.iter().map(|job| job.runs(Purpose::Search)).sum();
        assert!(runs.contains(&made), "{start}: {made} runs");
    }
}

#[test]
fn no_schedule_begins_past_the_time_limit() {
    let limits = Limits {
        time: Some(Duration::ZERO),
        ..Limits::default()
    };
    let driver = Driver::new(Search::exhaustive(), limits);
    assert!(driver.try_next(&counter(2, CLEAN)).unwrap().is_none());
}

#[test]
fn long_schedules_and_those_that_show_nothing_new_end_a_search() {
    for (steps, stale, expected) in [
        (Some(80), None, (10, Limit::Steps)),
        (Some(1), None, (3, Limit::Steps)),
        (None, Some(7), (7, Limit::Stale)),
    ] {
        let limits = Limits {
            steps,
            stale,
            ..Limits::default()
        };
        let driver = Driver::new(Search::new(Method::Mix, 1, Rules::default()), limits);
        let conclusion = driver.explore(&[counter(4, CLEAN)], EFFORT, |_| Ok(()));
        assert!(matches!(conclusion, Ok(Conclusion::Passed(done, why)) if (done, why) == expected));
    }
}
