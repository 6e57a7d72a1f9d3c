//! Tells the runtime which ordering of the source an atomic operation has, and what is to become of it.
//!
//! Naming a stack takes longer than a whole schedule. So the processes of a command share their answers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use racewatch_abi::atomic::Order;
use racewatch_events as raw;

use super::{Reporter, hash};
use crate::ordering::{Role, Site};

/// What a process knows of the orderings that it has reached.
pub struct Orderings {
    /// The file of the answers for this program, and each as JSON.
    shared: Option<PathBuf>,
    answers: BTreeMap<u64, String>,
    /// The file that lists those that were reached, and what this process has put there.
    reached: Option<PathBuf>,
    listed: BTreeSet<String>,
}

impl Orderings {
    /// The arguments are the values of the variables of [`racewatch_abi::reorder`].
    pub fn new(names: Option<&Path>, reached: Option<&Path>) -> Self {
        let program = format!("{:x}", hash(std::env::current_exe().ok()));
        let shared = names.map(|folder| folder.join(program));
        let text = shared.as_ref().and_then(|it| fs::read_to_string(it).ok());
        let answer = |line: &str| {
            let (key, answer) = line.split_once(' ')?;
            Some((key.parse().ok()?, answer.to_owned()))
        };
        Self {
            shared,
            answers: text
                .unwrap_or_default()
                .lines()
                .filter_map(answer)
                .collect(),
            reached: reached.map(Path::to_owned),
            listed: BTreeSet::new(),
        }
    }
}

impl Reporter {
    /// An operation's own ordering, as the option `reorder` leaves it.
    /// `offsets` are the addresses of `stack` within their modules.
    pub fn ordering(
        &mut self,
        known: &mut Orderings,
        (stack, offsets): (&raw::Stack, &[usize]),
        role: Role,
        order: Order,
    ) -> Option<Site> {
        let key = hash((offsets, role as u8, order as u8));
        // Another process may be in the middle of its line.
        let answer = known
            .answers
            .get(&key)
            .and_then(|it| serde_json::from_str(it).ok());
        let site: Option<Site> = answer.unwrap_or_else(|| {
            self.resolver.refresh();
            let site = self.resolver.ordering(stack, role, order);
            let answer = serde_json::to_string(&site).unwrap_or_default();
            append(known.shared.as_deref(), &format!("{key} {answer}"));
            site
        });
        let mut site = site?;
        site.order = site.order_with(&self.options.reorder);
        if known.reached.is_some() {
            let line = serde_json::to_string(&site).unwrap_or_default();
            if known.listed.insert(line.clone()) {
                append(known.reached.as_deref(), &line);
            }
        }
        Some(site)
    }
}

/// One write keeps the lines of several processes whole. A line that is lost is made again by the next.
fn append(file: Option<&Path>, line: &str) {
    let open = |file| File::options().append(true).create(true).open(file).ok();
    if let Some(mut file) = file.and_then(open) {
        let _ = file.write_all(format!("{line}\n").as_bytes());
    }
}

impl Site {
    /// Reads a file of those that were reached. Each comes once, in the order of their places.
    pub fn reached(file: &Path) -> Vec<Self> {
        let text = fs::read_to_string(file).unwrap_or_default();
        let lines = BTreeSet::from_iter(text.lines()).into_iter();
        Self::distinct(
            lines
                .filter_map(|line| serde_json::from_str(line).ok())
                .collect(),
        )
    }

    /// Sorts them by place. Of one that serves several operations, the widest role stays.
    pub fn distinct(mut sites: Vec<Self>) -> Vec<Self> {
        sites.sort_by(|one, other| {
            one.place()
                .cmp(&other.place())
                .then(other.role.cmp(&one.role))
        });
        sites.dedup_by(|later, first| later.place() == first.place());
        sites
    }
}
