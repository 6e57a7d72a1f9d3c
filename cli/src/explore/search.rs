//! Searches one subject. Only a failing run's output and findings are passed on.

use super::budget::{self, Share};
use super::flags::SCHEDULES;
use super::runs::{End, Ran, Runner, Verdict};
use super::tally::{Cut, Once, Outcome, schedules};
use super::task::Task;
use super::trial::{First, Lessons, Trial};
use super::{Kind, addresses};
use crate::session::Event;
use crate::signals;
use anyhow::Result;
use racewatch_sched::driver::{Conclusion, Driver, Effort, Limit, Limits, News};
use racewatch_sched::{Coverage, Rules, Search};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// How often the command hears how far a search is.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const SIMPLIFYING: Effort = Effort {
    runs: 600,
    time: Duration::from_secs(15),
};
/// A subject whose schedules have more steps than this gets fewer of them.
const STEPS: u64 = 20_000;
/// Under a budget, so many schedules without new behaviour end a subject's search.
const STALE: u64 = 200;

const UNREPEATABLE: &str = "the same schedule did not fail again: the program depends on something \
                            outside, such as a file, the date or another process";

/// Gives the exit status, or nothing for a script that has turned out to start several programs.
pub fn search(task: Task) -> Result<Option<i32>> {
    let plan = &task.plan;
    let share = plan
        .budget
        .map(|budget| budget::take(task.member, budget, &task.key()));
    let share = share.transpose()?;
    if plan.skips {
        task.count(Outcome::Once(Once::Skipped))?;
    } else if let Some(Share::Spent) = share {
        task.count(Outcome::Cut(0, Cut::Budget))?;
    }
    let part = match share {
        Some(Share::Spent | Share::Done) if !task.is_attended() => return Ok(Some(0)),
        Some(Share::Part(part)) if !plan.skips => Some(part),
        None if !plan.skips => None,
        _ => return task.run_plainly().map(Some),
    };
    let searcher = Searcher {
        task: &task,
        part,
        is_randomised: addresses::arrange(false),
    };
    if searcher.is_randomised {
        task.member.send(&Event::Randomised)?;
    }
    searcher.search()
}

struct Searcher<'a> {
    task: &'a Task<'a>,
    /// Its part of a budget.
    part: Option<budget::Part>,
    is_randomised: bool,
}

