//! Ends a schedule at its deadline, or when it hangs.
//!
//! The runtime knows of a deadlock only if nothing outside can end it. With a thread in the kernel, a
//! child or a socket, only time tells. A schedule's [`Pulse`] stops while it waits for those.

use crate::processes::{kill_tree, tree_of};
use racewatch_sched::journal::{self, Pulse};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

/// The default for `--hang-after`.
pub const HANG_AFTER: Duration = Duration::from_secs(10);
/// It is so many times that where no schedule has passed...
const UNKNOWN: u32 = 6;
/// ... and otherwise longer by so many times the longest that has.
const MARGIN: u32 = 10;
const LOOK: Duration = Duration::from_millis(100);
const FIRST_LOOK: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub struct Patience {
    pub hang_after: Duration,
    /// The time of the subject's longest schedule that has passed.
    pub longest: Option<Duration>,
    pub deadline: Option<Instant>,
    /// Whether a schedule that may be hanging outlasts the deadline, until that is known.
    pub wants_verdict: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Deadline,
    Hang,
}

impl Patience {
    fn limit(&self) -> Duration {
        (self.longest).map_or(self.hang_after * UNKNOWN, |it| {
            self.hang_after + it * MARGIN
        })
    }

    /// Runs `wait`, which waits for `process`, and kills that if need be, unless it `is_spared`.
    pub fn guard<T>(
        &self,
        (process, journal): (u32, &File),
        is_spared: impl Fn(Stop) -> bool + Send,
        wait: impl FnOnce() -> T,
    ) -> (T, Option<Stop>) {
        let (waits, ended) = mpsc::channel::<()>();
        let rest = move |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        thread::scope(|scope| {
            let watcher = scope.spawn(move || {
                let stop = self.watch(process, journal, rest);
                let stop = stop.filter(|&stop| !is_spared(stop));
                stop.inspect(|_| kill_tree(process))
            });
            let result = wait();
            drop(waits);
            (result, watcher.join().ok().flatten())
        })
    }

    /// `rest` lets time pass, and says whether the process still runs.
    fn watch(&self, process: u32, journal: &File, rest: impl Fn(Duration) -> bool) -> Option<Stop> {
        let (mut last, mut work) = (Pulse::default(), None::<Work>);
        // It is a sum of rests, so a machine that stands still adds little.
        let (mut silence, mut overtime) = (Duration::ZERO, None::<Duration>);
        loop {
            let left = (self.deadline).map(|end| end.saturating_duration_since(Instant::now()));
            let time = overtime.or(left).map_or(LOOK, |time| time.min(LOOK));
            if !rest(time) {
                return None;
            }
            let pulse = read_pulse(journal);
            let beats = pulse.beats != last.beats;
            let now = (!beats && pulse.steps == last.steps).then(|| Work::of(process));
            let works =
                (now.as_ref().zip(work.as_ref())).is_some_and(|(now, old)| now.follows(old));
            (last, work) = (pulse, now);
            // Work without a step may be a loop without end, if other schedules need none of it.
            silence = match beats || works && self.longest.is_none() {
                true => Duration::ZERO,
                false => silence + time,
            };
            let is_usual = self.longest.is_none_or(|longest| silence < longest);
            let is_alive = beats && !pulse.idles || works && is_usual;
            if silence >= self.limit() {
                return Some(Stop::Hang);
            } else if left.is_some_and(|left| left <= time) {
                if !self.wants_verdict || overtime.is_some() && is_alive {
                    return Some(Stop::Deadline);
                }
                overtime = Some(overtime.map_or(FIRST_LOOK, |_| time * 2));
            }
        }
    }
}

fn read_pulse(journal: &File) -> Pulse {
    let mut header = [0; journal::HEADER];
    let read = journal.read_exact_at(&mut header, 0);
    read.map(|()| journal::pulse(&header)).unwrap_or_default()
}

/// What a process and its descendants have done so far, as `/proc` tells it.
struct Work {
    /// For each of its threads: the processor time, and how often it has gone to sleep.
    threads: BTreeMap<String, (u64, u64)>,
    /// The bytes that it has written, and each descendant with its processor time.
    others: (u64, Vec<(i32, u64)>),
}

impl Work {
    fn of(process: u32) -> Self {
        let tasks = fs::read_dir(format!("/proc/{process}/task"));
        let threads = tasks.into_iter().flatten().flatten().map(|task| {
            let path = task.path().display().to_string();
            let sleeps = field(&format!("{path}/status"), "voluntary_ctxt_switches:");
            let time = processor_time(&path);
            (path, (time, sleeps))
        });
        let below = tree_of(process).into_iter().skip(1);
        let below = below.map(|id| (id, processor_time(&format!("/proc/{id}"))));
        let written = field(&format!("/proc/{process}/io"), "wchar:");
        Self {
            threads: threads.collect(),
            others: (written, below.collect()),
        }
    }

    /// The runtime's own polling takes time too, but sleeps all the while.
    fn follows(&self, old: &Self) -> bool {
        let computes = |(thread, now): (&String, &(u64, u64))| {
            (old.threads.get(thread)).is_some_and(|old| now.0 > old.0 && now.1 == old.1)
        };
        self.others != old.others || self.threads.iter().any(computes)
    }
}

fn field(file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    value.and_then(|it| it.trim().parse().ok()).unwrap_or(0)
}

/// With that of the children that it has waited for.
fn processor_time(folder: &str) -> u64 {
    let stat = fs::read(format!("{folder}/stat")).unwrap_or_default();
    let stat = String::from_utf8_lossy(&stat);
    let fields = stat.rsplit_once(") ").map_or("", |(_, fields)| fields);
    let times = fields.split(' ').skip(11).take(4);
    times.flat_map(str::parse::<u64>).sum()
}
