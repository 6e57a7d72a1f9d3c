//! Seeded random programs, searched with the reduction and by brute force.
//! `EXHAUSTIVE_SEEDS=0..5000` takes more of them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;

use racewatch_abi::atomic::Order::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use racewatch_events::Cause;
use racewatch_rt::{Config, Detector, Thread};

use crate::reduction::survey::Course;
use crate::scheduler::Chosen;
use crate::token::Recipe;
use crate::trace::Options;
use crate::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Code {
    Load(usize, Order),
    Store(usize, Order),
    Add(usize, Order),
    /// From 0, and perhaps weak.
    Exchange(usize, Order, bool),
    Fence,
    /// A load, after which the next instruction is skipped if it has read 0.
    If(usize, Order),
    /// Loads until it reads something else than 0.
    Poll(usize, Order),
    Lock(usize),
    TryLock(usize),
    /// If the thread holds it.
    Unlock(usize),
    Share,
    Unshare,
    CountOf,
    /// A futex's, while it is 0, and perhaps with a time limit.
    Park(usize, bool),
    Wake(usize),
    Join(usize),
    /// One step, like a channel's: a load, and then by its value an addition there or at the next location.
    Parts(usize),
}
use Code::*;

type Program = Vec<Vec<Code>>;
/// What each thread has read, and then how the locations end.
type Outcome = Vec<Vec<u128>>;

const COUNT: usize = 3;

fn address(location: usize) -> usize {
    0x1000 + 8 * location
}

fn lock(number: usize) -> usize {
    address(8 + number)
}

fn handle(thread: usize) -> usize {
    address(16 + thread)
}

struct Machine<'a> {
    program: &'a Program,
    scheduler: Scheduler,
    memory: Memory,
    threads: Vec<Thread<'a>>,
    cells: [Cell<u128>; 4],
    positions: Vec<usize>,
    is_waiting: Vec<bool>,
    /// Each lock's holder, and how often it has been taken.
    locks: [(Option<usize>, u128); 2],
    read: Outcome,
    has_polled_in_vain: bool,
}

