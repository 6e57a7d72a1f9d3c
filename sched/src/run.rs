//! The choices of one schedule.

use std::ops::Range;

use crate::choice::{Candidate, Choice, Deviation, Place, ThreadIndex};
use crate::random::mix;
use crate::reduction::footprint::{CLOCK, EVERYTHING, FENCES, Use};
use crate::reduction::survey::{Rest, Survey};
use crate::strategy::{self, Strategy, Turn};
use crate::tasks::TaskIndex;
use crate::token::{Recipe, Rules, Token};
use crate::trace::{Coverage, Decision, Entry, Event, Options, Trace};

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
    /// For as long as an exhaustive search needs to know of its steps.
    survey: Option<Box<Survey>>,
    /// How many more spurious choices an exhaustive search may make.
    spurious_left: u32,
    is_disturbed: bool,
    /// How many more deviations the trace takes.
    room: usize,
    /// The token's, and those that have raced since.
    sites: Vec<u32>,
    entries: Vec<Entry>,
}

impl Run {
    /// Starts the schedule that `token` names.
    pub fn new(token: &Token) -> Self {
        let survey = match &token.recipe {
            Recipe::Surveyed(course) => Some(Survey::new(course).into()),
            _ => None,
        };
        Self {
            rules: token.rules,
            strategy: strategy::of(&token.recipe),
            current: 0,
            begun: vec![0],
            steps: 0,
            site: 0,
            hash: 0,
            final_read: token.final_read().map(|(read, _)| *read),
            survey,
            spurious_left: 1,
            is_disturbed: false,
            room: DEVIATIONS,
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
        let (mut chosen, plain) = (self.strategy.thread(&turn), candidates[turn.plain].thread);
        if self.survey.is_some() {
            chosen = self.survey_step(candidates, chosen, plain);
        }
        self.steps += 1;
        self.begin(candidates[chosen], plain)
    }

    /// Gives the position of the first candidate from `wanted` on that is awake, and lists its step.
    fn survey_step(&mut self, all: &[Candidate], wanted: usize, plain: ThreadIndex) -> usize {
        self.close_step();
        let place = self.place(Choice::Thread);
        let Some(survey) = &mut self.survey else {
            return wanted;
        };
        let asleep = survey.asleep(place, all);
        let mut in_turn = (wanted..all.len()).chain(0..wanted);
        let Some(chosen) = in_turn.find(|&at| !asleep.contains(&all[at].thread)) else {
            self.note_repeat();
            return wanted;
        };
        survey.begin(all[chosen], all);
        let candidates = all.to_vec();
        let options = Options::Threads { candidates, asleep };
        self.list(place, options, plain, all[chosen].thread);
        chosen
    }

    /// The rest of the schedule is that of another.
    pub(crate) fn note_repeat(&mut self) {
        self.close_step();
        (self.entries).extend(self.survey.take().map(|_| Entry(Event::Repeats)));
    }

    fn close_step(&mut self) {
        let footprint = self.survey.as_mut().and_then(|survey| survey.close());
        (self.entries).extend(footprint.map(|it| Entry(Event::Stepped(it))));
    }

    /// Lets a thread that spins take a step. The strategy does not see it, so it dilutes no odds.
    pub(crate) fn spin_on(&mut self, spinner: Candidate) -> ThreadIndex {
        self.begin(spinner, spinner.thread)
    }

    /// Says where in the program the thread's next step is.
    pub(crate) fn arrive(&mut self, thread: ThreadIndex, site: u64) {
        self.site = site;
        self.survey
            .iter_mut()
            .for_each(|it| it.arrive(thread, site));
    }

    fn begin(&mut self, chosen: Candidate, plain: ThreadIndex) -> ThreadIndex {
        self.hash = mix(
            self.hash,
            u64::from(chosen.thread) << 8 | chosen.next.kind(),
        );
        self.record(self.place(Choice::Thread), plain, chosen.thread);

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
        self.record(place, 0, taken as u32);
        self.list(place, Options::Count(tasks.len() as u32), 0, taken as u32);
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
        let is_spurious = place.choice == Choice::Spurious && taken != 0;
        self.spurious_left = self.spurious_left.saturating_sub(is_spurious.into());
        self.record(place, 0, taken as u32);
        self.list(place, Options::Count(options as u32), 0, taken as u32);
        taken
    }

    /// Chooses whether a thread goes on in a loop, to see if that ends. No search tries both.
    pub(crate) fn probes(&mut self, polling: u64) -> bool {
        let place = self.place(Choice::Spin);
        let wanted = self.survey.as_ref().and_then(|it| it.probes(polling));
        let probes = wanted.unwrap_or_else(|| self.strategy.pick(place, 2) == 1);
        self.record(place, 0, probes.into());
        self.list(place, Options::Count(1), 0, probes.into());
        probes
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn survey(&self) -> Option<&Survey> {
        self.survey.as_deref()
    }

    /// Tells an exhaustive search what the current step does. For the object of its
    /// [`Operation`](crate::Operation), that takes the place of what it has declared.
    pub fn touch(&mut self, address: usize, how: Use) {
        self.survey.iter_mut().for_each(|it| it.touch(address, how));
    }

    /// See [`Survey::glance`].
    pub(crate) fn glance(&mut self, source: Option<usize>) {
        self.survey.iter_mut().for_each(|it| it.glance(source));
    }

    /// The current step is a `SeqCst` fence, or with [`Use::Read`] another such operation.
    pub(crate) fn touch_fences(&mut self, how: Use) {
        let survey = self.survey.iter_mut().filter(|it| it.orders_fences());
        survey.for_each(|it| it.touch_object(FENCES, how));
    }

    /// The current step may conflict with any other.
    pub(crate) fn touch_everything(&mut self) {
        (self.survey.iter_mut()).for_each(|it| it.touch_object(EVERYTHING, Use::Write));
    }

    pub(crate) fn touch_clock(&mut self) {
        (self.survey.iter_mut()).for_each(|it| it.touch_object(CLOCK, Use::Read));
    }

    pub(crate) fn forget(&mut self, range: Range<usize>) {
        if let Some(survey) = self.survey.as_mut().filter(|_| !range.is_empty()) {
            survey.forget(range);
        }
    }

    pub(crate) fn note_fences_matter(&mut self) {
        if self.survey().is_some_and(|it| !it.orders_fences()) {
            self.entries.push(Entry(Event::OrdersFences));
        }
    }

    pub(crate) fn note_endless(&mut self, polling: u64) {
        if self.survey.is_some() {
            self.entries.push(Entry(Event::Endless(polling)));
        }
    }

    /// The current thread waits in a loop that polls.
    pub(crate) fn note_rest(&mut self, rest: Rest) {
        if let Some(survey) = &mut self.survey {
            survey.rest(self.current, rest);
            self.close_step();
            self.entries.push(Entry(Event::InVain(rest.in_vain)));
        }
    }

    /// Something outside the schedule has taken part in it.
    pub(crate) fn note_disturbance(&mut self) {
        if self.survey.is_some() && !std::mem::replace(&mut self.is_disturbed, true) {
            self.entries
                .push(Entry(Event::Lost(Coverage::Unrepeatable)));
        }
    }

    /// The rest of the schedule is too long to be covered.
    pub(crate) fn end_survey(&mut self) {
        self.close_step();
        (self.entries).extend(
            self.survey
                .take()
                .map(|_| Entry(Event::Lost(Coverage::TooLong))),
        );
    }

    /// Lets any number of operations fail spuriously. Only a program without loops then has an end.
    pub fn unbound_spurious(&mut self) {
        self.spurious_left = u32::MAX;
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
            Choice::Spurious if self.rules.is_exhaustive && self.spurious_left == 0 => false,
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
        self.close_step();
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

    fn record(&mut self, place: Place, plain: u32, value: u32) {
        if self.room == 0 || value == plain {
            return;
        }
        let event = Event::Deviated(Deviation { place, value }, self.hash as u16);
        self.entries.push(Entry(event));
        self.room -= 1;
        if self.room == 0 {
            self.entries.push(Entry(Event::Cut));
        }
    }

    fn list(&mut self, place: Place, options: Options, plain: u32, taken: u32) {
        if self.survey.is_some() {
            self.entries.push(Entry(Event::Decided(Decision {
                place,
                options,
                plain,
                taken,
            })));
        }
    }
}
