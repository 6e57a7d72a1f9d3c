//! What a detector must say of a workload, and the options under which it runs.

use crate::build::{BENCH, Variant, tsan};
use crate::suite::{Case, RACES};
use std::process::ExitStatus;

pub const EXIT_FINDING: i32 = 66;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Clean,
    /// Both detectors print at least so many reports, and that is part of their time.
    Findings(usize),
    /// Both meet a race that `c/PROGRAM.supp` keeps out.
    Suppressed,
}

impl Outcome {
    pub fn of(case: &Case, variant: Variant) -> Self {
        match case.program {
            _ if variant == Variant::Native => Self::Clean,
            "races" => Self::Findings(RACES),
            "stripes" => Self::Findings(1),
            "suppressed" => Self::Suppressed,
            _ => Self::Clean,
        }
    }

    /// `TSAN_OPTIONS`, which racewatch reads too.
    pub fn options(self, case: &Case, variant: Variant) -> String {
        let mut options = Vec::new();
        if variant == Variant::Tsan {
            options.push(tsan::NO_SLEEP.into());
            options.extend((self == Self::Clean).then(|| tsan::NO_REPORTS.into()));
        }
        if self == Self::Suppressed {
            let file = format!("{BENCH}/c/{}.supp", case.program);
            options.push(format!("suppressions='{file}' print_suppressions=1"));
        }
        options.join(" ")
    }

    /// Whether a run that ended with `status`, and printed `errors`, had this outcome.
    pub fn is_shown_by(self, status: ExitStatus, errors: &str) -> bool {
        match self {
            Self::Clean => status.success(),
            Self::Findings(least) => {
                status.code() == Some(EXIT_FINDING) && count(errors) >= Some(least)
            }
            Self::Suppressed => status.success() && errors.contains(" race:"),
        }
    }
}

/// The number of reports, from either detector's summary.
fn count(errors: &str) -> Option<usize> {
    errors.lines().find_map(|line| {
        let ours = line.strip_prefix("racewatch: ");
        let rest = ours.or(line.strip_prefix("ThreadSanitizer: reported "))?;
        let (number, noun) = rest.split_once(' ')?;
        let is_total = noun.starts_with("finding") || (ours.is_none() && noun == "warnings");
        number.parse().ok().filter(|_| is_total)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::process::ExitStatusExt;

    #[test]
    fn a_run_that_reports_less_than_it_must_is_no_measurement() {
        let shows = |outcome: Outcome, code: i32, errors| {
            outcome.is_shown_by(ExitStatus::from_raw(code << 8), errors)
        };
        let three = Outcome::Findings(3);
        assert!(shows(three, 66, "report\nracewatch: 3 findings\n"));
        assert!(shows(three, 66, "ThreadSanitizer: reported 3 warnings\n"));
        assert!(!shows(three, 66, "racewatch: 2 findings\n"));
        assert!(!shows(three, 66, "racewatch: 3 tests raced\n"));
        assert!(!shows(three, 70, "racewatch: 3 findings\n"));
        assert!(shows(Outcome::Suppressed, 0, "7 race:count_block\n"));
        assert!(!shows(Outcome::Suppressed, 0, ""));
        assert!(!shows(Outcome::Clean, 66, ""));
    }
}
