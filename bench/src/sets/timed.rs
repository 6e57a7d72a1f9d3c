//! Time and memory beside TSan.

use super::{Effort, Verdict, geometric_mean};
use crate::build::{Builder, Variant};
use crate::measure::{self, Samples};
use crate::suite::{Case, Clock, Limits};
use anyhow::Result;

const HEADER: &str = "\
| TSan / native | racewatch / native | **racewatch / TSan** \
| native memory | TSan / native | racewatch / native | **racewatch / TSan** |
|---|--:|--:|--:|--:|--:|--:|--:|--:|
";
const MEAN: &str = "geometric mean";

/// The medians of one case: native, TSan, racewatch.
pub struct Row {
    pub case: Case,
    pub seconds: [f64; 3],
    pub mebibytes: [f64; 3],
}

impl Row {
    /// As a ratio to TSan's.
    pub fn time(&self) -> f64 {
        self.seconds[2] / self.seconds[1]
    }

    /// As a ratio to TSan's.
    pub fn memory(&self) -> f64 {
        self.mebibytes[2] / self.mebibytes[1]
    }
}

pub fn measure(
    builder: &Builder,
    cases: &[Case],
    effort: Effort,
    clock: Clock,
) -> Result<Vec<Row>> {
    let mut all: Vec<_> = cases.iter().map(|&c| (c, Samples::default())).collect();
    for round in 0..effort.rounds {
        eprintln!("round {} of {}", round + 1, effort.rounds);
        for (case, samples) in &mut all {
            let variants = measure::in_turn(round);
            measure::round(builder, case, effort.scale, variants, samples)?;
        }
    }
    let row = |(case, samples): (Case, Samples)| Row {
        case,
        seconds: Variant::ALL.map(|variant| match clock {
            Clock::Wall => samples.seconds(variant),
            Clock::Cpu => samples.cpu_seconds(variant),
        }),
        mebibytes: Variant::ALL.map(|variant| samples.mebibytes(variant)),
    };
    Ok(all.into_iter().map(row).collect())
}

pub fn table(rows: &[Row], clock: Clock) -> String {
    let mut text = format!("| workload | native {} {HEADER}", clock.name());
    for row in rows {
        let (time, memory) = (ratios(row.seconds), ratios(row.mebibytes));
        let (case, seconds, mebibytes) = (row.case, row.seconds[0], row.mebibytes[0]);
        text += &format!("| {case} | {seconds:.3} s | {time} | {mebibytes:.0} MiB | {memory} |\n");
    }
    // The ratio of geometric means is the geometric mean of the ratios.
    let means = |figures: fn(&Row) -> [f64; 3]| {
        let mean = |variant: usize| geometric_mean(rows.iter().map(|row| figures(row)[variant]));
        ratios([0, 1, 2].map(mean))
    };
    let (time, memory) = (means(|row| row.seconds), means(|row| row.mebibytes));
    text + &format!("| {MEAN} | | {time} | | {memory} |\n")
}

fn ratios([native, tsan, racewatch]: [f64; 3]) -> String {
    let (theirs, ours, between) = (tsan / native, racewatch / native, racewatch / tsan);
    format!("{theirs:.1} | {ours:.1} | **{between:.2}**")
}

/// Each workload of a `table`, with its time and its memory as ratios to TSan's.
pub fn ratios_in(table: &str) -> impl Iterator<Item = (&str, [f64; 2])> {
    table.lines().filter_map(|line| {
        let workload = line.strip_prefix("| ")?.split(" |").next()?;
        let mut bold = line.split("**").skip(1).step_by(2);
        let mut ratio = || bold.next()?.parse().ok();
        (workload != MEAN).then_some((workload, [ratio()?, ratio()?]))
    })
}

pub fn judge(rows: &[Row], limits: Limits) -> Vec<Verdict> {
    let time = (
        limits.clock.name(),
        Row::time as fn(&Row) -> f64,
        limits.time,
    );
    let mut verdicts = Vec::new();
    for (what, figure, bounds) in [time, ("memory", Row::memory, limits.memory)] {
        if let Some(limit) = bounds.mean {
            let mean = geometric_mean(rows.iter().map(figure));
            verdicts.push(Verdict::ratio(format!("{what}, {MEAN}"), mean, limit));
        }
        let worst = rows.iter().max_by(|a, b| figure(a).total_cmp(&figure(b)));
        if let Some((row, limit)) = worst.zip(bounds.worst) {
            let what = format!("{what}, worst ({})", row.case);
            verdicts.push(Verdict::ratio(what, figure(row), limit));
        }
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::{Set, Toolchain};

    fn rows() -> [Row; 2] {
        let row = |program, threads, seconds| Row {
            case: Case {
                toolchain: Toolchain::Rust,
                program,
                threads,
            },
            seconds,
            mebibytes: [10.0, 40.0, 30.0],
        };
        [
            row("a", 1, [1.0, 4.0, 1.0]),
            row("readers", 8, [2.0, 32.0, 46.4]),
        ]
    }

    #[test]
    fn the_last_row_holds_geometric_means() {
        let text = table(&rows(), Clock::Wall);
        assert_eq!(
            text.lines().skip(2).collect::<Vec<_>>(),
            [
                "| a | 1.000 s | 4.0 | 1.0 | **0.25** | 10 MiB | 4.0 | 3.0 | **0.75** |",
                "| readers/8 | 2.000 s | 16.0 | 23.2 | **1.45** | 10 MiB | 4.0 | 3.0 | **0.75** |",
                "| geometric mean | | 8.0 | 4.8 | **0.60** | | 4.0 | 3.0 | **0.75** |",
            ]
        );
    }

    #[test]
    fn the_ratios_are_read_back_from_the_table() {
        let text = table(&rows(), Clock::Cpu);
        assert_eq!(
            ratios_in(&text).collect::<Vec<_>>(),
            [("a", [0.25, 0.75]), ("readers/8", [1.45, 0.75])]
        );
    }

    #[test]
    fn each_set_is_judged_by_the_targets_that_it_has() {
        let lines = |set: Set| -> Vec<_> {
            let line =
                |v: Verdict| format!("{} {:.2} {} {}", v.what, v.figure, v.limit, v.is_met());
            let verdicts = judge(&rows(), set.limits().unwrap());
            verdicts.into_iter().map(line).collect()
        };
        assert_eq!(
            lines(Set::Threaded),
            [
                "time, geometric mean 0.60 0.6 false",
                "time, worst (readers/8) 1.45 1 false",
                "memory, geometric mean 0.75 1 true",
                "memory, worst (readers/8) 0.75 1.5 true",
            ]
        );
        assert_eq!(
            lines(Set::Cpp),
            ["CPU time, worst (readers/8) 1.45 0.8 false"]
        );
        assert_eq!(
            lines(Set::Cliffs),
            [
                "time, worst (readers/8) 1.45 2 true",
                "memory, worst (readers/8) 0.75 2 true",
            ]
        );
    }
}
