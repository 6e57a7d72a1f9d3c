//! Shows how far the link steps are, since rustc hides what they print.

use crate::console::Console;
use crate::link::DOCTESTS;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Quicker links pass unmentioned. By then cargo's own bar is on the screen, too.
const DELAY: Duration = Duration::from_millis(700);
const BAR_WIDTH: usize = 27;

struct Link {
    name: String,
    done: usize,
    total: usize,
    started: Instant,
    announced: bool,
}

pub struct Meter {
    console: Console,
    /// Whether cargo draws a progress bar, and so erases the line before it prints.
    cargo_has_bar: bool,
    /// The links that are under way, by process.
    links: BTreeMap<u32, Link>,
    doctests_announced: bool,
}

impl Meter {
    pub fn new(console: Console, cargo_has_bar: bool) -> Self {
        Self {
            console,
            cargo_has_bar,
            links: BTreeMap::new(),
            doctests_announced: false,
        }
    }

    pub fn update(&mut self, process: u32, name: String, done: usize, total: usize) {
        let link = self.links.entry(process).or_insert_with(|| Link {
            name,
            done,
            total,
            started: Instant::now(),
            announced: false,
        });
        link.done = link.done.max(done);
        if link.done >= total {
            self.links.remove(&process);
        }
    }

    pub fn show_search(&self, text: &str, percent: usize) {
        self.console.bar("Exploring", &bar(text, percent));
    }

    pub fn show(&mut self) {
        let (mut done, mut total) = (0, 0);
        let slow = |link: &&mut Link| link.started.elapsed() >= DELAY;
        for link in self.links.values_mut().filter(slow) {
            // Doctests are linked amid their own output, where cargo has no bar.
            let announced = if link.name == DOCTESTS {
                &mut self.doctests_announced
            } else {
                done += link.done;
                total += link.total;
                &mut link.announced
            };
            if !std::mem::replace(announced, true) {
                let modules = match link.total {
                    1 => "1 module".to_owned(),
                    count => format!("{count} modules"),
                };
                let text = format!("{} ({modules} not yet in the cache)", link.name);
                self.console.status("Instrumenting", &text);
            }
        }
        if self.cargo_has_bar && total > 0 {
            let arrow = "=".repeat(done * BAR_WIDTH / total) + ">";
            let text = format!("[{arrow:BAR_WIDTH$}] {done}/{total} modules");
            self.console.bar("Instrumenting", &text);
        }
    }
}

pub fn bar(text: &str, percent: usize) -> String {
    let arrow = "=".repeat(percent.min(99) * BAR_WIDTH / 100) + ">";
    // A line that wraps could not be drawn over.
    format!("[{arrow:BAR_WIDTH$}] {text:.36}")
}
