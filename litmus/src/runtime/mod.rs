//! The runtime engine. It runs every schedule of a test through the code that checks users'
//! programs: `racewatch-sched` decides who steps and which store is read, and `racewatch-rt` finds
//! the races. No rule of the memory model is written here.

mod schedule;

use std::collections::HashSet;

use racewatch_rt::{Config, Detector};
use racewatch_sched::{Run, Search};

use crate::graph::{Candidate, Graph};
use crate::outcome::Judgement;
use crate::relation::members;
use crate::{Bounds, Error, Outcome, Result, Test, limits};
use schedule::Schedule;

/// The model of which this engine finds the executions.
pub const MODEL: &str = "rc17";

/// A detector is costly to make, but each report looks through all the threads that it has had.
const SCHEDULES_PER_DETECTOR: usize = 128;

/// Finds all that `test` does under an exhaustive schedule search.
pub fn run(test: &Test, bounds: Bounds) -> Result<Outcome<'_>> {
    explore(test, bounds).map_err(|error| error.in_file(&test.path))
}

fn explore(test: &Test, bounds: Bounds) -> Result<Outcome<'_>> {
    let config = Config {
        history_events: 4 * limits::EVENTS,
        finished_history_bytes: 0,
        ..Config::default()
    };
    // The detector has another way with atomics that are used often. Every other schedule takes it.
    let configs = [
        config,
        Config {
            hot_after: 0,
            ..config
        },
    ];
    let (mut search, mut detectors) = (Search::exhaustive(), configs.map(Detector::new));
    let (mut outcome, mut seen, mut count) = (Outcome::new(test), HashSet::new(), 0);
    while let Some(token) = search.next_token() {
        count += 1;
        limits::within(count, limits::SCHEDULES, "schedules")?;
        if count % (2 * SCHEDULES_PER_DETECTOR) == 0 {
            detectors = configs.map(Detector::new);
        }
        let mut run = Run::new(&token);
        run.unbound_spurious();
        let mut schedule = Schedule::new(test, bounds, &detectors[count % 2]);
        schedule.run(&mut run)?;
        search.learn(&run.finish());

        let graph = Graph::new(test, schedule.traces())?;
        if let Some(fault) = graph.fault() {
            return Err(fault.into());
        }
        if count == 1 {
            limits::within(orders_of_writes(&graph), limits::SCHEDULES, "schedules")?;
        }
        let (communication, race) = schedule.findings(&graph);
        // Many schedules make one execution. Whether it races is the detector's word each time.
        if seen.insert((schedule.shape(), communication.clone(), race.is_some())) {
            let candidate = Candidate {
                test,
                graph: &graph,
                communication: &communication,
                values: &schedule.values(),
            };
            let judgement = Judgement {
                undefined: race.is_some(),
                race,
                flags: Vec::new(),
            };
            outcome.add(&candidate, judgement);
        }
        schedule.finish();
    }
    if !search.is_complete() {
        return Err(Error::new(
            "the test is too long for the search to cover it",
        ));
    }
    Ok(outcome)
}

/// The most orders in which the threads can write to one location. Each takes a schedule, so this
/// tells early of a test that is too large.
fn orders_of_writes(graph: &Graph) -> usize {
    let orders = |&location: &usize| {
        let writes = graph.select(|_, e| e.location == Some(location) && e.written.is_some());
        let threads: Vec<_> = members(writes)
            .filter_map(|write| graph.threads[write])
            .collect();
        let ranks = threads
            .chunk_by(|a, b| a == b)
            .flat_map(|own| 1..=own.len());
        // The multinomial coefficient, a write at a time.
        let factors = (1usize..).zip(ranks);
        factors.fold(1usize, |orders, (count, rank)| {
            orders.saturating_mul(count) / rank
        })
    };
    graph.locations.iter().map(orders).max().unwrap_or(1)
}
