//! Gives arguments the numbers that we want in them.
//!
//! Proptest shrinks one value at a time, by a binary search that never goes back. That misses a key
//! which several commands share, and a smaller number that fails below one that passes. The only
//! way to a value is through its tree, so the search is steered there by what the value prints.

use super::source::{MOVES, Move};
use super::{Source, Step};

/// So many of the smallest numbers are each tried.
const SMALL: u128 = 16;

/// What a value prints, taken apart. Digits in a name, as in `v1`, are no number.
#[derive(PartialEq)]
struct Text {
    rest: String,
    numbers: Vec<u128>,
}

impl Text {
    fn of(step: &Step) -> Self {
        let (mut rest, mut numbers) = (String::new(), Vec::new());
        let text = format!("{:?}", step.arguments);
        for word in text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
            let digits = word.trim_end_matches(|c: char| !c.is_alphanumeric());
            match digits.parse() {
                Ok(number) => {
                    numbers.push(number);
                    rest += &word[digits.len()..];
                }
                Err(_) => rest += word,
            }
        }
        // Zero has no sign.
        rest.retain(|c| c != '-');
        Self { rest, numbers }
    }

    fn is_at_least(&self, other: &Self) -> bool {
        self.rest == other.rest
            && self.numbers.len() == other.numbers.len()
            && (self.numbers.iter().zip(&other.numbers)).all(|(own, other)| own >= other)
    }
}

/// Those in the step's arguments, without their signs.
pub(super) fn numbers(step: &Step) -> Vec<u128> {
    Text::of(step).numbers
}

/// The numbers to try in the place of `number`, rising.
pub(super) fn below(number: u128) -> impl Iterator<Item = u128> {
    let halves = (1..u128::BITS).map(move |shift| number - (number >> shift));
    (0..number.min(SMALL)).chain(halves.filter(move |half| (SMALL..number).contains(half)))
}

/// The step with these numbers in its arguments, if its strategy can get there.
pub(super) fn with_numbers(source: &Source, step: &Step, numbers: Vec<u128>) -> Option<Step> {
    let wanted = Text {
        numbers,
        ..Text::of(step)
    };
    let mut step = step.clone();
    step.moves.clear();
    let mut tree = source.tree_of(&step)?;
    loop {
        step.arguments = tree.value();
        let change = match Text::of(&step) {
            text if text == wanted => return Some(step),
            text if text.is_at_least(&wanted) || step.moves.is_empty() => Move::Simplify,
            // What is still longer than we want has yet to lose parts.
            text if text.rest.len() > wanted.rest.len() => Move::Simplify,
            _ => Move::Complicate,
        };
        (step.moves.len() < MOVES && tree.make(change)).then_some(())?;
        step.moves.push(change);
    }
}
