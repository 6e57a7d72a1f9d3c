//! A journal that fills up.

use racewatch_sched::journal::{self, Job, Note, Wishes, Writer};
use racewatch_sched::{Candidate, Method, Operation, Rules, Run, Search, Token, Trace};

const STEPS: usize = 200;

fn steps(token: &Token) -> Run {
    let (mut run, next) = (Run::new(token), Operation::Any);
    for _ in 0..STEPS {
        run.next_thread(&[0, 1].map(|thread| Candidate { thread, next }));
    }
    run
}

/// What a journal of `size` gives back of a run that tells a long story, and then deadlocks.
fn record(token: &Token, size: usize) -> (Trace, Vec<Note>) {
    let mut bytes = journal::begin(&Job {
        token: token.clone(),
        tells: true,
        notes_behaviour: false,
        is_hasty: false,
        wishes: Wishes::default(),
    });
    bytes.resize(size, 0);
    let (mut writer, _) = Writer::join(&mut bytes[..], true).unwrap();
    for number in 0..STEPS {
        writer.note(&Note::Told(format!(
            "{number} {}",
            "x".repeat(number % 2 * 99)
        )));
    }
    for entry in steps(token).take_entries() {
        writer.note(&Note::Chose(entry));
        writer.note(&Note::Unscheduled);
    }
    writer.note(&Note::Deadlock);

    let (mut trace, mut others) = (Trace::default(), Vec::new());
    for note in journal::read(&bytes).unwrap().1 {
        match note {
            Note::Chose(entry) => trace.add(entry),
            other => others.push(other),
        }
    }
    (trace, others)
}

#[test]
fn a_full_journal_keeps_the_token_and_the_verdict_and_marks_its_cut() {
    let mut search = Search::new(Method::Random, 1, Rules::default());
    let mut tokens = std::iter::from_fn(|| search.next_token());
    let is_busy = |token: &Token| steps(token).finish().deviations.len() > 40;
    let sampled = tokens.find(is_busy).unwrap();
    let whole = steps(&sampled).finish();
    let exact = sampled.pinned(&whole);
    let smallest = exact.to_string().len() + 41;

    for token in [sampled, exact] {
        let mut has_lost_choices = false;
        for size in (smallest..2 * smallest).chain([4000, 40_000]) {
            let (trace, notes) = record(&token, size);
            has_lost_choices |= trace.deviations != whole.deviations;
            assert!(token.fits(&trace), "{size}");
            let again = steps(&token.pinned(&trace)).finish();
            assert_eq!(again.deviations, whole.deviations, "{size}");

            let [Note::Joined, story @ .., Note::Unscheduled, Note::Deadlock] = &notes[..] else {
                panic!("{size}: {notes:?}");
            };
            let is_in_order = |(number, note): &(usize, &Note)| matches!(note, Note::Told(line) if line.starts_with(&format!("{number} ")));
            let told = story.iter().enumerate().take_while(is_in_order).count();
            match &story[told..] {
                [] => assert_eq!((told, size), (STEPS, 40_000)),
                [Note::StoryCut] => assert!(told < STEPS),
                rest => panic!("{size}: {rest:?}"),
            }
        }
        assert!(has_lost_choices);
    }
}
