//! The search for an order, against a list of all interleavings.

use std::collections::VecDeque;

use super::order::{Oracle, Span, Verdict, search};
use crate::random::Random;
use crate::subject::key;

#[derive(Clone, Copy, Debug)]
enum Command {
    Push(u64),
    Pop(Option<u64>),
    Swap(u64, u64),
}

/// A queue beside a register.
type State = (VecDeque<u64>, u64);

#[derive(Debug)]
struct History {
    commands: Vec<Command>,
    lanes: Vec<Vec<usize>>,
    spans: Vec<Span>,
}

fn apply((mut queue, register): State, command: Command) -> Option<State> {
    match command {
        Command::Push(value) => {
            queue.push_back(value);
            Some((queue, register))
        }
        Command::Pop(result) => (queue.pop_front() == result).then_some((queue, register)),
        Command::Swap(new, old) => (register == old).then_some((queue, new)),
    }
}

struct Counted<'a> {
    commands: &'a [Command],
    has_keys: bool,
    steps: usize,
}

impl Oracle for Counted<'_> {
    type State = State;

    fn step(&mut self, state: &State, command: usize, _: usize) -> Option<State> {
        self.steps += 1;
        apply(state.clone(), self.commands[command])
    }

    fn key(&self, state: &State) -> Option<u64> {
        self.has_keys.then(|| key(state))
    }
}

impl History {
    /// A run of a correct system, in which each command begins, takes effect and ends.
    fn random(lengths: &[usize], kinds: u64, random: &mut Random) -> Self {
        let mut history = Self {
            commands: Vec::new(),
            lanes: vec![Vec::new(); lengths.len()],
            spans: Vec::new(),
        };
        let (mut state, mut stages) = (State::default(), vec![0; lengths.len()]);
        for tick in 0.. {
            let busy: Vec<_> = (0..lengths.len())
                .filter(|&l| stages[l] < 3 * lengths[l])
                .collect();
            let Some(&lane) = busy.get(random.below(busy.len() as u64) as usize) else {
                break;
            };
            if stages[lane] % 3 == 0 {
                history.lanes[lane].push(history.spans.len());
                history.spans.push(Span {
                    begin: tick,
                    end: tick,
                });
                history.commands.push(Command::Push(0));
            }
            let index = *history.lanes[lane].last().unwrap();
            history.spans[index].end = tick;
            if stages[lane] % 3 == 1 {
                history.commands[index] = match random.below(kinds) {
                    0 => Command::Swap(random.below(3), state.1),
                    1 => Command::Push(random.below(3)),
                    _ => Command::Pop(state.0.front().copied()),
                };
                state = apply(state, history.commands[index]).unwrap();
            }
            stages[lane] += 1;
        }
        history
    }

    fn forget_real_time(&mut self) {
        self.spans.fill(Span { begin: 0, end: 0 });
    }

    fn search(&self, has_keys: bool, budget: usize) -> (Verdict, usize) {
        let mut oracle = Counted {
            commands: &self.commands,
            has_keys,
            steps: 0,
        };
        let verdict = search(
            &self.lanes,
            &self.spans,
            State::default(),
            &mut oracle,
            budget,
        );
        (verdict, oracle.steps)
    }

    /// How many commands of a whole order fit, by the definition.
    fn fitting(&self, order: &[usize]) -> usize {
        let mut state = Some(State::default());
        let fits = |&at: &usize| {
            let span = self.spans[order[at]];
            let is_early = order[at..]
                .iter()
                .any(|&later| self.spans[later].end < span.begin);
            state = state
                .take()
                .and_then(|state| apply(state, self.commands[order[at]]));
            state.is_some() && !is_early
        };
        (0..order.len()).take_while(fits).count()
    }
}

fn interleavings(lanes: &[&[usize]]) -> Vec<Vec<usize>> {
    let mut all = Vec::new();
    for (index, lane) in lanes.iter().enumerate() {
        if let [first, rest @ ..] = lane {
            let mut lanes = lanes.to_vec();
            lanes[index] = rest;
            all.extend(
                interleavings(&lanes)
                    .iter()
                    .map(|tail| [&[*first], &tail[..]].concat()),
            );
        }
    }
    if all.is_empty() {
        vec![Vec::new()]
    } else {
        all
    }
}

#[test]
fn it_agrees_with_brute_force() {
    let mut random = Random(1);
    let mut verdicts = [0; 2];
    for round in 0..1500 {
        let longest = [6, 4, 2, 1][round % 4];
        let lengths: Vec<_> = (0..=round % 4)
            .map(|_| random.within(&(0..=longest)))
            .collect();
        let mut history = History::random(&lengths, 3, &mut random);
        for command in &mut history.commands {
            *command = match (random.below(4), *command) {
                (0, Command::Pop(_)) => Command::Pop(random.below(4).checked_sub(1)),
                (0, Command::Swap(new, _)) => Command::Swap(new, random.below(3)),
                (_, command) => command,
            };
        }
        if random.below(3) == 0 {
            history.forget_real_time();
        }
        let lanes: Vec<_> = history.lanes.iter().map(Vec::as_slice).collect();
        let best = interleavings(&lanes)
            .iter()
            .map(|order| history.fitting(order))
            .max();
        let is_right = best == Some(history.commands.len());
        verdicts[usize::from(is_right)] += 1;
        for has_keys in [false, true] {
            match history.search(has_keys, usize::MAX).0 {
                Verdict::Explained => assert!(is_right, "{history:?}"),
                Verdict::Unexplained(end) => {
                    assert!(!is_right && !end.refused.is_empty(), "{history:?}");
                    assert_eq!(Some(end.order.len()), best, "{history:?}");
                }
                Verdict::Undecided => panic!("there was no budget to run out"),
            }
        }
    }
    assert!(verdicts.iter().all(|&count| count > 300), "{verdicts:?}");
}

/// Such a case has 5.6 million million interleavings.
#[test]
fn three_threads_of_ten_commands_take_few_steps() {
    let mut random = Random(2);
    for _ in 0..100 {
        let mut history = History::random(&[10; 3], 3, &mut random);
        assert_eq!(history.search(true, 5000).0, Verdict::Explained);
        *history.commands.last_mut().unwrap() = Command::Pop(Some(9));
        assert!(matches!(
            history.search(true, 5000).0,
            Verdict::Unexplained(_)
        ));
    }
}

#[test]
fn no_configuration_is_searched_twice() {
    let mut history = History::random(&[10; 3], 1, &mut Random(3));
    history.forget_real_time();
    *history.commands.last_mut().unwrap() = Command::Pop(Some(9));
    let (verdict, steps) = history.search(true, usize::MAX);
    assert!(matches!(verdict, Verdict::Unexplained(_)));
    // Places, values of the register, and lanes.
    assert!(steps <= 11 * 11 * 11 * 3 * 3, "{steps}");
    assert_eq!(history.search(false, steps), (Verdict::Undecided, steps));
}
