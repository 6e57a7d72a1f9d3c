//! What the reporter says outside findings: to the sanitizers' interface, and of a crash.

use std::path::Path;

use racewatch_abi::options::{Color, Format, Log};
use racewatch_events as raw;

use super::Reporter;
use crate::finding::Memory;
use crate::output;
use crate::text::Renderer;

impl Reporter {
    /// The report as ThreadSanitizer prints it, with its summary line.
    pub fn in_tsans_words(&mut self, report: &raw::Report) -> String {
        let mut options = self.options.clone();
        (options.format, options.color) = (Format::Tsan, Color::Never);
        options.print_summary = true;
        Renderer::new(&options, Path::new("")).report(&self.resolver.resolve(report))
    }

    /// Prints the stack of a thread that a signal is about to end.
    pub fn print_crash(&mut self, crash: &raw::Crash, thread: raw::ThreadNumber, at: &raw::Stack) {
        self.resolver.refresh();
        let (stack, folder) = (self.resolver.stack(at), std::env::current_dir());
        let renderer = Renderer::new(&self.options, folder.as_deref().unwrap_or(Path::new("")));
        output::print(
            &self.options.log_path,
            &renderer.crash(crash, thread, &stack),
        );
    }

    /// What lies at an address that is in no heap block, stack or thread-local storage.
    pub fn data_at(&mut self, address: usize) -> Memory {
        self.resolver.refresh();
        self.resolver.data(address)
    }

    /// The file that this process's reports go to, if they go to one.
    pub fn log_file(&self) -> Option<String> {
        let log = &self.options.log_path;
        output::name(log).filter(|_| matches!(log, Log::Files(_)))
    }
}
