//! From a report in addresses to a finding in names.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use racewatch_abi::atomic::Order;
use racewatch_events as raw;

use crate::finding::{
    Access, External, Finding, Hold, Lapse, Lock, LockMisuse, LockStep, Memory, Object, Problem,
    Race, Thread,
};
use crate::frame::{Frame, Stack, Task};
use crate::ordering::{Role, Site, Sources};
use crate::symbols::Symbols;
use crate::{doctest, explain, libtest, origin, runtime_frames};

/// Says what the mark of an async task stands for.
pub type DescribeTask = fn(usize) -> Option<raw::Task>;

/// Names the findings of this process.
#[derive(Default)]
pub(crate) struct Resolver {
    symbols: Symbols,
    /// The frames of each return address that has been seen.
    frames: BTreeMap<usize, Vec<Frame>>,
    /// The addresses that are marks of tasks.
    pub marks: Option<(Range<usize>, DescribeTask)>,
    sources: Sources,
}

impl Resolver {
    /// The finding, as yet without tests and excerpts.
    pub fn resolve(&mut self, report: &raw::Report) -> Finding {
        self.refresh();
        let (problem, locks, threads) = match report {
            raw::Report::Race(race) => (self.race(race), &race.locks[..], &race.threads),
            raw::Report::LockCycle(cycle) => {
                let steps = cycle.steps.iter().map(|step| self.step(step)).collect();
                (Problem::LockCycle(steps), &cycle.locks[..], &cycle.threads)
            }
            raw::Report::LockMisuse(misuse) => {
                let locks = std::slice::from_ref(&misuse.lock);
                (self.misuse(misuse), locks, &misuse.threads)
            }
            raw::Report::Lapse(lapse) => (self.lapse(lapse), &[][..], &lapse.threads),
        };
        self.finding(problem, locks, threads)
    }

    /// The finding of this process that `problem` is.
    pub fn finding(
        &mut self,
        problem: Problem,
        locks: &[raw::Lock],
        threads: &[raw::Thread],
    ) -> Finding {
        let mut finding = Finding {
            program: program_name(self.symbols.program()),
            pid: std::process::id(),
            problem,
            locks: locks.iter().map(|lock| self.lock(lock)).collect(),
            threads: threads.iter().map(|thread| self.thread(thread)).collect(),
            tests: Vec::new(),
            log: None,
            schedule: None,
        };
        doctest::relocate(&mut finding);
        finding
    }

    /// Takes note of the modules that are loaded now.
    pub fn refresh(&mut self) {
        if self.symbols.refresh() {
            self.frames.clear();
        }
    }

    /// Keeps what is needed to name the modules that are loaded now, also after they are closed.
    pub fn remember_modules(&mut self) {
        self.refresh();
        self.symbols.keep_files();
    }

    /// The names of the libraries that are neither instrumented nor modelled.
    pub fn unseen(&mut self, models: &[(&str, bool)]) -> Vec<String> {
        self.symbols.unseen(models).into_iter().collect()
    }

    /// Where the global starts that covers the address.
    pub fn variable_at(&mut self, address: usize) -> Option<usize> {
        self.symbols.variable_at(address)
    }

    pub fn data(&mut self, address: usize) -> Memory {
        self.symbols.data(address)
    }

    pub fn name_tests(&self, finding: &mut Finding) {
        finding.tests = libtest::tests_of(finding, &|name| self.symbols.has_static_str(name));
    }

    /// The ordering in the source that an operation has its `order` from.
    pub fn ordering(&mut self, stack: &raw::Stack, role: Role, order: Order) -> Option<Site> {
        let stack = self.stack(stack);
        self.sources.locate(&stack, role, order)
    }

    fn race(&mut self, race: &raw::Race) -> Problem {
        let (current, previous) = (self.access(&race.current), self.access(&race.previous));
        let mut sources = std::mem::take(&mut self.sources);
        let cause = explain::cause(race, [&current, &previous], &mut sources, |it| {
            self.stack(it)
        });
        self.sources = sources;
        Problem::Race(Box::new(Race {
            address: race.address as u64,
            cause,
            current,
            previous,
            unseen: Vec::new(),
            memory: self.memory(&race.memory, race.address),
            external: race.external.as_ref().map(|external| External {
                object: external.object.clone(),
                header: external.header.clone(),
            }),
        }))
    }

    fn step(&mut self, step: &raw::LockStep) -> LockStep {
        LockStep {
            thread: step.thread,
            held: hold(&step.held),
            held_at: self.stack(&step.held_at),
            wanted: hold(&step.wanted),
            wanted_at: self.stack(&step.wanted_at),
        }
    }