impl Machine<'_> {
    fn is_over(&self, thread: usize) -> bool {
        self.positions[thread] >= self.program[thread].len()
    }

    fn arrive(&mut self, thread: usize) {
        let (index, position) = (thread as u32, self.positions[thread]);
        let next = match self.program[thread].get(position) {
            None => {
                self.scheduler.run.touch(handle(thread), Use::End);
                self.scheduler.end(index);
                self.scheduler.wake(handle(thread), u32::MAX, usize::MAX);
                return;
            }
            Some(&Join(other)) if !self.is_over(other) => {
                let wait = Wait::on(Cause::Join, handle(other), None);
                return self.scheduler.wait(index, wait);
            }
            Some(Fence | Join(_)) => Operation::Local,
            Some(&(Load(at, _) | If(at, _) | Poll(at, _))) => Operation::Read(address(at)),
            Some(&(Store(at, _) | Add(at, _) | Exchange(at, ..) | Park(at, _) | Wake(at))) => {
                Operation::Write(address(at))
            }
            Some(&Parts(at)) => Operation::Write(address(at)),
            Some(Share | Unshare) => Operation::Write(address(COUNT)),
            Some(CountOf) => Operation::Read(address(COUNT)),
            Some(&Lock(number)) => Operation::Lock(lock(number)),
            Some(&(TryLock(number) | Unlock(number))) => Operation::Write(lock(number)),
        };
        self.scheduler
            .arrive(index, next, 1 + 100 * thread as u64 + position as u64);
    }

    fn atomic(&mut self, thread: usize, at: usize, order: Order, action: Action) -> Performed {
        let access = Access {
            address: address(at),
            size: 8,
            order,
            action,
            pc: 1,
            tag: 0,
        };
        let manner = match action {
            Action::Update(_) if at == COUNT => Manner::Count,
            _ if matches!(self.program[thread][self.positions[thread]], Parts(_)) => Manner::Sure,
            _ => Manner::Ordinary,
        };
        let (own, run) = (&mut self.threads[thread], &mut self.scheduler.run);
        let done = (self.memory).perform_as(manner, own, run, &access, &self.cells[at]);
        self.scheduler.observe(&done);
        if done.new.is_none() {
            self.scheduler.idled(thread as u32);
        }
        done
    }

    fn step(&mut self, thread: usize) {
        let (index, position) = (thread as u32, self.positions[thread]);
        // No two stores have the same value.
        let own = 1 << (12 * thread + position);
        let mut advance = 1;
        let read = match self.program[thread][position] {
            Load(at, order) => self.atomic(thread, at, order, Action::Load).old,
            Store(at, order) => self
                .atomic(thread, at, order, Action::Store(own))
                .new
                .map_or(1, |_| 0),
            Add(at, order) => (self.atomic(thread, at, order, Action::Update(&|it| it + own))).old,
            Exchange(at, order, weak) => {
                let action = Action::CompareExchange {
                    expected: 0,
                    new: own,
                    failure: if order == SeqCst { SeqCst } else { Relaxed },
                    weak,
                };
                let done = self.atomic(thread, at, order, action);
                2 * done.old + u128::from(done.spurious)
            }
            Fence => {
                (self.memory).fence(&mut self.threads[thread], &mut self.scheduler.run, SeqCst);
                0
            }
            code @ (If(at, order) | Poll(at, order)) => {
                let old = self.atomic(thread, at, order, Action::Load).old;
                if old == 0 {
                    advance = if code == If(at, order) { 2 } else { 0 };
                }
                old
            }
            Lock(number) | TryLock(number) if self.locks[number].0.is_none() => {
                self.locks[number] = (Some(thread), self.locks[number].1 + 1);
                self.threads[thread].acquire_at(lock(number));
                self.scheduler.hold(lock(number));
                self.locks[number].1
            }
            Unlock(number) if self.locks[number].0 == Some(thread) => {
                self.locks[number].0 = None;
                self.threads[thread].release_at(lock(number));
                self.scheduler.release(lock(number));
                0
            }
            Lock(number) => {
                let holder = self.locks[number].0;
                assert!(holder.is_some_and(|it| self.is_over(it)), "it is held");
                self.scheduler.run.touch(lock(number), Use::Read);
                return (self.scheduler).wait(index, Wait::on(Cause::Mutex, lock(number), None));
            }
            TryLock(number) | Unlock(number) => {
                self.scheduler.run.touch(lock(number), Use::Read);
                0
            }
            Share => (self.atomic(thread, COUNT, Relaxed, Action::Update(&|it| it + 1)))
                .new
                .map_or(1, |_| 0),
            Unshare => {
                let done = self.atomic(thread, COUNT, Release, Action::Update(&|it| it - 1));
                (done.old == 1).into()
            }
            // Its stale values depend on the order of counts.
            CountOf => self.cells[COUNT].get(),
            Park(..) if std::mem::take(&mut self.is_waiting[thread]) => {
                1 + u128::from(self.scheduler.resume(index) != Woken::Normally)
            }
            Park(at, is_timed) if self.cells[at].get() == 0 => {
                let deadline = is_timed.then(|| self.scheduler.time.now() + MILLISECOND);
                self.is_waiting[thread] = true;
                return (self.scheduler).wait(index, Wait::on(Cause::Futex, address(at), deadline));
            }
            Park(..) => 0,
            Parts(at) => {
                let first = self.atomic(thread, at, Acquire, Action::Load).old;
                let at = if first == 0 { (at + 1) % 3 } else { at };
                let second = self.atomic(thread, at, AcqRel, Action::Update(&|it| it + own));
                first << 64 | second.old
            }
            Wake(at) => self.scheduler.wake(address(at), u32::MAX, 1) as u128,
            Join(other) => {
                self.scheduler.run.touch(handle(other), Use::Follow);
                0
            }
        };
        self.has_polled_in_vain |= advance == 0;
        self.read[thread].extend((advance > 0).then_some(read));
        self.positions[thread] += advance;
        self.arrive(thread);
    }
}

