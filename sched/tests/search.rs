//! Searches and their tokens, on steps that do nothing.

use std::collections::BTreeSet;

use racewatch_sched::{
    Candidate, Method, Operation, Random, Rules, Run, Search, Token, TokenError,
};

type Program = Vec<Vec<Operation>>;
/// Steps as thread and position.
type Order = Vec<(usize, usize)>;

fn candidates(program: &Program, order: &Order) -> Vec<Candidate> {
    let pending = (0..).zip(program).filter_map(|(thread, steps)| {
        let next = *steps.get(taken(order, thread as usize))?;
        Some(Candidate { thread, next })
    });
    pending.collect()
}

fn taken(order: &Order, thread: usize) -> usize {
    order.iter().filter(|step| step.0 == thread).count()
}

/// The order of each two steps that conflict.
fn class(program: &Program, order: &Order) -> BTreeSet<[(usize, usize); 2]> {
    let pairs = (0..order.len()).flat_map(|later| (0..later).map(move |first| [first, later]));
    let pairs = pairs.map(|pair| pair.map(|at| order[at]));
    let conflicts =
        |[a, b]: &[(usize, usize); 2]| program[a.0][a.1].conflicts_with(program[b.0][b.1]);
    pairs.filter(conflicts).collect()
}

fn brute_force(program: &Program, order: Order) -> Vec<Order> {
    let candidates = candidates(program, &order);
    if candidates.is_empty() {
        return vec![order];
    }
    let longer = candidates.iter().map(|candidate| {
        let thread = candidate.thread as usize;
        [&order[..], &[(thread, taken(&order, thread))]].concat()
    });
    longer.flat_map(|one| brute_force(program, one)).collect()
}

#[test]
fn exhaustive_search_meets_every_class_of_schedules() {
    use Operation::{Any, Local, Read, Write};
    let mut random = Random::new(1);
    let kinds = [Local, Any, Read(1), Read(2), Write(1), Write(2), Write(3)];
    for round in 0..120 {
        let shape: &[usize] = [&[2, 2, 3][..], &[1, 2, 1, 2]][round % 2];
        let mut step = |_| kinds[random.bits() as usize % kinds.len()];
        let threads = shape
            .iter()
            .map(|&steps| (0..steps).map(&mut step).collect());
        let program: Program = threads.collect();
        let every = brute_force(&program, Vec::new());
        let expected: BTreeSet<_> = every.iter().map(|one| class(&program, one)).collect();

        let bounded = Search::new(Method::Bounded(7), 0, Rules::default());
        for mut search in [Search::exhaustive(), bounded] {
            let mut met = BTreeSet::new();
            while let Some(token) = search.next_token() {
                let (mut run, mut order) = (Run::new(&token), Vec::new());
                while order.len() < every[0].len() {
                    let thread = run.next_thread(&candidates(&program, &order)) as usize;
                    order.push((thread, taken(&order, thread)));
                }
                met.insert(class(&program, &order));
                search.learn(&run.finish());
            }
            assert!(search.is_complete());
            assert_eq!(met, expected, "{program:?}");
        }
    }
}

fn tokens(mut search: Search, count: usize) -> Vec<Token> {
    (0..count).filter_map(|_| search.next_token()).collect()
}

#[test]
fn shards_split_one_search() {
    let search = || Search::new(Method::Pos, 5, Rules::default());
    let whole = tokens(search(), 6);
    for index in 0..3 {
        let part = tokens(search().shard(index as u64, 3), 2);
        assert_eq!(part, [whole[index].clone(), whole[index + 3].clone()]);
    }
}

#[test]
fn a_damaged_token_is_refused() {
    let token = tokens(Search::new(Method::Mix, 5, Rules::default()), 1).remove(0);
    let text = token.to_string();
    assert_eq!(format!(" {text}\r\n").parse(), Ok(token));
    for length in 3..text.len() {
        assert_eq!(text[..length].parse::<Token>(), Err(TokenError::Damaged));
    }
    assert_eq!("rw3AAAA".parse::<Token>(), Err(TokenError::Version('3')));
    assert_eq!("seed".parse::<Token>(), Err(TokenError::NoToken));
}

#[test]
fn a_token_of_format_1_keeps_its_rules() {
    let token: Token = "rw1AQEAAAC82QMAAQABAAHUlwN4Tg".parse().unwrap();
    assert!(token.rules.is_of_format_1 && token.rules.early_timeouts == u64::MAX);
    assert_eq!(token.to_string().parse(), Ok(token));
}

#[test]
fn the_sites_of_races_that_fail_nothing_go_into_later_tokens() {
    let mut search = Search::exhaustive();
    for (site, known) in [(7, &[][..]), (9, &[7]), (7, &[7, 9])] {
        let token = search.next_token().unwrap();
        assert_eq!(token.sites, known);
        let mut run = Run::new(&token);
        run.note_race(site);
        search.learn(&run.finish());
    }
    assert!(search.next_token().is_none() && search.is_complete());
}