    fn misuse(&mut self, misuse: &raw::LockMisuse) -> Problem {
        let holder = misuse.holder.as_ref();
        Problem::LockMisuse(LockMisuse {
            kind: misuse.kind,
            lock: misuse.lock.address as u64,
            memory: self.memory(&misuse.memory, misuse.lock.address),
            thread: misuse.thread,
            stack: self.stack(&misuse.stack),
            holder: holder.map(|(thread, stack)| (*thread, self.stack(stack))),
        })
    }

    fn lapse(&mut self, lapse: &raw::Lapse) -> Problem {
        Problem::Lapse(Lapse {
            kind: lapse.kind,
            thread: lapse.thread,
            stack: self.stack(&lapse.stack),
            number: lapse.number,
        })
    }

    fn lock(&mut self, lock: &raw::Lock) -> Lock {
        Lock {
            address: lock.address as u64,
            global: match self.symbols.data(lock.address) {
                Memory::Global { name, offset, .. } => Some((name, offset)),
                _ => None,
            },
            created: self.stack(&lock.created),
        }
    }

    fn access(&mut self, access: &raw::Access) -> Access {
        Access {
            kind: access.kind,
            address: access.address as u64,
            size: access.size,
            thread: access.thread,
            stack: self.stack(&access.stack),
            neighbour: access.neighbour,
            locks: (access.locks.as_ref()).map(|locks| locks.iter().map(hold).collect()),
        }
    }

    fn memory(&mut self, memory: &raw::Memory, address: usize) -> Memory {
        match memory {
            raw::Memory::Heap {
                start,
                size,
                thread,
                stack,
            } => Memory::Heap {
                size: *size as u64,
                offset: address.saturating_sub(*start) as u64,
                thread: *thread,
                stack: self.stack(stack),
            },
            raw::Memory::Stack(thread) => Memory::Stack(*thread),
            raw::Memory::ThreadLocal(thread) => Memory::ThreadLocal(*thread),
            raw::Memory::Object { object, opened } => Memory::Object {
                object: match *object {
                    raw::Object::Descriptor(number) => Object::Descriptor(number),
                    raw::Object::Stream => Object::Stream,
                    raw::Object::State(name) => Object::State(name.to_owned()),
                },
                opened: (opened.as_ref()).map(|(thread, stack)| (*thread, self.stack(stack))),
            },
            raw::Memory::Other => self.symbols.data(address),
        }
    }

    fn thread(&mut self, thread: &raw::Thread) -> Thread {
        let spawned = thread.spawned.as_ref();
        Thread {
            number: thread.number,
            system_id: thread.system_id,
            name: thread.name.clone(),
            finished: thread.finished,
            spawned: spawned.map(|(parent, stack)| (*parent, self.stack(stack))),
        }
    }

    pub fn stack(&mut self, stack: &raw::Stack) -> Stack {
        let (mut frames, mut innermost) = (Vec::new(), None);
        for &address in &stack.frames {
            if let Some(describe) = self.as_mark(address) {
                innermost = innermost.or_else(|| Some((describe(address)?, frames.len())));
                continue;
            }
            let known = self.frames.entry(address);
            frames
                .extend_from_slice(known.or_insert_with(|| frames_at(&mut self.symbols, address)));
        }
        let task = innermost.map(|(task, inside)| Task {
            name: task.name,
            frames: tidied(frames[..inside].to_vec(), true).frames.len(),
            spawned: self.stack(&task.spawned),
        });
        Stack {
            task: task.map(Box::new),
            ..tidied(frames, stack.cut)
        }
    }

    fn as_mark(&self, address: usize) -> Option<DescribeTask> {
        let (marks, describe) = self.marks.as_ref()?;
        marks.contains(&address).then_some(*describe)
    }

    /// The frames of one return address. They are not kept, since all of a program's may be asked for.
    pub fn call(&mut self, address: usize) -> Stack {
        if self.as_mark(address).is_some() {
            return Stack::default();
        }
        // Listing the modules takes the loader's lock, whose holder may be waiting for us.
        if !self.symbols.is_loaded(address) {
            self.refresh();
        }
        tidied(frames_at(&mut self.symbols, address), true)
    }
}

fn frames_at(symbols: &mut Symbols, address: usize) -> Vec<Frame> {
    let mut frames = symbols.frames(address);
    for frame in &mut frames {
        origin::mark(frame);
        doctest::mark(frame);
    }
    frames
}

fn tidied(mut frames: Vec<Frame>, cut: bool) -> Stack {
    runtime_frames::tidy(&mut frames);
    origin::mark_start_up(&mut frames);
    let task = None;
    Stack { frames, cut, task }
}

fn hold(hold: &raw::Hold) -> Hold {
    Hold {
        lock: hold.lock as u64,
        exclusive: hold.exclusive,
    }
}

fn program_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|b| b.is_ascii_hexdigit());
    match name.rsplit_once('-') {
        Some((stem, hash)) if is_hash(hash) => stem.to_owned(),
        _ => name.into_owned(),
    }
}
