//! Compiles the units that the cache lacks, in parallel.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, mpsc};
use std::{io, thread};

use anyhow::{Context as _, Result, anyhow};
use jobserver::{Acquired, Client};

use crate::cache::{Cache, Key};
use crate::llvm::Llvm;
use crate::panics::message;
use crate::toolchain::Library;
use crate::unit::Unit;
use crate::{LinkConfig, Progress};

/// LLVM recurses as deep as the code that it compiles is nested.
const STACK_SIZE: usize = 256 << 20;

/// The jobserver of the cargo or make that runs us.
pub fn inherited_jobserver() -> Option<Client> {
    // SAFETY: this runs before the link opens any file, and descriptors that are no pipes are
    // refused.
    unsafe { Client::from_env_ext(true) }.client.ok()
}

/// Brings the object of each unit into the cache's workspace, and tells how many were missing.
pub fn provide(
    config: &LinkConfig,
    library: &Library,
    cache: &Cache,
    jobserver: Option<Client>,
    units: &[Unit<'_>],
    keys: &[Key],
) -> Result<usize> {
    let mut seen = HashSet::new();
    let mut jobs = Vec::new();
    for (unit, key) in units.iter().zip(keys) {
        if seen.insert(key) && !cache.fetch(key).context("cannot read the cache")? {
            let wait = false;
            jobs.push(Job { unit, key, wait });
        }
    }
    let total = jobs.len();
    if total == 0 {
        return Ok(0);
    }
    // Largest first, so that no long job is left to run alone at the end.
    jobs.sort_by_key(|job| Reverse(job.unit.size()));

    let pool = Pool {
        llvm: library.load_checked(&config.cache_dir)?,
        cache,
        queue: Mutex::new(jobs.into()),
    };
    let width = thread::available_parallelism()
        .map_or(1, usize::from)
        .min(total);
    pool.run(jobserver, width, |done| {
        if let Some(progress) = &config.progress {
            progress(Progress { done, total });
        }
    })?;
    Ok(total)
}

struct Job<'a> {
    unit: &'a Unit<'a>,
    key: &'a Key,
    /// Whether to wait for another link that is compiling the unit. We first do all else.
    wait: bool,
}

enum Event {
    /// One more job may run. There is no token for the first, nor without a jobserver.
    Slot(Option<Acquired>),
    /// A job has ended, and gives back its slot. It tells whether its object is there.
    Ended(Result<bool>, Option<Acquired>),
}

struct Pool<'a> {
    llvm: Llvm,
    cache: &'a Cache,
    queue: Mutex<VecDeque<Job<'a>>>,
}

impl<'a> Pool<'a> {
    /// Runs up to `width` jobs at a time. After an error it starts no more.
    fn run(&self, jobserver: Option<Client>, width: usize, progress: impl Fn(usize)) -> Result<()> {
        let (sender, events) = mpsc::channel();
        let offer = {
            let sender = sender.clone();
            move |token| drop(sender.send(Event::Slot(token)))
        };
        offer(None);
        // Dropping the helper ends its wait for tokens.
        let _helper = match jobserver {
            Some(client) => {
                let helper = client.into_helper_thread(move |token: io::Result<_>| {
                    if let Ok(token) = token {
                        offer(Some(token));
                    }
                })?;
                (1..width).for_each(|_| helper.request_token());
                Some(helper)
            }
            None => {
                (1..width).for_each(|_| offer(None));
                None
            }
        };

        let (mut running, mut done) = (0, 0);
        progress(done);
        thread::scope(|scope| {
            for event in &events {
                let token = match event {
                    Event::Slot(token) => token,
                    Event::Ended(result, token) => {
                        running -= 1;
                        if result? {
                            done += 1;
                            progress(done);
                        }
                        token
                    }
                };
                let Some(job) = self.queue.lock().unwrap().pop_front() else {
                    match running {
                        0 => break,
                        _ => continue,
                    }
                };
                let sender = sender.clone();
                // The name is for LLVM's fatal errors.
                let thread = thread::Builder::new().name(job.unit.name.clone());
                thread.stack_size(STACK_SIZE).spawn_scoped(scope, move || {
                    let name = &job.unit.name;
                    let result = panic::catch_unwind(AssertUnwindSafe(|| self.perform(job)))
                        .unwrap_or_else(|it| Err(anyhow!("the pass panicked: {}", message(&*it))))
                        .with_context(|| format!("cannot instrument {name}"));
                    drop(sender.send(Event::Ended(result, token)));
                })?;
                running += 1;
            }
            Ok(())
        })
    }

    /// Provides the object of `job`, or else queues the job again.
    fn perform(&self, job: Job<'a>) -> Result<bool> {
        let Some(_claim) = self.cache.claim(job.key, job.wait)? else {
            self.queue
                .lock()
                .unwrap()
                .push_back(Job { wait: true, ..job });
            return Ok(false);
        };
        if !self.cache.fetch(job.key)? {
            let object = job.unit.compile(self.llvm)?;
            self.cache
                .store(job.key, &object)
                .context("cannot write to the cache")?;
        }
        Ok(true)
    }
}
