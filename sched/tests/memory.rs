//! Small programs through the memory model, each with its exact set of outcomes.

use std::cell::Cell;
use std::collections::BTreeSet;

use racewatch_abi::atomic::Order::{self, Acquire, Relaxed, Release, SeqCst};
use racewatch_rt::{Config, Detector};
use racewatch_sched::{
    Access, Action, Candidate, Memory, Method, Operation, Rules, Run, Search, Token, simplify,
};

#[derive(Clone, Copy)]
enum Step {
    Load(usize, Order),
    Store(usize, u128, Order),
    Increment(usize, Order),
    Fence(Order),
    Barrier,
    PlainRead(usize),
    PlainWrite(usize),
}
use Step::{Barrier, Fence, Increment, Load, PlainRead, PlainWrite, Store};

const X: usize = 0;
const Y: usize = 1;

struct Outcome {
    /// What the loads and increments read, thread by thread.
    read: Vec<u128>,
    last: [u128; 2],
    raced: bool,
}

fn access(step: Step) -> Option<(usize, Access<'static>)> {
    let (location, order, action) = match step {
        Load(location, order) => (location, order, Action::Load),
        Store(location, value, order) => (location, order, Action::Store(value)),
        Increment(location, order) => (location, order, Action::Update(&|old| old + 1)),
        _ => return None,
    };
    let access = Access {
        address: address(location),
        size: 4,
        order,
        action,
        pc: 1,
        tag: 0,
    };
    Some((location, access))
}

fn address(location: usize) -> usize {
    0x1000 + 8 * location
}

fn execute(detector: &Detector, program: &[&[Step]], run: &mut Run) -> Outcome {
    detector.forget(address(X)..address(Y + 1));
    let mut threads: Vec<_> = program.iter().map(|_| detector.attach()).collect();
    let (mut left, mut read) = (program.to_vec(), vec![Vec::new(); program.len()]);
    let (mut memory, cells) = (Memory::default(), [Cell::new(0), Cell::new(0)]);
    loop {
        let pending = (0..).zip(&left).filter_map(|(thread, steps)| {
            let next = access(*steps.first()?).map_or(Operation::Any, |one| one.1.operation());
            Some(Candidate { thread, next })
        });
        let candidates: Vec<_> = pending.collect();
        if candidates.is_empty() {
            return Outcome {
                read: read.concat(),
                last: cells.map(Cell::into_inner),
                raced: threads.iter().any(|thread| thread.has_reports()),
            };
        }
        let index = run.next_thread(&candidates) as usize;
        let (thread, step) = (&mut threads[index], left[index][0]);
        left[index] = &left[index][1..];
        match step {
            Fence(order) => memory.fence(thread, run, order),
            Barrier => memory.barrier(thread, run),
            PlainRead(location) => thread.read(address(location), 4, 1),
            PlainWrite(location) => thread.write(address(location), 4, 1),
            _ => {
                let (location, access) = access(step).unwrap();
                let performed = memory.perform(thread, run, &access, &cells[location]);
                read[index].extend((!matches!(step, Store(..))).then_some(performed.old));
            }
        }
    }
}

fn outcomes(mut search: Search, limit: usize, program: &[&[Step]]) -> (Vec<Outcome>, bool) {
    let (detector, mut all) = (Detector::new(Config::default()), Vec::new());
    while let Some(token) = search.next_token().filter(|_| all.len() < limit) {
        let mut run = Run::new(&token);
        all.push(execute(&detector, program, &mut run));
        search.learn(&run.finish());
    }
    (all, search.is_complete())
}

fn all(program: &[&[Step]]) -> Vec<Outcome> {
    let (all, complete) = outcomes(Search::exhaustive(), usize::MAX, program);
    assert!(complete);
    all
}

fn digits(values: &[u128]) -> String {
    values.iter().map(u128::to_string).collect()
}

fn joined(states: impl Iterator<Item = String>) -> String {
    Vec::from_iter(states.collect::<BTreeSet<_>>()).join(" ")
}

fn reads(program: &[&[Step]]) -> String {
    joined(all(program).iter().map(|outcome| digits(&outcome.read)))
}

#[test]
fn message_passing_needs_release_and_acquire() {
    let with = |store, load| {
        let writer = [Store(X, 1, Relaxed), Store(Y, 1, store)];
        reads(&[&writer, &[Load(Y, load), Load(X, Relaxed)]])
    };
    assert_eq!(with(Relaxed, Acquire), "00 01 10 11");
    assert_eq!(with(Release, Relaxed), "00 01 10 11");
    assert_eq!(with(Release, Acquire), "00 01 11");
}

#[test]
fn store_buffering_needs_the_single_order() {
    let with = |store, between, load| {
        let side = |mine, other| [Store(mine, 1, store), between, Load(other, load)];
        reads(&[&side(X, Y), &side(Y, X)])
    };
    assert_eq!(with(Release, Fence(Order::AcqRel), Acquire), "00 01 10 11");
    assert_eq!(with(SeqCst, Fence(Relaxed), SeqCst), "01 10 11");
    assert_eq!(with(Relaxed, Fence(SeqCst), Relaxed), "01 10 11");
    assert_eq!(with(Relaxed, Barrier, Relaxed), "01 10 11");
    let fenced = [Store(X, 1, Relaxed), Fence(SeqCst), Load(Y, Relaxed)];
    let sequential = [Store(Y, 1, SeqCst), Load(X, SeqCst)];
    assert_eq!(reads(&[&fenced, &sequential]), "01 10 11");
}

