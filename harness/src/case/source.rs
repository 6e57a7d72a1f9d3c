//! Arguments from proptest's strategies.
//!
//! A value is named by a seed and by the moves that shrank it. So it can be written down and made
//! again, though arguments need not be serialisable and value trees cannot be cloned.

use std::sync::Arc;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::Step;
use crate::random::Random;
use crate::subject::{State, Value, cast};

/// The most moves that one step's arguments make. A `u64` takes up to 64.
pub(super) const MOVES: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    Simplify,
    Complicate,
}

pub(super) trait Tree {
    fn value(&self) -> Arc<dyn Value>;
    /// Returns whether the move was possible.
    fn make(&mut self, change: Move) -> bool;
}

impl<T: ValueTree<Value: Send + Sync + 'static>> Tree for T {
    fn value(&self) -> Arc<dyn Value> {
        Arc::new(self.current())
    }

    fn make(&mut self, change: Move) -> bool {
        match change {
            Move::Simplify => self.simplify(),
            Move::Complicate => self.complicate(),
        }
    }
}

type Grow = dyn Fn(&dyn State, u32) -> Option<Box<dyn Tree>>;

/// Where an operation's arguments come from.
pub(crate) struct Source {
    grow: Box<Grow>,
    pub(super) is_dependent: bool,
}

impl Source {
    pub(crate) fn fixed(strategy: impl Strategy<Value: Send + Sync> + 'static) -> Self {
        Self {
            grow: Box::new(move |_, seed| grow(&strategy, seed)),
            is_dependent: false,
        }
    }

    pub(crate) fn dependent<M: 'static, G>(strategy: impl Fn(&M) -> G + 'static) -> Self
    where
        G: Strategy<Value: Send + Sync> + 'static,
    {
        Self {
            grow: Box::new(move |state, seed| grow(&strategy(cast(state.any())), seed)),
            is_dependent: true,
        }
    }

    /// Gives nothing if the strategy's filters reject too much.
    pub(super) fn tree(&self, state: &dyn State, seed: u32) -> Option<Box<dyn Tree>> {
        (self.grow)(state, seed)
    }

    /// The tree of a step, after its moves.
    pub(super) fn tree_of(&self, step: &Step) -> Option<Box<dyn Tree>> {
        let mut tree = self.tree(&*step.origin, step.seed)?;
        (step.moves.iter().all(|&change| tree.make(change))).then_some(tree)
    }
}

fn grow<G>(strategy: &G, seed: u32) -> Option<Box<dyn Tree>>
where
    G: Strategy<Value: Send + Sync> + 'static,
{
    Some(Box::new(strategy.new_tree(&mut runner(seed)).ok()?))
}

fn runner(seed: u32) -> TestRunner {
    let mut random = Random(seed.into());
    let bytes = [random.next(), random.next()].map(u64::to_le_bytes);
    let config = Config {
        failure_persistence: None,
        max_local_rejects: 1000,
        ..Config::default()
    };
    let rng = TestRng::from_seed(RngAlgorithm::XorShift, bytes.as_flattened());
    TestRunner::new_with_rng(config, rng)
}
