//! What is measured, and against which targets.

use std::fmt;

const SINGLE: [&str; 7] = [
    "btree", "deflate", "hashmap", "json", "matrix", "regex", "sort",
];
const THREADED: [&str; 8] = [
    "arc",
    "channels",
    "churn",
    "mapreduce",
    "mutex",
    "readers",
    "spawn",
    "tasks",
];
const THREADS: [usize; 3] = [2, 8, 64];
const C: [(&str, usize); 4] = [("sqlite", 1), ("sqlite", 4), ("zstd", 1), ("zstd", 4)];
/// One for each thing that could pile up: shadow, blocks, readers, sync objects, frees, threads.
const GROWING: [(&str, usize); 6] = [
    ("btree", 1),
    ("json", 1),
    ("readers", 8),
    ("channels", 8),
    ("churn", 8),
    ("spawn", 8),
];
const CPP: [(Toolchain, (&str, usize)); 3] = [
    (Toolchain::ClangCpp, ("leveldb", 4)),
    (Toolchain::ClangCpp, ("taskflow", 4)),
    (Toolchain::ClangPass, ("mimalloc", 8)),
];
const CLIFFS: [(Toolchain, (&str, usize)); 5] = [
    (Toolchain::ClangPass, ("counters", 16)),
    (Toolchain::Rust, ("handles", 32)),
    (Toolchain::ClangPass, ("requests", 5)),
    (Toolchain::ClangPass, ("scanners", 32)),
    (Toolchain::ClangPass, ("stripes", 1)),
];
const INTERFACES: [(Toolchain, (&str, usize)); 4] = [
    (Toolchain::StandIn, ("sqlite", 4)),
    (Toolchain::RustDev, ("channels", 8)),
    (Toolchain::ClangPass, ("races", 2)),
    (Toolchain::ClangPass, ("suppressed", 4)),
];
/// How many the workload `races` has.
pub const RACES: usize = 1000;

/// How the programs of a set are built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toolchain {
    Rust,
    /// cargo's dev profile.
    RustDev,
    /// clang, with racewatch's own pass.
    ClangPass,
    /// clang++, with racewatch's own pass.
    ClangCpp,
    /// clang, with TSan's pass on both sides.
    ClangAbi,
    Gcc,
    /// gcc's program for TSan, which runs on racewatch's `libtsan.so.2` too.
    StandIn,
}

impl Toolchain {
    pub fn is_rust(self) -> bool {
        matches!(self, Self::Rust | Self::RustDev)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Set {
    Single,
    Threaded,
    CPass,
    Cpp,
    CAbiClang,
    CAbiGcc,
    Cliffs,
    Interfaces,
    Findings,
    Startup,
    Rebuild,
    Growth,
}

/// The most that a set may take, as ratios to TSan.
#[derive(Clone, Copy)]
pub struct Limits {
    pub clock: Clock,
    pub time: Bounds,
    pub memory: Bounds,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub mean: Option<f64>,
    pub worst: Option<f64>,
}

#[derive(Clone, Copy)]
pub enum Clock {
    Wall,
    /// Of all threads, in the program and in the kernel.
    Cpu,
}

impl Clock {
    pub fn name(self) -> &'static str {
        match self {
            Self::Wall => "time",
            Self::Cpu => "CPU time",
        }
    }
}

impl Set {
    pub const ALL: [Self; 12] = [
        Self::Single,
        Self::Threaded,
        Self::CPass,
        Self::Cpp,
        Self::CAbiClang,
        Self::CAbiGcc,
        Self::Cliffs,
        Self::Interfaces,
        Self::Findings,
        Self::Startup,
        Self::Rebuild,
        Self::Growth,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Threaded => "threaded",
            Self::CPass => "c-pass",
            Self::Cpp => "cpp",
            Self::CAbiClang => "c-abi-clang",
            Self::CAbiGcc => "c-abi-gcc",
            Self::Cliffs => "cliffs",
            Self::Interfaces => "interfaces",
            Self::Findings => "findings",
            Self::Startup => "startup",
            Self::Rebuild => "rebuild",
            Self::Growth => "growth",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Single => "Rust, single-threaded",
            Self::Threaded => "Rust, threaded",
            Self::CPass => "C through our pass (clang)",
            Self::Cpp => "LevelDB, Taskflow and mimalloc",
            Self::CAbiClang => "C through the ABI (clang)",
            Self::CAbiGcc => "C through the ABI (gcc)",
            Self::Cliffs => "Cliffs",
            Self::Interfaces => "Other interfaces",
            Self::Findings => "Findings in SQLite's files",
            Self::Startup => "Start-up",
            Self::Rebuild => "Rebuild",
            Self::Growth => "Ten times the input",
        }
    }

