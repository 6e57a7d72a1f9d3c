//! Other orderings than the source has, which the runtime gives a program with no new build.

use std::fmt;
use std::path::Path;

use crate::atomic::Order;

/// Names a folder in which the processes of one command keep which ordering each call stack has.
pub const NAMES_VARIABLE: &str = "RACEWATCH_ORDERING_NAMES";
/// Names a file to which a process appends each ordering that it reaches.
pub const REACHED_VARIABLE: &str = "RACEWATCH_ORDERINGS_REACHED";

/// Another order for the ordering at a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The end of a path.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// In bytes, from 1. With none it is for each ordering of the line.
    pub column: Option<u32>,
    /// The new order. A relaxed fence does nothing.
    pub order: Order,
}

impl Change {
    /// Reads `FILE:LINE:COLUMN=ORDER`, or several with semicolons between them.
    pub fn parse_all(text: &str) -> Option<Vec<Self>> {
        let changes = text.split(';').map(str::trim).filter(|it| !it.is_empty());
        changes.map(Self::parse).collect()
    }

    fn parse(text: &str) -> Option<Self> {
        fn last_number(text: &str) -> Option<(&str, u32)> {
            let (rest, number) = text.rsplit_once(':')?;
            Some((rest, number.parse().ok()?))
        }
        let (place, order) = text.rsplit_once('=')?;
        let (rest, last) = last_number(place.trim_end())?;
        let (file, line, column) = match last_number(rest) {
            Some((file, line)) => (file, line, Some(last)),
            None => (rest, last, None),
        };
        Some(Self {
            file: Some(file.trim_start_matches("./"))
                .filter(|it| !it.is_empty())?
                .to_owned(),
            line,
            column,
            order: Order::of_name(order.trim_start())?,
        })
    }

    /// Undoes [`parse_all`](Self::parse_all).
    pub fn join<'a>(changes: impl IntoIterator<Item = &'a Self>) -> String {
        Vec::from_iter(changes.into_iter().map(Self::to_string)).join(";")
    }

    /// Whether it is for the ordering at this place.
    pub fn is_for(&self, file: &str, line: u32, column: Option<u32>) -> bool {
        self.line == line
            && (self.column.is_none() || self.column == column)
            && Path::new(file).ends_with(&self.file)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        self.column.map_or(Ok(()), |it| write!(f, ":{it}"))?;
        write!(f, "={}", self.order.name(self.file.ends_with(".rs")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_round_trip_and_name_their_places() {
        let text = "src/a b.rs:7:21=Relaxed;x:y.c:9=acq_rel";
        let changes = Change::parse_all(text).unwrap();
        assert_eq!(Change::join(&changes), text);
        assert!(changes[0].is_for("/home/src/a b.rs", 7, Some(21)));
        assert!(!changes[0].is_for("/home/mysrc/a b.rs", 7, Some(21)));
        assert!(!changes[0].is_for("/home/src/a b.rs", 7, Some(22)));
        assert!(changes[1].is_for("/x:y.c", 9, Some(3)));
        for bad in ["a.rs=Relaxed", "a.rs:7", "a.rs:7=weak", ":7=Relaxed"] {
            assert_eq!(Change::parse_all(bad), None, "{bad}");
        }
    }
}
