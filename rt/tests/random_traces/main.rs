//! Runs random traces through the detector and through a naive one, and compares what they find.

mod kept_out;
mod naive;
#[path = "../support/mod.rs"]
mod support;
mod trace;

use std::collections::HashMap;
use std::ops::Range;

use kept_out::{KeptOut, SITES};
use naive::{Access, Conflict, Naive};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use racewatch_abi::atomic::Order;
use racewatch_abi::entry::members;
use racewatch_events::{AccessKind, Race};
use racewatch_rt::{Config, Detector, Effect, Release, SiteSlot, Thread};
use support::TakeRaces;
use trace::{BLOCKS, Step};

struct Live<'d> {
    number: usize,
    thread: Thread<'d>,
    callers: Vec<usize>,
}

struct Run<'d> {
    detector: &'d Detector,
    threads: usize,
    naive: Naive,
    /// By pc, kind and size.
    slots: HashMap<(usize, u8, usize), SiteSlot>,
    live: Vec<Live<'d>>,
    finished: Vec<(usize, Release)>,
    /// Bytes that have had their report. Further races on them may go unreported.
    raced: Vec<Range<usize>>,
    kept_out: KeptOut,
    whole_history: bool,
    /// Skip the steps that would race, so that the shadow grows intricate while all stays silent.
    careful_until: usize,
}

impl<'d> Run<'d> {
    fn step(&mut self, pick: usize, step: &Step, time: usize) {
        let index = pick % self.live.len();
        // Few sites, so that only the history can tell their accesses apart.
        let pc = SITES[time % SITES.len()];
        let Live {
            number,
            thread,
            callers,
        } = &mut self.live[index];
        let number = *number;
        let access = |kind, bytes: &Range<usize>| Access {
            thread: number,
            kind,
            bytes: bytes.clone(),
            stack: [pc].iter().chain(callers.iter().rev()).copied().collect(),
        };
        let access = match step {
            Step::Group(writes, first, bits) => {
                let kind = [AccessKind::Read, AccessKind::Write][usize::from(*writes)];
                let member = |start| access(kind, &(start..start + first.len()));
                let accesses = members(first.start, *bits, first.len())
                    .map(member)
                    .collect();
                return self.group(index, accesses, (*writes, first, *bits), time);
            }
            Step::Read(bytes) => access(AccessKind::Read, bytes),
            Step::Write(bytes) => access(AccessKind::Write, bytes),
            Step::Atomic(bytes, Effect::Load(_)) => access(AccessKind::AtomicRead, bytes),
            Step::Atomic(bytes, _) => access(AccessKind::AtomicWrite, bytes),
            Step::Allocate(block) => access(AccessKind::Allocate, &BLOCKS[*block]),
            Step::Free(block) => access(AccessKind::Free, &BLOCKS[*block]),
            _ => return self.step_without_access(index, step, time),
        };
        let check = |naive: &mut Naive| match step {
            Step::Atomic(_, effect) => naive.atomic(access.clone(), *effect),
            _ => naive.access(access.clone()),
        };
        // What an atomic in freed memory publishes is anyone's guess.
        let is_wild = matches!(step, Step::Atomic(..)) && self.naive.is_freed(access.bytes.start);
        if is_wild && !matches!(step, Step::Atomic(_, Effect::Load(_))) {
            return;
        }
        // A second free is not recorded, which matters only if the first hides its findings.
        let is_double = access.kind == AccessKind::Free && self.naive.is_freed(access.bytes.start);
        if is_double && self.kept_out.has_rules() {
            return;
        }
        if time < self.careful_until {
            let conflicts = check(&mut self.naive.clone());
            if !self.kept_out.shown(&access, &conflicts).is_empty() {
                return;
            }
        }
        let (start, size) = (access.bytes.start, access.bytes.len());
        let slot = self.slots.entry((pc, access.kind as u8, size)).or_default();
        match step {
            Step::Read(_) if time % 3 != 0 => thread.access_by::<false>(start, size, pc, slot),
            Step::Write(_) if time % 3 != 0 => thread.access_by::<true>(start, size, pc, slot),
            Step::Read(_) => thread.read(start, size, pc),
            Step::Write(_) => thread.write(start, size, pc),
            Step::Atomic(_, Effect::Load(order)) if time % 4 != 0 => {
                thread.atomic_load(start, size, pc, *order, || ());
            }
            Step::Atomic(_, Effect::Update(Order::Relaxed))
                if thread
                    .try_tally((start, size), pc, || (), |_| None)
                    .is_some() => {}
            Step::Atomic(_, effect) => thread.atomic(start, size, pc, || ((), *effect)),
            Step::Allocate(_) => thread.allocate(start, size, pc),
            _ => thread.free(start, pc),
        }
        let (races, conflicts) = (thread.take_races(), check(&mut self.naive));
        self.compare(&access, &races, &conflicts);
    }