    /// For the sets that are timed beside TSan.
    pub fn limits(self) -> Option<Limits> {
        let bounds = |mean, worst| Bounds { mean, worst };
        let both = |mean, worst| bounds(Some(mean), Some(worst));
        let worst = |limit| bounds(None, Some(limit));
        let like_tsan = bounds(Some(1.0), None);
        let (clock, time, memory) = match self {
            Self::Single => (Clock::Wall, both(0.4, 1.0), like_tsan),
            Self::Threaded => (Clock::Wall, both(0.6, 1.0), both(1.0, 1.5)),
            Self::CPass => (Clock::Wall, both(0.5, 0.8), like_tsan),
            Self::Cpp => (Clock::Cpu, worst(0.8), bounds(None, None)),
            Self::CAbiClang | Self::CAbiGcc | Self::Interfaces => {
                (Clock::Wall, both(1.0, 1.25), like_tsan)
            }
            Self::Cliffs => (Clock::Wall, worst(2.0), worst(2.0)),
            Self::Findings | Self::Startup | Self::Rebuild | Self::Growth => return None,
        };
        Some(Limits {
            clock,
            time,
            memory,
        })
    }

    pub fn cases(self) -> Vec<Case> {
        let case = |toolchain, (program, threads)| Case {
            toolchain,
            program,
            threads,
        };
        let mixed = |(toolchain, pair)| case(toolchain, pair);
        let rust = |pair| case(Toolchain::Rust, pair);
        let c = |toolchain| C.map(|pair| case(toolchain, pair)).into();
        match self {
            Self::Single => SINGLE.map(|program| rust((program, 1))).into(),
            Self::Threaded => (THREADED.into_iter())
                .flat_map(|program| THREADS.map(|threads| rust((program, threads))))
                .collect(),
            Self::CPass => c(Toolchain::ClangPass),
            Self::Cpp => CPP.map(mixed).into(),
            Self::CAbiClang => c(Toolchain::ClangAbi),
            Self::CAbiGcc => c(Toolchain::Gcc),
            Self::Cliffs => CLIFFS.map(mixed).into(),
            Self::Interfaces => INTERFACES.map(mixed).into(),
            Self::Findings => [Toolchain::ClangPass, Toolchain::ClangAbi, Toolchain::Gcc]
                .map(|toolchain| case(toolchain, ("sqlite-files", 4)))
                .into(),
            Self::Startup => vec![rust(("empty", 1))],
            Self::Rebuild => vec![rust(("edited", 1))],
            Self::Growth => GROWING.map(rust).into(),
        }
    }
}

/// One program with one number of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    pub toolchain: Toolchain,
    pub program: &'static str,
    pub threads: usize,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.threads {
            1 => f.write_str(self.program),
            threads => write!(f, "{}/{threads}", self.program),
        }?;
        f.write_str(match self.toolchain {
            Toolchain::RustDev => " (dev)",
            Toolchain::StandIn => " (stand-in)",
            _ => "",
        })
    }
}

/// The sets and cases that `filters` name. Sets narrow the choice, and so do cases; with cases
/// alone, only the timed sets are searched.
pub fn select(filters: &[String]) -> anyhow::Result<Vec<(Set, Vec<Case>)>> {
    let is_set = |filter: &&String| Set::ALL.iter().any(|set| set.name() == *filter);
    let (sets, cases): (Vec<_>, Vec<_>) = filters.iter().partition(is_set);
    let names = |filter: &str, case: &Case| {
        filter == case.program || filter == format!("{}/{}", case.program, case.threads)
    };
    let mut chosen = Vec::new();
    for set in Set::ALL {
        let is_wanted = match sets.is_empty() {
            true => cases.is_empty() || set.limits().is_some(),
            false => sets.iter().any(|name| *name == set.name()),
        };
        let mut members = set.cases();
        members.retain(|case| cases.is_empty() || cases.iter().any(|filter| names(filter, case)));
        if is_wanted && !members.is_empty() {
            chosen.push((set, members));
        }
    }
    for filter in cases {
        let mut members = chosen.iter().flat_map(|(_, members)| members);
        anyhow::ensure!(
            members.any(|case| names(filter, case)),
            "`{filter}` names no set, and no workload of the chosen sets; `--list` shows them"
        );
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(filters: &str) -> Vec<String> {
        let filters: Vec<_> = filters.split(' ').map(Into::into).collect();
        let name = |set: Set| move |case| format!("{} {case}", set.name());
        let chosen = select(&filters).unwrap().into_iter();
        (chosen.flat_map(|(set, cases)| cases.into_iter().map(name(set)))).collect()
    }

    #[test]
    fn sets_and_workloads_both_narrow_the_choice() {
        assert_eq!(selected("json arc/8"), ["single json", "threaded arc/8"]);
        assert_eq!(selected("c-pass zstd"), ["c-pass zstd", "c-pass zstd/4"]);
        assert_eq!(
            selected("channels/8"),
            ["threaded channels/8", "interfaces channels/8 (dev)"]
        );
        assert_eq!(selected("growth json"), ["growth json"]);
        assert_eq!(selected("single").len(), SINGLE.len());
        assert!(select(&["single".into(), "arc".into()]).is_err());
    }
}
