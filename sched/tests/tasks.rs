//! The choice among async tasks, against an executor with one queue.

use std::collections::{BTreeSet, VecDeque};

use racewatch_abi::tasks::Executor;
use racewatch_sched::{Answer, Method, Offer, Rules, Run, Search, TaskIndex, Tasks, Token, Trace};

/// Spawns `count` tasks, of which the executor gets the first `queued`. A task yields if `yields` says so
/// of the polls so far. Gives those polls.
fn execute(
    token: &Token,
    (count, queued): (usize, usize),
    yields: impl Fn(&[TaskIndex]) -> bool,
) -> (Vec<TaskIndex>, Trace) {
    let (mut run, mut tasks, mut polls) = (Run::new(token), Tasks::default(), Vec::new());
    let mut queue: VecDeque<_> = (0..count)
        .map(|_| tasks.spawn(Executor::Thread, 0))
        .collect();
    queue.truncate(queued);
    while let Some(task) = queue.pop_front() {
        let offer = Offer {
            task,
            thread: 0,
            may_host: false,
        };
        if tasks.offer(&mut run, offer) != Answer::Poll {
            queue.push_back(task);
            continue;
        }
        let number = tasks.begin_poll(task, 0);
        polls.push(task);
        if yields(&polls) {
            tasks.wake(task);
            queue.push_back(task);
        } else {
            tasks.end(task);
        }
        tasks.end_poll(task, number);
    }
    (polls, run.finish())
}

fn tokens(count: usize) -> impl Iterator<Item = Token> {
    let mut search = Search::new(Method::Mix, 0, Rules::default());
    std::iter::from_fn(move || search.next_token()).take(count)
}

#[test]
fn every_order_is_found_and_replays() {
    let mut orders = BTreeSet::new();
    for token in tokens(500) {
        let (order, trace) = execute(&token, (4, 4), |_| false);
        assert_eq!(execute(&token.pinned(&trace), (4, 4), |_| false).0, order);
        orders.insert(order);
    }
    assert_eq!(orders.len(), 24);
}

#[test]
fn a_task_that_spins_starves_no_other() {
    let spins = |polls: &[TaskIndex]| !polls.contains(&3);
    let polls = tokens(300).map(|token| execute(&token, (3, 3), spins).0.len());
    let longest = polls.max().unwrap();
    assert!((30..80).contains(&longest), "{longest}");
}

#[test]
fn a_task_that_never_comes_holds_none_up() {
    for token in tokens(50) {
        let (polls, _) = execute(&token, (3, 2), |_| false);
        assert_eq!(BTreeSet::from_iter(polls), BTreeSet::from([1, 2]));
    }
}
