//! The findings of a whole run, for machines and for the browser. docs/ci.md describes each form.

mod github;
mod html;
mod repository;
mod sarif;

use crate::console::Console;
use anyhow::{Context, Result, ensure};
use clap::{ArgMatches, Args, ValueEnum};
pub use html::titled_page;
use racewatch_abi::options::Options;
use racewatch_report::document::Document;
use racewatch_report::{Baseline, escape};
use repository::Repository;
use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A value of `--format`. The last two are forms of each report, as it is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Json,
    Sarif,
    Github,
    Racewatch,
    Tsan,
}

/// What the flags ask for.
#[derive(Clone, Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Reports")]
pub struct Exports {
    /// Print all findings so on standard output; or, with racewatch or tsan, word each report so
    #[arg(long, value_name = "FORM")]
    format: Vec<Format>,
    /// Write the findings as JSON
    #[arg(long, value_name = "FILE")]
    json: Vec<PathBuf>,
    /// Write them as SARIF 2.1.0
    #[arg(long, value_name = "FILE")]
    sarif: Vec<PathBuf>,
    /// Write them as one page
    #[arg(long, value_name = "FILE")]
    html: Vec<PathBuf>,
    /// Add them to the file of --baseline, run again until none is new, and do not fail for them
    #[arg(long)]
    update_baseline: bool,
    /// The file of the option `baseline`, once the options are known.
    #[arg(skip)]
    baseline_file: String,
    /// How many entries it has gained.
    #[arg(skip)]
    added: usize,
}

/// The run-time options that the flags set, each with its place on the command line.
pub fn settings(matches: &ArgMatches) -> Vec<(usize, String)> {
    let last = |id| matches.indices_of(id).and_then(Iterator::last);
    let mut formats = matches.get_many("format").into_iter().flatten().rev();
    let format = formats.find_map(|format| match format {
        Format::Racewatch => Some("format=racewatch"),
        Format::Tsan => Some("format=tsan"),
        _ => None,
    });
    let passes = matches.get_flag("update_baseline").then_some("exitcode=0");
    let settings = [
        last("format").zip(format),
        last("update_baseline").zip(passes),
    ];
    let settings = settings.into_iter().flatten();
    settings.map(|(place, it)| (place, it.to_owned())).collect()
}

#[derive(Clone, Copy)]
enum Form {
    Github,
    Html,
    Json,
    Sarif,
}

impl Form {
    fn render(self, document: &Document) -> Result<String> {
        match self {
            Self::Github => Ok(github::annotations(document, &Repository::here())),
            Self::Html => Ok(html::page(document)),
            Self::Json => json(document),
            Self::Sarif => json(&sarif::log(document, &Repository::here())),
        }
    }
}

impl Exports {
    fn printed(&self) -> Option<Form> {
        self.format.iter().rev().find_map(|format| match format {
            Format::Json => Some(Form::Json),
            Format::Sarif => Some(Form::Sarif),
            Format::Github => Some(Form::Github),
            Format::Racewatch | Format::Tsan => None,
        })
    }

    fn files(&self) -> impl Iterator<Item = (Form, &PathBuf)> {
        let forms = [Form::Json, Form::Sarif, Form::Html].into_iter();
        let lists = forms.zip([&self.json, &self.sarif, &self.html]);
        lists.flat_map(|(form, paths)| paths.iter().map(move |path| (form, path)))
    }

    pub fn is_empty(&self) -> bool {
        self.printed().is_none() && self.files().next().is_none() && !self.update_baseline
    }

    /// Whether standard output must hold the document and nothing else.
    pub fn owns_stdout(&self) -> bool {
        matches!(self.printed(), Some(Form::Json | Form::Sarif))
    }

    /// Fails before the run, not after it, for a file that cannot be read or written.
    pub fn prepare(&self, options: &Options) -> Result<Self> {
        let baseline = options.baseline.clone();
        if self.update_baseline {
            ensure!(
                !baseline.is_empty(),
                "`--update-baseline` needs `--baseline FILE`"
            );
            if !Path::new(&baseline).exists() {
                write(baseline.as_ref(), &json(&Baseline::default())?)?;
            }
        }
        if !baseline.is_empty() {
            Baseline::read(&baseline)?;
        }
        for (_, path) in self.files() {
            // It keeps its contents for now: it may be the baseline too.
            touch(path)?;
        }
        Ok(Self {
            baseline_file: baseline,
            ..self.clone()
        })
    }

    /// Adds the findings so far to the baseline, if that is asked for, and returns how many were new.
    pub fn update_baseline(&mut self, document: impl FnOnce() -> Document) -> Result<usize> {
        if !self.update_baseline {
            return Ok(0);
        }
        let mut baseline = Baseline::read(&self.baseline_file)?;
        let added = baseline.add(&document());
        write(self.baseline_file.as_ref(), &json(&baseline)?)?;
        self.added += added;
        Ok(added)
    }

    /// Writes all that is asked for. `document` is called only if there is something.
    pub fn write(&mut self, document: impl Fn() -> Document, console: Console) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        if self.update_baseline {
            let more = match self.update_baseline(&document)? {
                0 => "",
                _ => "; races behind the last may show now, so update again",
            };
            let (file, added) = (&self.baseline_file, self.added);
            console.status("Updated", &format!("{file}: {added} new{more}"));
        }
        let document = document();
        for (form, path) in self.files() {
            write(path, &form.render(&document)?)?;
            console.status("Wrote", &path.display().to_string());
        }
        if let Some(form) = self.printed() {
            match io::stdout().write_all(form.render(&document)?.as_bytes()) {
                // The reader has seen enough.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
                outcome => outcome.context("cannot write to standard output")?,
            }
        }
        Ok(())
    }
}

pub fn json(value: &impl Serialize) -> Result<String> {
    // JSON escapes only the first 32, and a terminal acts on others too. They occur only in strings.
    let mut text = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        match character > '~' && escape(character.encode_utf8(&mut [0; 4])).starts_with('\\') {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    Ok(text + "\n")
}

/// Makes sure that a file can be written.
pub fn touch(path: &Path) -> Result<()> {
    in_place(path, |path| {
        File::options().append(true).create(true).open(path)
    })
    .map(drop)
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    in_place(path, |path| fs::write(path, text))
}

/// Makes the file's folder, and lets `open` make the file.
fn in_place<R>(path: &Path, open: impl FnOnce(&Path) -> io::Result<R>) -> Result<R> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let outcome = folder.and_then(|()| open(path));
    outcome.with_context(|| format!("cannot write {}", path.display()))
}
