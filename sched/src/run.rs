//! The choices of one schedule.

use crate::choice::{Candidate, Choice, Deviation, Place, ThreadIndex};
use crate::random::mix;
use crate::strategy::{self, Strategy, Turn};
use crate::tasks::TaskIndex;
use crate::token::{Recipe, Rules, Token};
use crate::trace::{Decision, Entry, Event, Options, Trace};

/// The most decisions that a trace lists. An exhaustive search takes time in their square.
const DECISIONS: usize = 4000;
/// The most deviations that a trace lists.
const DEVIATIONS: usize = 1 << 20;
/// The most racing sites that a token holds.
pub(crate) const SITES: usize = 64;

/// Makes the choices of one schedule, and records them.
pub struct Run {
    rules: Rules,
    strategy: Box<dyn Strategy>,
    current: ThreadIndex,
    /// How many steps each thread has begun.
    begun: Vec<u64>,
    /// Less those of [`spin_on`](Self::spin_on).
    steps: u64,
    /// Of the current thread's next step.
    site: u64,
    hash: u64,
    /// The token's last deviation, if it is a stale read.
    final_read: Option<Deviation>,
    lists_decisions: bool,
    /// How many more decisions, or else deviations, the trace takes.
    room: usize,
    /// The token's, and those that have raced since.
    sites: Vec<u32>,
    entries: Vec<Entry>,
}

impl Run {
    /// Starts the schedule that `token` names.
    pub fn new(token: &Token) -> Self {
        let lists_decisions = matches!(token.recipe, Recipe::Surveyed(_));
        Self {
            rules: token.rules,
            strategy: strategy::of(&token.recipe),
            current: 0,
            begun: vec![0],
            steps: 0,
            site: 0,
            hash: 0,
            final_read: token.final_read().map(|(read, _)| *read),
            lists_decisions,
            room: if lists_decisions {
                DECISIONS
            } else {
                DEVIATIONS
            },
            sites: token.sites.clone(),
            entries: Vec::new(),
        }
    }

    /// Chooses who takes the next step. There must be a candidate, and they must be sorted by thread.
    pub fn next_thread(&mut self, candidates: &[Candidate]) -> ThreadIndex {
        debug_assert!(candidates.is_sorted_by_key(|candidate| candidate.thread));
        let in_turn = candidates.partition_point(|candidate| candidate.thread < self.current);
        let turn = Turn {
            place: self.place(Choice::Thread),
            steps: self.steps,
            site: self.site,
            candidates,
            plain: in_turn % candidates.len(),
        };
        let chosen = candidates[self.strategy.thread(&turn)];
        self.steps += 1;
        self.begin(chosen, candidates[turn.plain].thread, candidates)
    }

    /// Lets a thread that spins take a step. The strategy does not see it, so it dilutes no odds.
    pub(crate) fn spin_on(&mut self, spinner: Candidate) -> ThreadIndex {
        self.begin(spinner, spinner.thread, &[spinner])
    }

    /// Says where in the program the current thread's next step is.
    pub(crate) fn arrive(&mut self, site: u64) {
        self.site = site;
    }

    fn begin(&mut self, chosen: Candidate, plain: ThreadIndex, all: &[Candidate]) -> ThreadIndex {
        self.hash = mix(
            self.hash,
            u64::from(chosen.thread) << 8 | chosen.next.kind(),
        );
        let options = || Options::Threads(all.to_vec());
        self.record(self.place(Choice::Thread), plain, chosen.thread, options);

        self.current = chosen.thread;
        let index = chosen.thread as usize;
        if self.begun.len() <= index {
            self.begun.resize(index + 1, 0);
        }
        self.begun[index] += 1;
        chosen.thread
    }

    /// Chooses one of `options` within the current step. Option 0 is the ordinary one.
    pub fn pick(&mut self, choice: Choice, options: usize) -> usize {
        self.pick_at(self.place(choice), options)
    }

    /// Chooses the position of the task that runs next. The first is the ordinary one.
    pub(crate) fn pick_task(&mut self, place: Place, tasks: &[TaskIndex]) -> usize {
        let taken = self.strategy.task(place, tasks);
        self.record(
            place,
            0,
            taken as u32,
            || Options::Count(tasks.len() as u32),
        );
        taken
    }

    pub(crate) fn pick_at(&mut self, place: Place, options: usize) -> usize {
        if (self.final_read).is_some_and(|it| it.place == place && it.value as usize >= options) {
            self.entries.push(Entry(Event::Barred(self.hash as u16)));
        }
        if options < 2 || !self.allows(place.choice) {
            return 0;
        }
        let taken = self.strategy.pick(place, options);
        self.record(place, 0, taken as u32, || Options::Count(options as u32));
        taken
    }

    /// Whether the rules allow any but the ordinary option.
    pub fn allows(&self, choice: Choice) -> bool {
        match choice {
            Choice::Thread
            | Choice::Waiter
            | Choice::Spin
            | Choice::Task
            | Choice::Branch
            | Choice::Yield => true,
            Choice::Store => self.rules.stale_reads,
            Choice::Spurious | Choice::Timeout => self.rules.rare_choices,
        }
    }

    /// Says that `thread` waits for the others, which should run first.
    pub fn demote(&mut self, thread: ThreadIndex) {
        self.strategy.demote(thread);
    }

    /// Says that `thread` has been passed over for too long.
    pub fn promote(&mut self, thread: ThreadIndex) {
        self.strategy.promote(thread);
    }

    /// Says that the access at `site` has raced. In later schedules it is a step.
    pub fn note_race(&mut self, site: u32) {
        if self.sites.len() < SITES && !self.sites.contains(&site) {
            self.sites.push(site);
            self.entries.push(Entry(Event::Raced(site)));
        }
    }

    pub(crate) fn note_behaviour(&mut self, behaviour: u32) {
        self.entries.push(Entry(Event::Met(behaviour)));
    }

    /// How many steps have begun.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Takes the pieces of the trace that are new.
    pub fn take_entries(&mut self) -> impl Iterator<Item = Entry> {
        self.entries.drain(..)
    }

    /// Takes the trace, less the pieces that were taken.
    pub fn finish(&mut self) -> Trace {
        let mut trace = Trace {
            steps: self.steps,
            ..Trace::default()
        };
        self.take_entries().for_each(|entry| trace.add(entry));
        trace
    }

    fn place(&self, choice: Choice) -> Place {
        Place {
            thread: self.current,
            step: self.begun[self.current as usize],
            choice,
        }
    }

    fn record(&mut self, place: Place, plain: u32, taken: u32, options: impl FnOnce() -> Options) {
        if self.room == 0 || taken == plain && !self.lists_decisions {
            return;
        }
        if taken != plain {
            let value = taken;
            let event = Event::Deviated(Deviation { place, value }, self.hash as u16);
            self.entries.push(Entry(event));
        }
        if self.lists_decisions {
            self.entries.push(Entry(Event::Decided(Decision {
                place,
                options: options(),
                plain,
                taken,
            })));
        }
        self.room -= 1;
        if self.room == 0 {
            self.entries.push(Entry(Event::Cut));
        }
    }
}