/// Runs one schedule. If `is_brute`, one that polls in vain ends there and has no outcome.
fn execute(
    detector: &Detector,
    program: &Program,
    token: &Token,
    is_brute: bool,
) -> (Option<Outcome>, Trace) {
    detector.forget(address(0)..handle(0));
    let count = |code| program.iter().flatten().filter(|it| **it == code).count() as u128;
    let mut machine = Machine {
        program,
        scheduler: Scheduler::new(token, Time::default()),
        memory: Memory::with_patience(4),
        threads: program.iter().map(|_| detector.attach()).collect(),
        cells: [0, 0, 0, count(Unshare) - count(Share)].map(Cell::new),
        positions: vec![0; program.len()],
        is_waiting: vec![false; program.len()],
        locks: [(None, 0); 2],
        read: vec![Vec::new(); program.len()],
        has_polled_in_vain: false,
    };
    program.iter().for_each(|_| _ = machine.scheduler.add());
    (0..program.len()).for_each(|thread| machine.arrive(thread));
    let mut is_cut = false;
    while !is_cut {
        match machine.scheduler.choose() {
            Chosen::Step { thread, .. } => machine.step(thread as usize),
            Chosen::Idle => match (machine.scheduler.waits())
                .filter_map(|it| it.1.deadline)
                .min()
            {
                Some(deadline) => machine.scheduler.time.pass_until(deadline),
                None => break,
            },
            Chosen::NoProgress => panic!("a loop has not ended in {program:?}"),
        }
        is_cut = is_brute && machine.has_polled_in_vain;
    }
    machine
        .read
        .push(machine.cells.iter().map(Cell::get).collect());
    machine.threads.into_iter().for_each(|it| _ = it.finish());
    (
        (!is_cut).then_some(machine.read),
        machine.scheduler.run.finish(),
    )
}

/// Each outcome with its fewest preemptions, from every option of every decision within `bound`.
fn brute_force(program: &Program, bound: u32) -> Option<BTreeMap<Outcome, u32>> {
    let (detector, mut outcomes, mut runs) = (detector(), BTreeMap::new(), 0..3000);
    let mut token = Search::exhaustive().next_token()?;
    let mut to_do = vec![(Vec::new(), 0)];
    while let Some((deviations, fixed)) = to_do.pop() {
        runs.next()?;
        token.recipe = Recipe::Surveyed(Course {
            deviations: deviations.clone(),
            is_bounded: true,
            orders_fences: true,
            ..Course::default()
        });
        let (outcome, trace) = execute(&detector, program, &token, true);
        let mut preemptions = 0;
        for (at, decision) in trace.decisions.iter().enumerate() {
            let (place, taken) = (decision.place, decision.taken);
            // Each with the preemptions that it takes.
            let options: Vec<_> = match &decision.options {
                Options::Count(count) => {
                    let is_spurious = |it| place.choice == Choice::Spurious && it != 0;
                    (0..*count).map(|it| (it, is_spurious(it))).collect()
                }
                Options::Threads { candidates, .. } => {
                    let is_left = |it: &Candidate| {
                        it.thread == place.thread && !matches!(it.next, Operation::Expiry(_))
                    };
                    let goes_on = place.step > 0 && candidates.iter().any(is_left);
                    let threads = candidates.iter().map(|it| it.thread);
                    (threads.map(|it| (it, goes_on && it != place.thread))).collect()
                }
            };
            let before = preemptions;
            for (value, preempts) in options {
                if value == taken {
                    preemptions += u32::from(preempts);
                } else if at >= fixed && before + u32::from(preempts) <= bound {
                    let own = [Deviation { place, value }];
                    to_do.push(([&deviations[..], &own].concat(), at + 1));
                }
            }
        }
        if let Some(outcome) = outcome {
            let fewest = outcomes.entry(outcome).or_insert(preemptions);
            *fewest = preemptions.min(*fewest);
        }
    }
    Some(outcomes)
}

fn detector() -> Detector {
    Detector::new(Config {
        history_events: 64,
        finished_history_bytes: 0,
        ..Config::default()
    })
}

