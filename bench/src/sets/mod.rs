//! Measures each set, and judges it by its targets.

mod findings;
mod growth;
mod rebuild;
mod startup;
mod timed;

pub use timed::ratios_in;

use crate::build::{Builder, Variant};
use crate::suite::{Case, Set};
use anyhow::Result;

/// How much is run.
#[derive(Clone, Copy)]
pub struct Effort {
    pub rounds: usize,
    pub scale: usize,
}

/// The results of one set.
pub struct Section {
    pub set: Set,
    /// In Markdown.
    pub table: String,
    pub verdicts: Vec<Verdict>,
}

/// A figure beside its target.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub what: String,
    pub figure: f64,
    pub limit: f64,
    /// Follows both numbers.
    pub unit: &'static str,
}

impl Verdict {
    pub fn ratio(what: impl Into<String>, figure: f64, limit: f64) -> Self {
        Self {
            what: what.into(),
            figure,
            limit,
            unit: "",
        }
    }

    pub fn is_met(&self) -> bool {
        self.figure <= self.limit
    }
}

pub fn build(builder: &Builder, set: Set, cases: &[Case], only: Option<Variant>) -> Result<()> {
    let variants: &[_] = match set {
        Set::Rebuild => return rebuild::prepare(builder),
        Set::Findings => &[Variant::Racewatch],
        Set::Growth => &growth::VARIANTS,
        _ => &Variant::ALL,
    };
    (variants.iter())
        .filter(|&&variant| only.is_none_or(|only| only == variant))
        .try_for_each(|&variant| builder.build(variant, cases))
}

pub fn measure(builder: &Builder, set: Set, cases: &[Case], effort: Effort) -> Result<Section> {
    let (table, verdicts) = match (set, set.limits()) {
        (_, Some(limits)) => {
            let rows = timed::measure(builder, cases, effort, limits.clock)?;
            (
                timed::table(&rows, limits.clock),
                timed::judge(&rows, limits),
            )
        }
        (Set::Findings, _) => findings::measure(builder, cases)?,
        (Set::Startup, _) => startup::measure(builder, &cases[0])?,
        (Set::Rebuild, _) => rebuild::measure(builder, effort)?,
        _ => growth::measure(builder, cases, effort)?,
    };
    Ok(Section {
        set,
        table,
        verdicts,
    })
}

fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}
