//! Waits, virtual time and deadlock, with a kernel that says what each test tells it to.

mod fairness;
mod outside;
mod waits;

use racewatch_events::{Cause, Stall};
use racewatch_sched::{
    Activity, Dispatcher, Extent, Kernel, MILLISECOND, Next, Operation, SECOND, Scheduler, Search,
    ThreadIndex, Time, Token, Wait,
};

/// What the clocks show at the start.
const MONOTONIC: u64 = 50 * SECOND;
const REALTIME: u64 = 1_700_000_000 * SECOND;
const LOCK: usize = 0x1000;
const DEADLOCK: Next = Next::End(Some(Stall::Deadlock));

#[derive(Default)]
struct Fake {
    now: u64,
    /// The threads that wait for a descriptor, and when it becomes ready.
    input: Vec<(ThreadIndex, u64)>,
    child_until: u64,
    alarm_until: u64,
    outsider_until: u64,
    has_handler: bool,
    shares_memory: bool,
    threads: usize,
    activity: Option<Activity>,
}

impl Kernel for Fake {
    fn now(&self) -> u64 {
        self.now
    }

    fn take_ready(&mut self) -> Vec<ThreadIndex> {
        let (ready, rest): (Vec<_>, _) = self.input.iter().partition(|it| it.1 <= self.now);
        self.input = rest;
        ready.iter().map(|it| it.0).collect()
    }

    fn awaits_input(&self) -> bool {
        !self.input.is_empty()
    }

    fn has_running_child(&self) -> bool {
        self.now < self.child_until
    }

    fn is_shared(&self, _: usize) -> bool {
        self.shares_memory
    }

    fn has_timer(&self) -> bool {
        false
    }

    fn has_alarm(&self) -> bool {
        self.now < self.alarm_until
    }

    fn has_handler(&self) -> bool {
        self.has_handler
    }

    fn count_threads(&self) -> usize {
        self.threads
    }

    fn has_busy_outsider(&self) -> bool {
        self.now < self.outsider_until
    }

    fn activity(&self, _: ThreadIndex) -> Option<Activity> {
        self.activity
    }
}

struct World {
    scheduler: Scheduler,
    dispatcher: Dispatcher,
    kernel: Fake,
}

/// The schedule in which a thread runs until it waits.
fn plain() -> Token {
    let mut token = Search::exhaustive().next_token().unwrap();
    token.rules.is_exhaustive = false;
    token
}

fn turn(thread: ThreadIndex) -> Next {
    let preempts = false;
    Next::Step { thread, preempts }
}

fn lock(deadline: Option<u64>) -> Wait {
    Wait::on(Cause::Mutex, LOCK, deadline)
}

impl World {
    fn new(extent: Extent, threads: usize) -> Self {
        Self::of(&plain(), extent, threads)
    }

    /// Thread 0 has the turn, and has just started the others.
    fn of(token: &Token, extent: Extent, threads: usize) -> Self {
        let mut world = Self {
            scheduler: Scheduler::new(token, Time::starting_at(MONOTONIC, REALTIME)),
            dispatcher: Dispatcher::new(extent),
            kernel: Fake::default(),
        };
        world.kernel.threads = threads;
        world.scheduler.add();
        assert_eq!(world.dispatch(), turn(0));
        (1..threads).for_each(|_| _ = world.scheduler.add());
        world
    }

    /// Dispatches until something happens, and lets real time pass meanwhile.
    fn dispatch(&mut self) -> Next {
        loop {
            match (self.dispatcher).dispatch(&mut self.scheduler, &mut self.kernel) {
                Next::Poll(time) => self.kernel.now += time,
                next => return next,
            }
            assert!(self.kernel.now < 90 * SECOND, "it polls for ever");
        }
    }

    fn step(&mut self, thread: ThreadIndex) -> Next {
        self.scheduler.arrive(thread, Operation::Read(LOCK), 1);
        self.dispatch()
    }

    fn wait(&mut self, thread: ThreadIndex, wait: Wait) -> Next {
        self.scheduler.wait(thread, wait);
        self.dispatch()
    }

    fn end(&mut self, thread: ThreadIndex) -> Next {
        self.scheduler.end(thread);
        self.dispatch()
    }

    /// The real time and the virtual, in whole milliseconds.
    fn times(&self) -> [u64; 2] {
        [self.kernel.now, self.scheduler.time.now()].map(|time| time / MILLISECOND)
    }
}
