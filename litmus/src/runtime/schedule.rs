//! One schedule: the threads' machines, driven as compiled code drives the runtime.

use std::cell::{Cell, RefCell};
use std::hash::Hash;

use racewatch_abi::atomic;
use racewatch_events::Report;
use racewatch_rt::{Detector, Thread};
use racewatch_sched::{self as sched, Action, Candidate, Choice, Memory, Operation, Run};

use crate::graph::{Communication, Graph};
use crate::machine::{Machine, Need, Node, Term, Trace};
use crate::test::{Access, Order, Value};
use crate::{Bounds, Result, Test, limits};

/// Locations lie side by side as `int`s do, so that neighbours share a word of the shadow.
const SIZE: usize = 4;

fn address(location: usize) -> usize {
    0x10000 + SIZE * location
}

fn runtime_order(order: Order) -> atomic::Order {
    // Both are in the order of C's numbers.
    atomic::Order::decode(order as u32)
}

/// Names an event, as a return address would. An initial write has none.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Tag(usize);

impl Tag {
    fn new(thread: usize, event: usize) -> Self {
        Self((thread + 1) * limits::EVENTS + event)
    }

    fn in_graph(self, graph: &Graph) -> usize {
        let thread = Some(self.0 / limits::EVENTS - 1);
        graph.threads.partition_point(|other| *other < thread) + self.0 % limits::EVENTS
    }
}

/// Memory holds each value's index in this list, so that addresses and wide integers fit.
#[derive(Default)]
struct Codes(RefCell<Vec<Value>>);

impl Codes {
    fn encode(&self, value: Value) -> u128 {
        let mut values = self.0.borrow_mut();
        let known = values.iter().position(|other| *other == value);
        known.unwrap_or_else(|| {
            values.push(value);
            values.len() - 1
        }) as u128
    }

    fn decode(&self, code: u128) -> Value {
        self.0.borrow()[code as usize]
    }
}

struct Location {
    cell: Cell<u128>,
    /// In modification order, each with whether it is plain. The initial write precedes them.
    writes: Vec<(Tag, bool)>,
}

impl Location {
    /// How many of the writes reach up to the one that an atomic operation read or followed.
    fn place(&self, performed: &sched::Performed) -> usize {
        let found = self
            .writes
            .iter()
            .rposition(|&(tag, plain)| match performed.source {
                _ if performed.missed.is_none() => true,
                Some(source) => tag == Tag(source as usize),
                None => plain,
            });
        found.map_or(0, |index| index + 1)
    }
}

struct Worker<'a> {
    machine: Machine<'a>,
    thread: Thread<'a>,
    /// Of the machine's nodes.
    values: Vec<Value>,
    /// The orders that it chose for unsequenced operands.
    swaps: Vec<bool>,
}

impl Worker<'_> {
    fn value(&self, term: Term) -> Value {
        match term {
            Term::Known(value) => value,
            Term::Node(node) => self.values[node],
        }
    }

    /// Works out the machine's new nodes. A read among them returned `read`.
    fn evaluate(&mut self, read: Value) -> Result<()> {
        while let Some(&node) = self.machine.trace.nodes.get(self.values.len()) {
            self.values.push(match node {
                Node::Read => read,
                Node::Apply(how, left, right) => how.apply(self.value(left), self.value(right))?,
            });
        }
        Ok(())
    }

    /// Runs up to what the search must choose the time of, and says what that is.
    fn advance(
        &mut self,
        test: &Test,
        memory: &mut Memory,
        run: &mut Run,
    ) -> Result<Option<Operation>> {
        loop {
            let need = self.machine.run()?;
            self.evaluate(Value::ZERO)?;
            return Ok(Some(match need {
                Need::Nothing => return Ok(None),
                Need::Branch(test) => {
                    self.machine.decide(self.value(test).is_true());
                    continue;
                }
                Need::Location(pointer) => {
                    self.machine.locate(test.locate(self.value(pointer)));
                    continue;
                }
                Need::Fence(Order::SeqCst) => Operation::Local,
                Need::Fence(order) => {
                    memory.fence(&mut self.thread, run, runtime_order(order));
                    self.machine.decide(false);
                    continue;
                }
                Need::Swap => Operation::Local,
                Need::Access(location, Access::Load(None)) => Operation::Read(address(location)),
                Need::Access(location, Access::Load(Some(order))) => {
                    request(location, order, Action::Load, Tag(0)).operation()
                }
                Need::Access(location, _) => Operation::Write(address(location)),
            }));
        }
    }
}

fn request(location: usize, order: Order, action: Action, tag: Tag) -> sched::Access {
    sched::Access {
        address: address(location),
        size: SIZE,
        order: runtime_order(order),
        action,
        pc: tag.0,
        tag: tag.0 as u64,
    }
}

pub struct Schedule<'a> {
    test: &'a Test,
    workers: Vec<Worker<'a>>,
    memory: Memory,
    locations: Vec<Location>,
    codes: Codes,
    /// Each read, its location, and its write.
    sources: Vec<(Tag, usize, Option<Tag>)>,
    race: Option<[Tag; 2]>,
}

impl<'a> Schedule<'a> {
    pub fn new(test: &'a Test, bounds: Bounds, detector: &'a Detector) -> Self {
        detector.forget(address(0)..address(test.locations.len()));
        let codes = Codes::default();
        let locations = test.locations.iter().map(|location| Location {
            cell: Cell::new(codes.encode(location.initial)),
            writes: Vec::new(),
        });
        let workers = test.threads.iter().map(|thread| Worker {
            machine: Machine::new(test, thread, bounds),
            thread: detector.attach(),
            values: Vec::new(),
            swaps: Vec::new(),
        });
        Self {
            test,
            workers: workers.collect(),
            memory: Memory::default(),
            locations: locations.collect(),
            codes,
            sources: Vec::new(),
            race: None,
        }
    }