#[test]
fn reads_of_one_location_never_go_back() {
    let writer = [Store(X, 1, Relaxed), Store(X, 2, Relaxed)];
    let reader = [Load(X, Relaxed); 2];
    assert_eq!(reads(&[&writer, &reader]), "00 01 02 11 12 22");
}

#[test]
fn independent_readers_disagree_unless_sequential() {
    let disagree = |order| {
        let reader = |first, second| [Load(first, order), Load(second, order)];
        let (x, y) = ([Store(X, 1, SeqCst)], [Store(Y, 1, SeqCst)]);
        let states = reads(&[&x, &y, &reader(X, Y), &reader(Y, X)]);
        (states.split(' ').count(), states.contains("1010"))
    };
    assert_eq!(disagree(Acquire), (16, true));
    assert_eq!(disagree(SeqCst), (15, false));
}

#[test]
fn a_store_may_go_before_the_latest() {
    let with = |order| {
        let side = |first, second| [Store(first, 1, order), Store(second, 2, order)];
        let all = all(&[&side(X, Y), &side(Y, X)]);
        joined(all.iter().map(|outcome| digits(&outcome.last)))
    };
    assert_eq!(with(Release), "11 12 21 22");
    assert_eq!(with(SeqCst), "12 21 22");
}

#[test]
fn no_increment_is_lost() {
    let twice = [Increment(X, Relaxed); 2];
    assert_eq!(reads(&[&twice, &twice]), "0123 0213 0312 1203 1302 2301");
}

#[test]
fn a_stale_load_acquires_from_the_store_that_it_reads() {
    let writer = [PlainWrite(Y), Store(X, 1, Release), Store(X, 2, Relaxed)];
    let all = all(&[&writer, &[Load(X, Acquire), PlainRead(Y)]]);
    let states = all
        .iter()
        .map(|one| format!("{}:{}", one.read[0], one.raced));
    assert_eq!(joined(states), "0:true 1:false 2:true");
}

#[test]
fn a_barrier_makes_no_edge() {
    let all = all(&[&[PlainWrite(X), Barrier], &[Barrier, PlainRead(X)]]);
    assert!(all.len() > 1 && all.iter().all(|outcome| outcome.raced));
}

const BUFFERING: &[&[Step]] = &[
    &[Store(X, 1, Release), Load(Y, Acquire)],
    &[Store(Y, 1, Release), Load(X, Acquire)],
];

#[test]
fn every_method_reaches_every_outcome_that_the_rules_allow() {
    for (name, method) in Method::ALL {
        for (stale_reads, expected) in [(true, "00 01 10 11"), (false, "01 10 11")] {
            let rules = Rules {
                stale_reads,
                ..Rules::default()
            };
            let (all, complete) = outcomes(Search::new(method, 1, rules), 300, BUFFERING);
            let states = joined(all.iter().map(|outcome| digits(&outcome.read)));
            assert_eq!(states, expected, "{name}");
            assert_eq!(complete, method == Method::Exhaustive);
        }
    }
}

#[test]
fn a_failure_simplifies_to_a_token_that_replays() {
    let detector = Detector::new(Config::default());
    let failing = |token: &Token| {
        let mut run = Run::new(token);
        let failed = execute(&detector, BUFFERING, &mut run).read == [0, 0];
        failed.then(|| run.finish())
    };
    let mut search = Search::new(Method::Random, 7, Rules::default());
    let tokens = std::iter::from_fn(|| search.next_token());
    let failures = tokens.filter_map(|token| Some((failing(&token)?, token)));
    for (trace, token) in failures.take(20) {
        let simple = simplify(&token, &trace, |token| Some(failing(token)));
        let simple: Token = simple.to_string().parse().unwrap();
        let replayed = failing(&simple).unwrap();
        assert!(simple.fits(&replayed));
        assert!(replayed.deviations.len() <= trace.deviations.len().min(2));

        let mut other = Run::new(&simple);
        execute(&detector, &[&[Barrier], &[Barrier]], &mut other);
        assert!(!simple.fits(&other.finish()));
    }
}

#[test]
fn a_token_still_fits_once_an_ordering_forbids_its_stale_read() {
    let detector = Detector::new(Config::default());
    let run = |token: &Token, writer: &[Step]| {
        let mut run = Run::new(token);
        let reader = [Load(Y, Acquire), Load(X, Relaxed)];
        let read = execute(&detector, &[writer, &reader], &mut run).read;
        (read, run.finish())
    };
    let publish = |order| [Store(X, 1, Relaxed), Store(Y, 1, order)];
    let failing = |token: &Token| {
        let (read, trace) = run(token, &publish(Relaxed));
        (read == [1, 0]).then_some(trace)
    };
    let mut search = Search::new(Method::Random, 7, Rules::default());
    let mut tokens = std::iter::from_fn(|| search.next_token());
    let (trace, token) = tokens.find_map(|it| Some((failing(&it)?, it))).unwrap();
    let token = simplify(&token, &trace, |token| Some(failing(token)));

    let (read, mended) = run(&token, &publish(Release));
    assert_eq!(read, [1, 1]);
    assert!(token.fits(&mended));
    let longer = [Barrier, Store(X, 1, Relaxed), Store(Y, 1, Release)];
    assert!(!token.fits(&run(&token, &longer).1));
}
