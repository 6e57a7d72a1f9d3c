//! What a program's comments say that racewatch must find.
//!
//! | comment | meaning |
//! |---|---|
//! | `// expect: race` | the verdict, in the first line; or `use-after-free`, `lock-order`, `misuse`, `clean`, or a kind of the JSON report such as `thread-leak` |
//! | `// shows: TEXT` | the reports contain the text |
//! | `// omits: TEXT` | they do not |
//! | `code // side A` | an access or lock operation of the finding `A`; one line may stand for both sides |
//! | `code // side A via f not g` | its stack has a function `f`, and none named `g` |
//!
//! Nothing else may be reported.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use racewatch_report::{Finding, Kind, Problem, Stack};

struct Side {
    line: u32,
    /// Functions, each with whether it must be in the stack or must not.
    functions: Vec<(String, bool)>,
}

pub struct Expectation {
    file: String,
    verdict: String,
    shows: Vec<String>,
    omits: Vec<String>,
    findings: BTreeMap<String, Vec<Side>>,
}

impl Expectation {
    pub fn parse(file: &str, source: &str) -> Result<Self> {
        let first = source.lines().next().unwrap_or_default();
        let Some(verdict) = first.strip_prefix("// expect: ").map(String::from) else {
            bail!("no verdict in the first line: {first:?}");
        };
        let texts = |prefix| {
            let texts = source.lines().filter_map(|line| line.strip_prefix(prefix));
            texts.map(String::from).collect()
        };
        let mut findings = BTreeMap::<_, Vec<_>>::new();
        for (line, text) in (1..).zip(source.lines()) {
            for mark in text.split("// side ").skip(1) {
                let words: Vec<_> = mark.split_whitespace().collect();
                let condition = |pair: &[&str]| (pair[1].to_owned(), pair[0] == "via");
                let functions = words[1..].chunks(2).map(condition).collect();
                let sides = findings.entry(words[0].to_owned()).or_default();
                sides.push(Side { line, functions });
            }
        }
        ensure!(
            (verdict == "clean") == findings.is_empty(),
            "the marks contradict the verdict"
        );
        Ok(Self {
            file: file.to_owned(),
            verdict,
            shows: texts("// shows: "),
            omits: texts("// omits: "),
            findings,
        })
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    pub fn check(&self, findings: &[Finding], text: &str) -> Result<()> {
        for (name, sides) in &self.findings {
            let found = findings.iter().any(|finding| self.is(finding, sides));
            ensure!(found, "the finding {name} is missing");
        }
        for finding in findings {
            let marked = self.findings.values().any(|sides| self.is(finding, sides));
            ensure!(marked, "there is a finding that no marks call for");
        }
        for wanted in &self.shows {
            ensure!(text.contains(wanted), "the reports do not show `{wanted}`");
        }
        for unwanted in &self.omits {
            ensure!(!text.contains(unwanted), "the reports show `{unwanted}`");
        }
        Ok(())
    }

    fn is(&self, finding: &Finding, sides: &[Side]) -> bool {
        let verdict = match finding.kind() {
            Kind::DataRace => "race",
            Kind::UseAfterFree => "use-after-free",
            Kind::LockOrderInversion => "lock-order",
            Kind::LockMisuse(_) => "misuse",
            Kind::Lapse(_) => finding.kind().name(),
            // Only a search finds these.
            Kind::Stuck(_) | Kind::Failure => return false,
        };
        let stacks = match &finding.problem {
            Problem::Race(race) => vec![&race.current.stack, &race.previous.stack],
            Problem::LockCycle(steps) => steps.iter().map(|step| &step.wanted_at).collect(),
            Problem::LockMisuse(misuse) => vec![&misuse.stack],
            Problem::Lapse(lapse) => vec![&lapse.stack],
            Problem::Halt(_) => return false,
        };
        verdict == self.verdict
            && (stacks.iter()).all(|stack| sides.iter().any(|side| self.is_side(stack, side)))
            && (sides.iter()).all(|side| stacks.iter().any(|stack| self.is_side(stack, side)))
    }

    fn is_side(&self, stack: &Stack, side: &Side) -> bool {
        let frames = &stack.frames;
        // The compiler gives an allocator's shims the line of `#[global_allocator]`.
        let written = frames.iter().filter(|frame| {
            frame
                .function
                .as_ref()
                .is_none_or(|it| !it.contains("__rust_"))
        });
        let mut locations = written.filter_map(|frame| frame.location.as_ref());
        let innermost = locations.find(|location| location.file.ends_with(&self.file));
        let has = |name: &str| {
            let mut functions = frames.iter().filter_map(|frame| frame.function.as_deref());
            functions.any(|function| function.split([':', '(']).any(|part| part == name))
        };
        innermost.is_some_and(|location| location.line == Some(side.line))
            && (side.functions.iter()).all(|(name, wanted)| has(name) == *wanted)
    }
}