/// How many schedules have had each outcome.
fn search(program: &Program, method: Method) -> (BTreeMap<Outcome, usize>, Coverage) {
    let (detector, mut outcomes) = (detector(), BTreeMap::new());
    let mut search = Search::new(method, 0, Rules::default());
    while let Some(token) = search.next_token() {
        let (outcome, trace) = execute(&detector, program, &token, false);
        *outcomes.entry(outcome.unwrap()).or_default() += 1;
        search.learn(&trace);
    }
    (outcomes, search.coverage())
}

fn schedules(program: &[&[Code]]) -> usize {
    let program = program.iter().map(|it| it.to_vec()).collect();
    let (outcomes, coverage) = search(&program, Method::Exhaustive);
    assert_eq!(coverage, Coverage::All);
    outcomes.values().sum()
}

/// `size` is the threads and the instructions of each together, at most.
fn generate(seed: u64, size: usize) -> Program {
    let mut random = Random::new(seed);
    let mut below = |count: usize| random.bits() as usize % count;
    // Each family has its own mix, since a fault needs several steps of its kind.
    let kinds: &[usize] = match seed % 8 {
        0 => &[0, 0, 1, 1, 2, 3, 5],
        1 if seed % 16 == 9 => &[0, 1, 14, 14],
        1 | 2 => &[12],
        3 => &[0, 1, 4, 6, 6, 7],
        4 => &[0, 1, 5, 8, 8, 11],
        5 => &[1, 9, 9, 10, 10, 11],
        6 => &[0, 1, 1, 2, 13, 13],
        _ => &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13],
    };
    let threads = 2 + below(2) + usize::from(below(8) == 0);
    let mut program = vec![Vec::new(); threads];
    let (mut polls, mut joined) = (false, Vec::new());
    for (thread, codes) in program.iter_mut().enumerate() {
        let length = 1 + below(size - threads);
        while codes.len() < length {
            let (at, strength) = (below(2), below(4));
            let load = [Relaxed, Relaxed, Acquire, SeqCst][strength];
            let store = [Relaxed, Relaxed, Release, SeqCst][strength];
            let update = [Relaxed, Release, AcqRel, SeqCst][strength];
            let inner = [Load(at, load), Store(at, store), Lock(1 - at), Fence][below(4)];
            match kinds[below(kinds.len())] {
                0 => codes.push(Load(at, load)),
                1 => codes.push(Store(at, store)),
                2 => codes.push(Add(at, update)),
                3 => codes.push(Exchange(at, update, below(2) == 0)),
                4 => codes.push(Fence),
                5 => codes.extend([If(at, load), Store(below(2), store)]),
                6 if below(2) == 0 => codes.extend([Lock(at), Unlock(at)]),
                6 => codes.extend([Lock(at), inner, Unlock(at)]),
                7 => codes.extend([TryLock(at), Unlock(at)]),
                8 => codes.extend(
                    [
                        &[Unshare][..],
                        &[Unshare],
                        &[Share, Unshare, Unshare],
                        &[CountOf, Unshare],
                    ][below(4)],
                ),
                9 => codes.push(Park(0, below(2) == 0)),
                10 => codes.push(Wake(0)),
                11 if thread > 0 => {
                    let other = below(thread);
                    codes.extend((!joined.contains(&other)).then_some(Join(other)));
                    joined.push(other);
                }
                // A link of a cycle.
                12 => {
                    let (first, second) = (thread % 3, (thread + 1) % threads % 3);
                    codes.push([Load(first, load), Store(first, store)][below(4).min(1)]);
                    codes.extend((below(2) == 0).then_some(Fence));
                    let order = [Relaxed, SeqCst][below(2)];
                    codes.push([Store(second, order), Load(second, order)][below(3).min(1)]);
                }
                13 if thread > 0 && seed % 8 == 6 => {
                    polls = true;
                    codes.push(Poll(0, load));
                }
                14 => codes.push(Parts(below(3))),
                _ => {}
            }
        }
    }
    program[0].extend(polls.then_some(Store(0, Relaxed)));
    program
}