    fn group(
        &mut self,
        index: usize,
        accesses: Vec<Access>,
        (writes, first, bits): (bool, &Range<usize>, u64),
        time: usize,
    ) {
        let races = |access: &Access| {
            let conflicts = self.naive.clone().access(access.clone());
            !self.kept_out.shown(access, &conflicts).is_empty()
        };
        if time < self.careful_until && accesses.iter().any(races) {
            return;
        }
        let thread = &mut self.live[index].thread;
        let entry = match writes {
            true => entry_of_group::<true>(first.len()),
            false => entry_of_group::<false>(first.len()),
        };
        entry(thread, first.start, bits, SITES[time % SITES.len()]);
        let mut races = thread.take_races();
        for access in accesses {
            let own: Vec<_>;
            (own, races) = (races.into_iter()).partition(|it| access.bytes.contains(&it.address));
            let conflicts = self.naive.access(access.clone());
            self.compare(&access, &own, &conflicts);
        }
        assert!(races.is_empty(), "{races:#x?}");
    }

    fn step_without_access(&mut self, index: usize, step: &Step, time: usize) {
        let may_finish = self.live.len() > 1;
        let Live {
            number,
            thread,
            callers,
        } = &mut self.live[index];
        match *step {
            Step::Fence(order) => {
                thread.fence(order);
                self.naive.fence(*number, order);
            }
            Step::Lock(address) => {
                thread.acquire_at(address);
                self.naive.lock(*number, address);
            }
            // A lock in freed memory is a fault that is not ours to model.
            Step::Unlock(address) if !self.naive.is_freed(address) => {
                thread.release_at(address);
                self.naive.unlock(*number, address);
            }
            Step::Spawn => {
                self.naive.spawn(*number);
                let child = Live {
                    number: self.threads,
                    thread: thread.spawn(1),
                    callers: Vec::new(),
                };
                self.threads += 1;
                self.live.push(child);
            }
            Step::Finish(is_detached) if may_finish => {
                let ended = self.live.remove(index);
                let past = ended.thread.finish();
                match is_detached {
                    true => self.detector.forsake(ended.number as u32),
                    false => self.finished.push((ended.number, past)),
                }
            }
            Step::Join(pick) if !self.finished.is_empty() => {
                let (finished, past) = &self.finished[pick % self.finished.len()];
                thread.acquire(past);
                self.naive.join(*number, *finished);
            }
            Step::Lap(releases) => {
                self.detector.begin_lap();
                for Live { thread, .. } in &mut self.live {
                    thread.enter_lap();
                    (0..releases).for_each(|_| thread.release(&mut Release::default()));
                }
            }
            Step::Enter => {
                thread.enter(0x9000 + time);
                callers.push(0x9000 + time);
            }
            Step::Leave(count) => {
                callers.truncate(callers.len().saturating_sub(count));
                thread.leave(callers.len());
            }
            _ => {}
        }
    }

