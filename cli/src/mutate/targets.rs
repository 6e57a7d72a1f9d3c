//! The orderings to weaken: those that the tests reach in the user's code, and the others beside them.

use super::Flags;
use crate::explore::roster::Entry;
use anyhow::Result;
use racewatch_abi::atomic::Order;
use racewatch_abi::reorder::Change;
use racewatch_report::Origin;
use racewatch_report::ordering::{Role, Site, test_modules};
use serde::Serialize;
use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;
use wildmatch::WildMatch;

const FOLDERS_OF_TESTS: [&str; 4] = ["test", "tests", "benches", "examples"];

/// An ordering.
pub struct Target<'t> {
    pub site: Site,
    /// From the working directory, if it lies below that.
    pub file: String,
    /// Those that reach it.
    pub tests: Vec<&'t Entry>,
    /// The relaxed one, and then those that are one step weaker than the source.
    pub mutants: Vec<Mutant>,
}

pub struct Mutant {
    pub order: Order,
    pub verdict: Verdict,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Verdict {
    NotTried,
    NeverRun,
    Caught {
        test: String,
        failure: String,
        token: Option<String>,
    },
    Survived {
        search: Extent,
    },
}

/// How far the tests were searched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Extent {
    /// None of them can be: each has one thread, or runs once.
    None,
    CutShort,
    Sampled,
    Covered,
}

impl Target<'_> {
    /// What a mutant's order is called.
    pub fn spell(&self, order: Order) -> &'static str {
        let Site { role, call, .. } = &self.site;
        let is_fence = *role == Role::Fence || call.as_ref().is_some_and(|it| it.contains("fence"));
        match order {
            Order::Relaxed if is_fence => "nothing",
            order => self.site.spell(order),
        }
    }

    pub fn change(&self, order: Order) -> Change {
        Change {
            file: self.file.clone(),
            ..self.site.change(order)
        }
    }

    /// Such as `src/lib.rs:7:21`.
    pub fn place(&self) -> String {
        let (_, line, column) = self.site.place();
        let column = column.map(|column| format!(":{column}"));
        format!("{}:{line}{}", self.file, column.unwrap_or_default())
    }
}

pub fn find<'t>(tests: &'t [Entry], flags: &Flags) -> Result<Vec<Target<'t>>> {
    let reached = tests.iter().flat_map(|test| &test.reached);
    let reached = reached.filter(|site| site.frame.origin == Origin::User);
    let mut sites = Site::distinct(reached.cloned().collect());
    let mut files = BTreeSet::from_iter(sites.iter().map(|site| PathBuf::from(site.place().0)));
    let packages = tests
        .iter()
        .filter_map(|test| test.variable("CARGO_MANIFEST_DIR"));
    for package in BTreeSet::from_iter(packages) {
        let all = WalkDir::new(Path::new(package).join("src"))
            .into_iter()
            .flatten();
        let rust = all.filter(|file| file.path().extension().is_some_and(|it| it == "rs"));
        files.extend(rust.filter_map(|file| file.path().canonicalize().ok()));
    }
    let mut others = Vec::from_iter(files.iter().flat_map(|file| Site::all_in(file)));
    let is_same = |site: &Site, other: &Site| match (site.place(), other.place()) {
        ((file, line, _), (other_file, other_line, None)) => {
            (file, line) == (other_file, other_line)
        }
        (place, other) => place == other,
    };
    others.retain(|other| !sites.iter().any(|site| is_same(site, other)));
    let test_modules = Vec::from_iter(files.iter().flat_map(|file| test_modules(file)));
    let is_unsure = tests.iter().any(Entry::is_unknown);
    sites.extend(others);

    let here = env::current_dir()?;
    let target = |site: Site| {
        let path = Path::new(site.place().0);
        let file = path
            .strip_prefix(&here)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned();
        let reaches = |test: &&Entry| test.reached.iter().any(|it| it.place() == site.place());
        let tests = Vec::from_iter(tests.iter().filter(reaches));
        let mutants = mutants(&site, !tests.is_empty(), is_unsure);
        let stem = path.with_extension("");
        let is_of_tests = site.is_in_test
            || test_modules.iter().any(|module| stem.starts_with(module))
            || is_in_folder_of_tests(path, &here);
        (!mutants.is_empty() && is_chosen(&file, is_of_tests, flags)).then_some(Target {
            site,
            file,
            tests,
            mutants,
        })
    };
    Ok(Site::distinct(sites)
        .into_iter()
        .filter_map(target)
        .collect())
}

fn mutants(site: &Site, is_reached: bool, is_unsure: bool) -> Vec<Mutant> {
    let is_nearest = |order: Order| site.weaker().all(|it| it == order || !it.includes(order));
    let orders = site
        .weaker()
        .filter(|&it| it == Order::Relaxed || is_reached && is_nearest(it));
    let verdict = if is_reached || is_unsure {
        Verdict::NotTried
    } else {
        Verdict::NeverRun
    };
    orders
        .map(|order| Mutant {
            order,
            verdict: verdict.clone(),
        })
        .collect()
}

/// The folders that it shares with the working directory do not count, which may be a build's.
fn is_in_folder_of_tests(file: &Path, here: &Path) -> bool {
    let below = here.ancestors().find_map(|it| file.strip_prefix(it).ok());
    (below.unwrap_or(file).iter()).any(|folder| FOLDERS_OF_TESTS.iter().any(|it| folder == *it))
}

/// A pattern with no slash is for the file's name.
fn is_chosen(file: &str, is_of_tests: bool, flags: &Flags) -> bool {
    let matches = |pattern: &String| {
        let name = file.rsplit('/').next().filter(|_| !pattern.contains('/'));
        WildMatch::new(pattern.trim_start_matches("./")).matches(name.unwrap_or(file))
    };
    let is_taken = match flags.file.is_empty() {
        true => !is_of_tests,
        false => flags.file.iter().any(matches),
    };
    is_taken && !flags.exclude_file.iter().any(matches)
}
