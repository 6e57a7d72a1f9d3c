//! Places as code hosts want them: from the repository's root, with columns in characters.

use racewatch_report::document::{Entry, Frame};
use std::env;
use std::path::{Component, Path, PathBuf};

pub struct Repository {
    pub root: PathBuf,
}

pub struct Place {
    /// Absolute, if it lies outside the repository.
    pub path: PathBuf,
    pub line: Option<u32>,
    pub column: Option<usize>,
}

impl Repository {
    /// The one around the working directory; failing that, the directory itself.
    pub fn here() -> Self {
        let here = env::current_dir().unwrap_or_default();
        let root = here.ancestors().find(|up| up.join(".git").exists());
        let root = root.unwrap_or(&here).to_owned();
        Self { root }
    }

    /// The one place to point at. A failure in a search that has no stack is at its panic, or else at
    /// its schedule's last step in the user's code.
    pub fn place_of(&self, finding: &Entry) -> Option<Place> {
        let steps = (finding.schedule.iter()).flat_map(|schedule| schedule.steps.iter().rev());
        let frames = steps.filter_map(|step| step.frame.as_ref());
        let last = frames.min_by_key(|frame| (frame.file.is_none(), frame.origin != "user"));
        (finding.focused().and_then(|frame| self.place(frame)))
            .or_else(|| self.place_of_panic(&finding.title))
            .or_else(|| self.place(last?))
    }

    fn place_of_panic(&self, title: &str) -> Option<Place> {
        let (place, _) = title.split_once("panicked at ")?.1.split_once(": ")?;
        let (file, line) = place.rsplit_once(':')?.0.rsplit_once(':')?;
        // The path is from the root of cargo's workspace.
        let here = env::current_dir().ok()?;
        let file = (here.ancestors().map(|up| up.join(file))).find(|file| file.exists())?;
        Some(Place {
            path: self.path(&file),
            line: line.parse().ok(),
            column: None,
        })
    }

    fn path(&self, file: &Path) -> PathBuf {
        // A build in a directory of its own names sources such as `build/../src/a.c`.
        let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let path = file.strip_prefix(&self.root).unwrap_or(&file).components();
        path.filter(|part| *part != Component::CurDir).collect()
    }

    pub fn place(&self, frame: &Frame) -> Option<Place> {
        let in_characters = |bytes: usize| {
            let before = frame.source.as_ref()?.get(..bytes.checked_sub(1)?)?;
            Some(before.chars().count() + 1)
        };
        let column = frame.line.and(frame.column).map(|column| column as usize);
        Some(Place {
            path: self.path(frame.file.as_ref()?.as_ref()),
            line: frame.line,
            column: column.map(|bytes| in_characters(bytes).unwrap_or(bytes)),
        })
    }
}
