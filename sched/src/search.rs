//! The sequence of schedules that a search tries.

use std::str::FromStr;

use crate::exhaustive::Exhaustive;
use crate::random::mix;
use crate::run::SITES;
use crate::strategy::Sampler;
use crate::token::{Recipe, Rules, Token};
use crate::trace::{Coverage, Trace};

/// The samplers of [`Method::Mix`], in turn.
const MIX: [Sampler; 7] = {
    use Sampler::{Fresh, Pct, Pos, Stall, Walk};
    [Pos, Stall, Fresh, Pct, Walk, Stall, Fresh]
};
/// How many steps to expect before a schedule has run.
const FIRST_LENGTH: u64 = 64;

/// How to search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// The samplers in turn.
    #[default]
    Mix,
    /// A random walk.
    Random,
    /// Probabilistic concurrency testing.
    Pct,
    /// Partial order sampling.
    Pos,
    /// Partial order sampling that holds back all steps on some objects.
    Stall,
    /// Priorities that change where a thread reaches code that is new to it.
    Fresh,
    /// Every schedule, those with few deviations first.
    Exhaustive,
    /// Every schedule with at most so many preemptions. Its name is `exhaustive:N`.
    Bounded(u32),
}

impl Method {
    /// Every method, with its name.
    pub const ALL: [(&str, Self); 7] = [
        ("mix", Self::Mix),
        ("random", Self::Random),
        ("pct", Self::Pct),
        ("pos", Self::Pos),
        ("stall", Self::Stall),
        ("fresh", Self::Fresh),
        ("exhaustive", Self::Exhaustive),
    ];

    /// Whether it can cover the schedules.
    pub fn is_exhaustive(self) -> bool {
        matches!(self, Self::Exhaustive | Self::Bounded(_))
    }
}

impl FromStr for Method {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(name, _)| *name == text);
        let bounded = || {
            Some(Self::Bounded(
                text.strip_prefix("exhaustive:")?.parse().ok()?,
            ))
        };
        (found.map(|(_, method)| *method).or_else(bounded)).ok_or_else(|| {
            let names = Self::ALL.map(|(name, _)| name).join(", ");
            format!("there is no strategy {text:?}; there are {names}, exhaustive:N")
        })
    }
}

enum Source {
    Samplers(&'static [Sampler]),
    Exhaustive(Box<Exhaustive>),
}

/// Hands out the tokens of one search. The same seed and traces give the same tokens.
pub struct Search {
    source: Source,
    rules: Rules,
    seed: u64,
    /// The number of the next schedule, and how far the one after it lies.
    next: u64,
    stride: u64,
    /// The steps of the first schedule. Later ones do not count, so that their order does not.
    length: Option<u64>,
    /// The accesses whose races have failed no schedule. They may hide a failure behind them.
    sites: Vec<u32>,
}

impl Search {
    /// Starts a search.
    pub fn new(method: Method, seed: u64, rules: Rules) -> Self {
        let source = match method {
            Method::Mix => Source::Samplers(&MIX),
            Method::Random => Source::Samplers(&[Sampler::Walk]),
            Method::Pct => Source::Samplers(&[Sampler::Pct]),
            Method::Pos => Source::Samplers(&[Sampler::Pos]),
            Method::Stall => Source::Samplers(&[Sampler::Stall]),
            Method::Fresh => Source::Samplers(&[Sampler::Fresh]),
            Method::Exhaustive => Source::Exhaustive(Exhaustive::new(None).into()),
            Method::Bounded(bound) => Source::Exhaustive(Exhaustive::new(Some(bound)).into()),
        };
        let rules = Rules {
            is_exhaustive: method.is_exhaustive(),
            ..rules
        };
        Self {
            source,
            rules,
            seed,
            next: 0,
            stride: 1,
            length: None,
            sites: Vec::new(),
        }
    }

    /// An exhaustive search under the default rules.
    pub fn exhaustive() -> Self {
        Self::new(Method::Exhaustive, 0, Rules::default())
    }

    /// Keeps one of each `count` sampled schedules: the one at `index`, which counts from 0.
    pub fn shard(self, index: u64, count: u64) -> Self {
        Self {
            next: index,
            stride: count,
            ..self
        }
    }

    /// Whether the next token depends on the trace of the last. If not, several may run at once.
    pub fn needs_trace(&self) -> bool {
        self.length.is_none() && self.sites.is_empty()
            || matches!(self.source, Source::Exhaustive(_))
    }

    /// The next schedule, unless an exhaustive search has none left.
    pub fn next_token(&mut self) -> Option<Token> {
        let number = self.next;
        self.next = number.wrapping_add(self.stride);
        let bits = mix(self.seed, number);
        let (entropy, recipe) = match &mut self.source {
            Source::Exhaustive(exhaustive) => (0, Recipe::Surveyed(exhaustive.next()?)),
            Source::Samplers(samplers) => {
                // Each shard takes every sampler in turn.
                let turn = number / self.stride + number % self.stride;
                let recipe = Recipe::Sampled {
                    sampler: samplers[turn as usize % samplers.len()],
                    seed: bits as u32,
                    length: self.length.unwrap_or(FIRST_LENGTH),
                };
                ((bits >> 32) as u16, recipe)
            }
        };
        Some(Token {
            rules: self.rules,
            entropy,
            recipe,
            sites: self.sites.clone(),
        })
    }

    /// Takes in the trace of the last token's run.
    pub fn learn(&mut self, trace: &Trace) {
        let known = self.sites.len();
        for &site in &trace.sites {
            if self.sites.len() < SITES && !self.sites.contains(&site) {
                self.sites.push(site);
            }
        }
        let has_new_steps = self.sites.len() > known;
        let length = self.length.unwrap_or(trace.steps + trace.steps / 8);
        self.length = (!has_new_steps).then_some(length);
        match &mut self.source {
            Source::Exhaustive(exhaustive) if has_new_steps => exhaustive.restart(),
            Source::Exhaustive(exhaustive) => exhaustive.learn(trace, !self.rules.is_randomised),
            Source::Samplers(_) => {}
        }
    }

    /// Whether an exhaustive search has no schedule left to try.
    pub(crate) fn is_spent(&self) -> bool {
        matches!(&self.source, Source::Exhaustive(exhaustive) if exhaustive.is_spent())
    }

    /// What the schedules so far cover.
    pub fn coverage(&self) -> Coverage {
        match &self.source {
            Source::Exhaustive(exhaustive) => exhaustive.coverage(),
            Source::Samplers(_) => Coverage::Unfinished,
        }
    }

    /// Whether every schedule has been covered.
    pub fn is_complete(&self) -> bool {
        self.coverage() == Coverage::All
    }
}