fn seeds() -> Range<u64> {
    let wanted = std::env::var("EXHAUSTIVE_SEEDS").unwrap_or_else(|_| "0..64".to_owned());
    let (start, end) = wanted.split_once("..").expect("a range");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_programs_have_the_outcomes_of_brute_force() {
    let (mut compared, mut distinct, mut ran) = (0, 0, 0);
    for seed in seeds() {
        let program = generate(seed, 6);
        let Some(expected) = brute_force(&program, u32::MAX) else {
            continue;
        };
        let (met, coverage) = search(&program, Method::Exhaustive);
        assert_eq!(coverage, Coverage::All, "{seed}: {program:?}");
        assert_eq!(
            Vec::from_iter(met.keys()),
            Vec::from_iter(expected.keys()),
            "{seed}: {program:?}"
        );
        (compared, distinct) = (compared + 1, distinct + met.len());
        ran += met.values().sum::<usize>();
        for bound in 0..3 {
            let (met, coverage) = search(&program, Method::Bounded(bound));
            assert!([Coverage::All, Coverage::UpTo(bound)].contains(&coverage));
            let is_due = |fewest: u32| fewest <= bound || coverage == Coverage::All;
            let missed = (expected.iter()).find(|it| is_due(*it.1) && !met.contains_key(it.0));
            assert_eq!(missed, None, "{seed} with {bound} preemptions: {program:?}");
        }
    }
    println!("{compared} programs, {distinct} outcomes, {ran} schedules");
    assert!(
        2 * compared > seeds().count(),
        "only {compared} were small enough"
    );
}

#[test]
fn longer_random_programs_have_them_within_a_bound() {
    let (mut compared, mut distinct, mut ran) = (0, 0, 0);
    for seed in seeds() {
        let (program, bound) = (generate(seed, 8), (seed / 16 % 4) as u32);
        let Some(expected) = brute_force(&program, bound) else {
            continue;
        };
        let (met, coverage) = search(&program, Method::Bounded(bound));
        assert!([Coverage::All, Coverage::UpTo(bound)].contains(&coverage));
        let missed = expected.keys().find(|it| !met.contains_key(*it));
        assert_eq!(missed, None, "{seed} with {bound} preemptions: {program:?}");
        (compared, distinct) = (compared + 1, distinct + met.len());
        ran += met.values().sum::<usize>();
    }
    println!("{compared} programs, {distinct} outcomes, {ran} schedules");
    assert!(
        2 * compared > seeds().count(),
        "only {compared} were small enough"
    );
}

#[test]
fn each_execution_takes_one_schedule() {
    let (add, locked) = (&[Add(0, Relaxed)][..], &[Lock(0), Unlock(0)][..]);
    let (store, load) = (|at| Store(at, Relaxed), |at| Load(at, Relaxed));
    assert_eq!(schedules(&[add; 3]), 6);
    assert_eq!(schedules(&[locked; 3]), 6);
    assert_eq!(schedules(&[&[store(0); 3], &[load(0); 2]]), 10);
    assert_eq!(schedules(&[&[store(0), store(1)], &[load(1), load(0)]]), 4);
    assert_eq!(schedules(&[&[Share, Unshare, Unshare][..]; 2]), 2);
    assert_eq!(schedules(&[&[Fence, load(0), Fence][..]; 3]), 1);
}

#[test]
fn a_bound_takes_few_schedules_for_each_execution() {
    let bounded = |program: &[&[Code]]| {
        let program = program.iter().map(|it| it.to_vec()).collect();
        let (outcomes, _) = search(&program, Method::Bounded(2));
        (outcomes.len(), outcomes.values().sum::<usize>())
    };
    let (store, load) = (|at| Store(at, Relaxed), |at| Load(at, Relaxed));
    let counts = [
        bounded(&[&[store(0); 3], &[load(0); 2]]),
        bounded(&[&[store(0), store(1)], &[load(1), load(0)]]),
        bounded(&[&[store(0)], &[store(1)], &[store(2)], &[load(0)]]),
        bounded(&[&[Store(0, Relaxed)], &[Poll(0, Relaxed)]]),
    ];
    assert_eq!(counts, [(10, 12), (4, 6), (2, 23), (1, 7)]);
}

#[test]
fn a_loop_that_polls_takes_three_schedules() {
    // One tries the loop out, and in one it polls in vain.
    assert_eq!(schedules(&[&[Poll(0, Relaxed)], &[Store(0, Relaxed)]]), 3);
}
