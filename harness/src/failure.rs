//! A failure, as the user gets it.

use std::fmt;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// A data race, a use after free, or a misuse of a lock. Only a search finds these.
    Race,
    /// No sequential order explains the results.
    WrongResults,
    /// A panic that is not a result.
    Panic,
    /// Threads wait for ever, and no sequential order explains that. On real threads this shows as a hang.
    Deadlock,
    /// The time or the steps ran out.
    Hang,
    /// A closure has left a heap block behind that nothing points to.
    Leak,
    /// Every schedule was to be covered, and that was not reached.
    NotCovered,
}

/// A failure, made as small as it would go. It prints as a report.
#[derive(Clone)]
pub struct Failure {
    pub(crate) kind: FailureKind,
    pub(crate) commands: usize,
    pub(crate) case: String,
    pub(crate) token: String,
    pub(crate) text: String,
}

impl Failure {
    /// What went wrong.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// How many commands the case has. A closure that was explored has none.
    pub fn commands(&self) -> usize {
        self.commands
    }

    /// The case on one line, as `prefix; branch | branch; suffix`, without its empty parts.
    pub fn case(&self) -> &str {
        &self.case
    }

    /// What [`Spec::replay`](crate::Spec::replay) or [`Explorer::replay`](crate::Explorer::replay)
    /// takes to fail in this way again.
    pub fn token(&self) -> &str {
        &self.token
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The report, so that `unwrap` and `?` show it too.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Failure {}