    fn compare(&mut self, access: &Access, races: &[Race], conflicts: &[Conflict]) {
        for race in races {
            assert_eq!(race.current.stack.frames, access.stack);
            assert_eq!(race.current.kind, access.kind);
            let previous = &race.previous;
            assert!(!self.whole_history || !previous.stack.cut, "{race:#x?}");
            let is_it = |(old, bytes): &Conflict| {
                bytes.contains(&race.address)
                    && (old.thread as u32, old.kind) == (previous.thread, previous.kind)
                    && previous.size.is_none_or(|size| size == old.bytes.len())
                    && old.stack.starts_with(&previous.stack.frames)
                    && (previous.stack.cut || old.stack == previous.stack.frames)
            };
            assert!(!previous.neighbour && !previous.stack.frames.is_empty());
            assert!(conflicts.iter().any(is_it), "false report: {race:#x?}");
        }
        if access.kind == AccessKind::Allocate {
            self.raced
                .retain(|raced| !access.bytes.contains(&raced.start));
        }
        // What is kept out is neither owed a report, nor does it count as one.
        let conflicts = &self.kept_out.shown(access, conflicts);
        let is_shown = |race: &&Race| {
            !self
                .kept_out
                .hides(&access.stack, &race.previous.stack.frames)
        };
        // One report may stand for all the bytes on which a thread races with this access.
        let is_reported = |old: &Access| {
            (races.iter().filter(is_shown)).any(|race| race.previous.thread == old.thread as u32)
        };
        for (old, bytes) in conflicts {
            for byte in [bytes.start, bytes.end - 1] {
                let had_report = self.raced.iter().any(|raced| raced.contains(&byte));
                let mut here = conflicts.iter().filter(|(_, bytes)| bytes.contains(&byte));
                assert!(
                    had_report || here.any(|(old, _)| is_reported(old)),
                    "missed: {old:#x?}"
                );
            }
        }
        self.raced
            .extend(conflicts.iter().map(|(_, bytes)| bytes.clone()));
    }
}

fn entry_of_group<'d, const WRITE: bool>(size: usize) -> fn(&mut Thread<'d>, usize, u64, usize) {
    match size {
        1 => Thread::miss_group::<WRITE, 1>,
        2 => Thread::miss_group::<WRITE, 2>,
        4 => Thread::miss_group::<WRITE, 4>,
        8 => Thread::miss_group::<WRITE, 8>,
        _ => Thread::miss_group::<WRITE, 16>,
    }
}

fn check(trace: &[(usize, Step)], careful_until: usize, whole_history: bool, kept_out: KeptOut) {
    let config = Config {
        hot_after: [0, 1, 3, u8::MAX][trace.len() % 4],
        epoch_bits: 20,
        first_tags: [0, 1, 256][trace.len() % 3],
        ..Config::default()
    };
    let detector = Detector::new(match whole_history {
        true => config,
        false => Config {
            history_events: 16,
            finished_history_bytes: 512,
            ..config
        },
    });
    kept_out.install(&detector);
    let main = Live {
        number: 0,
        thread: detector.attach(),
        callers: Vec::new(),
    };
    let mut run = Run {
        detector: &detector,
        threads: 1,
        naive: Naive::new(),
        slots: HashMap::new(),
        live: vec![main],
        finished: Vec::new(),
        raced: Vec::new(),
        kept_out,
        whole_history,
        careful_until,
    };
    if let Some(bytes) = run.kept_out.benign() {
        run.live[0].thread.declare_benign(bytes);
    }
    let start = [Step::Allocate(0), Step::Allocate(1), Step::Spawn].map(|step| (0, step));
    for (time, (pick, step)) in start.iter().chain(trace).enumerate() {
        run.step(*pick, step, time);
        // It must never change a verdict.
        if matches!(step, Step::Allocate(_) | Step::Free(_)) || pick % 4 == 0 {
            detector.give_back(BLOCKS[1].clone());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn finds_what_the_naive_detector_finds(trace in trace::trace(), careful in 0..200_usize) {
        check(&trace, careful, true, KeptOut::default());
    }

    #[test]
    fn finds_it_among_many_shared_reads(trace in trace::of_readers(), careful in 100..400_usize) {
        check(&trace, careful, true, KeptOut::default());
    }

    #[test]
    fn finds_it_among_tallies(trace in trace::of_counters(), careful in 50..400_usize) {
        check(&trace, careful, true, KeptOut::default());
    }

    #[test]
    fn keeps_thread_kind_and_site_without_history(trace in trace::trace(), careful in 0..200_usize) {
        check(&trace, careful, false, KeptOut::default());
    }

    #[test]
    fn what_is_kept_out_hides_no_other_race(
        trace in trace::trace(),
        careful in 0..250_usize,
        kept_out in kept_out::any(),
        whole_history: bool,
    ) {
        check(&trace, careful, whole_history, kept_out);
    }
}
