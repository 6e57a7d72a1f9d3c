//! What a test that passed has tried.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::Mode;
use crate::draw::{pad, printable};

/// What a test that passed has tried. It prints as a table of the commands' frequencies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// How the threads were run.
    pub mode: Mode,
    /// The seed that gives the same cases again.
    pub seed: u64,
    /// How many cases ran, regressions included.
    pub cases: u64,
    /// How often they ran in all.
    pub tries: u64,
    /// The tries whose results had too many orders to be judged.
    pub undecided: u64,
    /// The tries that ended with a command blocked, as it would be in a sequential order too.
    pub blocked: u64,
    /// Each operation, and how many commands of the cases it was.
    pub commands: Vec<(String, u64)>,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            mode,
            seed,
            cases,
            tries,
            ..
        } = self;
        write!(
            f,
            "racewatch: {cases} cases passed in {tries} tries {mode}, with seed {seed}"
        )?;
        if self.blocked > 0 {
            write!(
                f,
                "; {} tries ended with a command rightly blocked",
                self.blocked
            )?;
        }
        let total: u64 = self.commands.iter().map(|(_, count)| count).sum();
        let names: Vec<_> = self
            .commands
            .iter()
            .map(|(name, _)| printable(name))
            .collect();
        let width = names.iter().map(|name| name.width()).max().unwrap_or(0);
        for (name, (_, count)) in names.iter().zip(&self.commands) {
            let share = 100.0 * *count as f64 / total.max(1) as f64;
            write!(f, "\n  {} {count:>7} {share:>5.1}%", pad(name, width))?;
        }
        Ok(())
    }
}