impl Searcher<'_> {
    fn search(&self) -> Result<Option<i32>> {
        let (task, mut jobs) = (self.task, self.jobs());
        let mut lessons = Lessons::new(self.part.is_some_and(|part| part.done > 0));
        let conclusion = loop {
            match self.explore(&lessons, jobs)? {
                Conclusion::Final(ran) if ran.end == Some(End::Contrary) => {
                    lessons
                        .first
                        .get_mut()
                        .into_iter()
                        .for_each(|it| it.is_excused = false);
                }
                // libc's own locks name their holder, and so are lost to a snapshot taken inside one.
                Conclusion::FailedOnce(_, ran)
                    if ran.verdict == Verdict::Hang && lessons.takes_copies =>
                {
                    lessons.takes_copies = false;
                }
                // Its copies have got in each other's way, as those that use a fixed port do.
                Conclusion::FailedOnce(_, ran)
                    if jobs > 1 && task.plan.jobs.is_none() && ran.verdict != Verdict::Finding =>
                {
                    task.say(false, "it fails only beside its copies, so they take turns")?;
                    jobs = 1;
                }
                conclusion => break conclusion,
            }
        };
        let first = lessons.first.get().copied();
        let (token, ran, note) = match conclusion {
            Conclusion::Failed(token, ran) => (token, ran, None),
            Conclusion::FailedOnce(token, ran) => (token, ran, Some(UNREPEATABLE)),
            Conclusion::Final(ran) if ran.end.is_none() => return task.pass_on(&ran).map(Some),
            Conclusion::Final(ran) if ran.end == Some(End::SeveralPrograms) => return Ok(None),
            passed => {
                self.conclude(passed, first)?;
                return self.own_status(first).map(Some);
            }
        };
        task.count(Outcome::Failed)?;
        task.report(&token, &ran, note).map(Some)
    }

    /// That of a subject in which nothing has been found.
    fn own_status(&self, first: Option<First>) -> Result<i32> {
        match first {
            _ if !self.task.is_attended() => Ok(0),
            Some(first) => Ok(signals::end_as(first.status)),
            // It has had no schedule, as in a shard of few.
            None => self.task.run_plainly(),
        }
    }

    fn jobs(&self) -> u64 {
        // A test runner has its own way to fill the cores.
        let is_alone = !matches!(self.task.program.kind, Kind::Started | Kind::OneTest(_));
        let cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
        match self.task.plan.jobs {
            Some(jobs) => jobs.get(),
            None if self.part.is_some() && is_alone => cores,
            None => 1,
        }
    }

    fn own_time(&self) -> Option<Duration> {
        self.task.plan.wishes.time_limit.map(Duration::from_millis)
    }

    fn limits(&self) -> Limits {
        let (plan, part) = (&self.task.plan, self.part);
        let time = (self.own_time().into_iter()).chain(part.map(|part| part.time));
        let all = plan.schedules();
        let left = all.map(|all| all.saturating_sub(part.map_or(0, |part| part.done)));
        Limits {
            schedules: match part {
                Some(part) if part.round == 0 => Some(left.unwrap_or(1).min(1)),
                _ => left,
            },
            time: (time.min()).map(|time| time.saturating_sub(self.task.started.elapsed())),
            steps: (all.filter(|_| !plan.is_count_exact))
                .map(|all| all.max(SCHEDULES).saturating_mul(STEPS)),
            stale: (part.is_some() && all.is_none()).then_some(STALE),
        }
    }

    fn explore(&self, lessons: &Lessons, jobs: u64) -> Result<Conclusion<Ran>> {
        let (task, plan) = (self.task, &self.task.plan);
        let rules = Rules {
            subject: task.subject.identity(),
            is_randomised: self.is_randomised,
            ..plan.rules
        };
        let (index, count) = plan.shard.unwrap_or((0, 1));
        let round = self.part.map_or(0, |part| part.round);
        let seed = plan.wishes.seed.unwrap_or(0) ^ round << 32;
        let search = Search::new(plan.method(), seed, rules).shard(index, count);
        let trial = |_| {
            let runner = Runner::new(task.member.directory())?;
            Ok(Trial {
                task,
                runner,
                lessons,
            })
        };
        let trials = (0..jobs).map(trial).collect::<Result<Vec<_>>>()?;
        let told = Mutex::new(Instant::now());
        let tell = |news: News<'_, Ran>| self.tell(news, &told);
        Driver::new(search, self.limits()).explore(&trials, SIMPLIFYING, tell)
    }

    /// Tells of a search in which nothing has failed.
    fn conclude(&self, conclusion: Conclusion<Ran>, first: Option<First>) -> Result<()> {
        let (task, plan, time) = (self.task, &self.task.plan, self.task.started.elapsed());
        let mut coverage = Coverage::Unfinished;
        let (count, limit) = match conclusion {
            Conclusion::Passed(count, limit) => (count, Some(limit)),
            Conclusion::Exhausted(count, reached) => {
                coverage = reached;
                (count, None)
            }
            Conclusion::TimedOut => (0, Some(Limit::Time)),
            Conclusion::Final(Ran {
                end: Some(End::Once(why)),
                findings,
                ..
            }) => {
                task.forward(&findings)?;
                return task.ran_once(why);
            }
            _ => return task.ran_once(Once::Sequential),
        };
        let total = count + self.part.map_or(0, |part| part.done);
        let is_own_time = self.own_time().is_some_and(|own| time >= own);
        let cut = match limit {
            Some(Limit::Time) if is_own_time && total > 0 && plan.schedules().is_none() => None,
            Some(Limit::Time) if is_own_time || self.part.is_none() => Some(Cut::Time),
            Some(Limit::Time) => Some(Cut::Budget),
            Some(Limit::Schedules) if plan.schedules() != Some(total) => Some(Cut::Budget),
            Some(Limit::Steps) => Some(Cut::Length),
            _ => None,
        };
        task.count(cut.map_or(Outcome::Searched(total), |cut| Outcome::Cut(total, cut)))?;

        let mut text = format!("{} in {:.1}s", schedules(count), time.as_secs_f64());
        match (limit, first) {
            _ if coverage == Coverage::All => {
                text = format!("{}, which cover all there are", schedules(count));
            }
            (Some(Limit::Time), Some(First { steps, .. })) if count == 0 => {
                text = format!("the time ran out in the first schedule, after {steps} steps");
            }
            _ if plan.method().is_exhaustive() => {
                text += &match coverage {
                    Coverage::UpTo(bound) => {
                        format!(", which cover all with up to {bound} preemptions")
                    }
                    Coverage::TooLong => {
                        ", which do not cover all there are: one is too long".into()
                    }
                    Coverage::Unrepeatable => {
                        ", which do not cover all there are: they do not repeat".into()
                    }
                    _ => ", which do not cover all there are".to_owned(),
                }
            }
            (Some(Limit::Stale), _) => text += ", of which the last half showed nothing new",
            (Some(Limit::Steps), _) => text += ", since each is long",
            _ => {}
        }
        if let Some(First { status, .. }) = first.filter(|first| first.is_excused) {
            text += &format!("; all end with {status}, which is for its runner to judge");
        }
        task.say(count == 0 && limit == Some(Limit::Time), &text)
    }

    /// `told` is when the command last heard how far the search is.
    fn tell(&self, news: News<'_, Ran>, told: &Mutex<Instant>) -> Result<()> {
        let task = self.task;
        match news {
            News::Failed(number) => {
                task.say(true, &format!("schedule {number} failed; simplifying it"))
            }
            News::Passed { ran, done, share } => {
                let mut told = told.lock().unwrap_or_else(PoisonError::into_inner);
                task.forward(&ran.findings)?;
                if told.elapsed() < PROGRESS_INTERVAL {
                    return Ok(());
                }
                *told = Instant::now();
                task.member.send(&Event::Searching {
                    text: format!("{done} schedules of {}", task.subject.name()),
                    percent: (100.0 * share) as usize,
                })
            }
        }
    }
}
