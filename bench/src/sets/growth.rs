//! How time and memory grow with the input, beside native's.

use super::{Effort, Verdict, geometric_mean};
use crate::build::{Builder, Variant};
use crate::measure::{self, Samples};
use crate::suite::Case;
use anyhow::Result;

pub const VARIANTS: [Variant; 2] = [Variant::Native, Variant::Racewatch];
const FACTOR: usize = 10;
const HEADER: &str = "\
| workload | native time grows | racewatch's | **ratio** | native memory grows | racewatch's \
| **ratio** |
|---|--:|--:|--:|--:|--:|--:|
";

pub fn measure(
    builder: &Builder,
    cases: &[Case],
    effort: Effort,
) -> Result<(String, Vec<Verdict>)> {
    let (mut table, mut ratios) = (HEADER.to_owned(), Vec::new());
    for case in cases {
        let (mut small, mut large) = (Samples::default(), Samples::default());
        let run = |scale, samples: &mut _| {
            measure::round(builder, case, scale, VARIANTS.into_iter(), samples)
        };
        for _ in 0..effort.rounds {
            run(effort.scale, &mut small)?;
            run(effort.scale * FACTOR, &mut large)?;
        }

        table += &format!("| {case} |");
        ratios.push([Samples::seconds, Samples::mebibytes].map(|figure| {
            let [native, ours] = VARIANTS.map(|v| figure(&large, v) / figure(&small, v));
            table += &format!(" {native:.1} × | {ours:.1} × | **{:.2}** |", ours / native);
            ours / native
        }));
        table += "\n";
    }
    let verdict = |(index, what): (usize, &str)| {
        let mean = geometric_mean(ratios.iter().map(|pair| pair[index]));
        let what = format!("growth of {what} / native's, geometric mean");
        Verdict::ratio(what, mean, 1.0)
    };
    Ok((table, [(0, "time"), (1, "memory")].map(verdict).into()))
}