    pub fn run(&mut self, run: &mut Run) -> Result<()> {
        loop {
            let mut candidates = Vec::new();
            for (thread, worker) in (0..).zip(&mut self.workers) {
                let next = worker.advance(self.test, &mut self.memory, run)?;
                candidates.extend(next.map(|next| Candidate { thread, next }));
            }
            if candidates.is_empty() {
                return Ok(());
            }
            let index = run.next_thread(&candidates) as usize;
            let worker = &mut self.workers[index];
            match worker.machine.run()? {
                Need::Access(location, access) => self.access(index, location, access, run)?,
                Need::Fence(order) => {
                    self.memory
                        .fence(&mut worker.thread, run, runtime_order(order));
                    worker.machine.decide(false);
                }
                // The compiler's choice, which to the search is one like any other.
                _ => {
                    let swapped = run.pick(Choice::Waiter, 2) == 1;
                    worker.swaps.push(swapped);
                    worker.machine.decide(swapped);
                }
            }
        }
    }

    fn access(
        &mut self,
        index: usize,
        location: usize,
        access: Access<Term>,
        run: &mut Run,
    ) -> Result<()> {
        let (worker, codes) = (&mut self.workers[index], &self.codes);
        let tag = Tag::new(index, worker.machine.trace.events.len());
        let access = access.map(|term| worker.value(term));
        let update = |old| match access {
            Access::Update(_, Some(how), operand) => {
                // A fault shows when the machine's own node is worked out.
                codes.encode(how.apply(codes.decode(old), operand).unwrap_or(operand))
            }
            Access::Update(_, None, new) => codes.encode(new),
            _ => old,
        };
        let (order, action) = match access {
            Access::Load(order) => (order, Action::Load),
            Access::Store(order, new) => (order, Action::Store(codes.encode(new))),
            Access::Update(order, ..) => (Some(order), Action::Update(&update)),
            Access::CompareExchange {
                success,
                failure,
                weak,
                expected,
                desired,
                ..
            } => {
                let action = Action::CompareExchange {
                    expected: codes.encode(expected),
                    new: codes.encode(desired),
                    failure: runtime_order(failure),
                    weak,
                };
                (Some(success), action)
            }
        };
        let (target, thread) = (&mut self.locations[location], &mut worker.thread);
        let (old, place, wrote) = match (order, action) {
            (Some(order), _) => {
                let request = request(location, order, action, tag);
                let performed = self.memory.perform(thread, run, &request, &target.cell);
                (
                    performed.old,
                    target.place(&performed),
                    performed.new.is_some(),
                )
            }
            (None, Action::Store(new)) => {
                thread.write(address(location), SIZE, tag.0);
                (target.cell.replace(new), target.writes.len(), true)
            }
            (None, _) => {
                thread.read(address(location), SIZE, tag.0);
                (target.cell.get(), target.writes.len(), false)
            }
        };
        if !matches!(access, Access::Store(..)) {
            let source = target.writes[..place].last().map(|&(write, _)| write);
            self.sources.push((tag, location, source));
        }
        if wrote {
            target.writes.insert(place, (tag, order.is_none()));
        }
        for report in thread.take_reports() {
            if let Report::Race(race) = report {
                let earlier = race
                    .previous
                    .stack
                    .frames
                    .first()
                    .map_or(tag, |&pc| Tag(pc));
                self.race.get_or_insert([earlier, tag]);
            }
        }
        worker.machine.decide(wrote);
        worker.evaluate(codes.decode(old))
    }

    pub fn traces(&self) -> Vec<&Trace> {
        self.workers
            .iter()
            .map(|worker| &worker.machine.trace)
            .collect()
    }

    /// With who read what, this tells one execution from another.
    pub fn shape(&self) -> impl Eq + Hash + use<> {
        let of_thread = |worker: &Worker| {
            let events = worker.machine.trace.events.iter();
            let events = events.map(|event| (event.location, event.written.is_some()));
            (events.collect::<Vec<_>>(), worker.swaps.clone())
        };
        self.workers.iter().map(of_thread).collect::<Vec<_>>()
    }

    /// Of the nodes of all traces.
    pub fn values(&self) -> Vec<Value> {
        self.workers
            .iter()
            .flat_map(|worker| &worker.values)
            .copied()
            .collect()
    }

    /// Who read what, and the first race, by the numbers that the events have in `graph`.
    pub fn findings(&self, graph: &Graph) -> (Communication, Option<(usize, usize)>) {
        let source = |&(read, location, write): &(Tag, usize, Option<Tag>)| {
            let initial = graph.locations.partition_point(|&other| other < location);
            (
                read.in_graph(graph),
                write.map_or(initial, |write| write.in_graph(graph)),
            )
        };
        let order = |(initial, &location): (usize, &usize)| {
            let writes = self.locations[location].writes.iter();
            [initial]
                .into_iter()
                .chain(writes.map(|(tag, _)| tag.in_graph(graph)))
                .collect()
        };
        let mut communication = Communication {
            sources: self.sources.iter().map(source).collect(),
            orders: graph.locations.iter().enumerate().map(order).collect(),
        };
        communication.sources.sort_unstable();
        let race = self.race.map(|pair| pair.map(|tag| tag.in_graph(graph)));
        (communication, race.map(|[a, b]| (a.min(b), a.max(b))))
    }

    pub fn finish(self) {
        for worker in self.workers {
            worker.thread.finish();
        }
    }
}
