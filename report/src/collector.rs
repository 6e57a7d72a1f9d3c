//! Merges the events of one or many processes, and drops duplicates.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use racewatch_abi::options::{Color, Log, Options};

use crate::document::{self, Document, Entry, Known, Suppressed};
use crate::event::{Error, Event};
use crate::finding::{Finding, Key};
use crate::text::{Renderer, Summary};

/// Turns events into text, each once, and keeps what the summary needs.
pub struct Collector {
    options: Options,
    /// Paths are shown relative to this.
    folder: PathBuf,
    warnings: BTreeSet<String>,
    /// The number of each finding, from 1.
    numbers: BTreeMap<Key, usize>,
    /// The first of each number, with the programs in which it or a duplicate was found.
    firsts: Vec<(Finding, BTreeSet<String>)>,
    summary: Summary,
    failed: bool,
}

impl Collector {
    /// Makes a collector whose text is meant for standard error.
    pub fn new(options: &Options) -> Self {
        Self::in_folder(options, std::env::current_dir().unwrap_or_default())
    }

    pub(crate) fn in_folder(options: &Options, folder: PathBuf) -> Self {
        Self {
            options: options.clone(),
            folder,
            warnings: BTreeSet::new(),
            numbers: BTreeMap::new(),
            firsts: Vec::new(),
            summary: Summary::default(),
            failed: false,
        }
    }

    /// Adds a line of a findings file, and returns the text to print if it tells something new.
    ///
    /// The text ends with a line feed.
    pub fn add_line(&mut self, line: &str) -> Result<Option<String>, Error> {
        if line.trim().is_empty() {
            return Ok(None);
        }
        Ok(self.add(Event::from_line(line)?))
    }

    /// The number of distinct findings.
    pub fn findings(&self) -> usize {
        self.numbers.len()
    }

    /// The exit status of the run, given the one that it would have without findings.
    pub fn exit_status(&self, own: i32) -> i32 {
        match self.findings() {
            0 => own,
            _ => self.options.status_after_finding(own),
        }
    }

    /// Whether the runtime failed in some process.
    pub fn has_failure(&self) -> bool {
        self.failed
    }

    /// The summary, unless there was no finding, no notice and nothing kept out.
    ///
    /// The text ends with a line feed.
    pub fn summary(&self) -> Option<String> {
        let text = (!self.summary.is_empty()).then(|| self.renderer().summary(&self.summary));
        text.filter(|text| !text.is_empty())
    }

    /// The JSON report of a run that ends with `status`.
    pub fn document(&self, status: i32) -> Document {
        let mut options = self.options.clone();
        options.color = Color::Never;
        let renderer = Renderer::new(&options, &self.folder).identifying();
        let summary = &self.summary;
        let entry = |(number, (finding, programs)): (usize, &(Finding, BTreeSet<String>))| {
            let tests = summary.tests.iter();
            let tests = tests.filter(|(_, raced)| raced.findings.contains(&number));
            let tests = tests.map(|((program, name), raced)| document::Test {
                program: program.clone(),
                name: name.clone(),
                certain: raced.certain,
            });
            Entry {
                programs: programs.iter().cloned().collect(),
                tests: tests.collect(),
                ..Entry::new(finding, &renderer)
            }
        };
        let known = summary.known.clone().into_iter();
        let known = known.map(|((fingerprint, sites), title)| Known {
            fingerprint,
            title,
            sites,
        });
        let rules = summary.suppressed.iter().chain(&summary.kept_out);
        let rules = rules.map(|(rule, keys)| (rule.clone(), keys.len()));
        let warnings = self.warnings.iter().chain(&summary.notices);
        Document {
            version: document::VERSION,
            racewatch: env!("CARGO_PKG_VERSION"),
            status,
            findings: (1..).zip(&self.firsts).map(entry).collect(),
            known: known.collect(),
            suppressed: (rules.map(|(rule, count)| Suppressed { rule, count })).collect(),
            warnings: warnings.cloned().collect(),
        }
    }

    /// The text's destination decides its colour.
    pub(crate) fn set_log(&mut self, log: Log) {
        self.options.log_path = log;
    }

    fn renderer(&self) -> Renderer {
        Renderer::new(&self.options, &self.folder).identifying()
    }

    pub(crate) fn add(&mut self, event: Event) -> Option<String> {
        match event {
            Event::Finding(finding) => self.add_finding(&finding),
            Event::KeptOut { entry, key } => {
                self.summary.kept_out.entry(entry).or_default().insert(key);
                None
            }
            Event::Suppressed { rule, key, pid } => {
                self.summary.suppressed.entry(rule).or_default().insert(key);
                self.summary.suppressed_in = pid;
                None
            }
            // An earlier run of the command has found it, and added it to the baseline.
            Event::Known(finding) if self.numbers.contains_key(&finding.key()) => None,
            Event::Known(finding) => {
                let title = self.renderer().headline(&finding);
                let name = (finding.fingerprint(), finding.site_hashes());
                self.summary.known.insert(name, title);
                None
            }
            Event::Options(settings) => {
                for (name, value) in settings {
                    // The process took the same value, so it is a good one.
                    let _ = self.options.set(&name, &value);
                }
                None
            }
            Event::Warning(warning) => {
                let text = self.renderer().notice(&warning);
                self.warnings.insert(warning).then_some(text)
            }
            Event::Failure => {
                self.failed = true;
                None
            }
            Event::Notice(notice) if self.summary.notices.contains(&notice) => None,
            Event::Notice(notice) => {
                let text = self.renderer().notice(&notice);
                self.summary.notices.push(notice);
                Some(text)
            }
        }
    }

    fn add_finding(&mut self, finding: &Finding) -> Option<String> {
        let next = self.numbers.len() + 1;
        let number = *self.numbers.entry(finding.key()).or_insert(next);
        for test in &finding.tests {
            let name = (finding.program.clone(), test.name.clone());
            let raced = self.summary.tests.entry(name).or_default();
            raced.findings.insert(number);
            raced.certain |= test.certain;
        }
        self.summary.logs.extend(finding.log.clone());
        let program = finding.program.clone();
        if let Some((_, programs)) = self.firsts.get_mut(number - 1) {
            programs.insert(program);
            return None;
        }
        self.firsts.push((finding.clone(), [program].into()));
        let renderer = self.renderer();
        self.summary.headlines.push(renderer.headline(finding));
        finding.log.is_none().then(|| renderer.report(finding))
    }
}
