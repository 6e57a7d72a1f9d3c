//! Steps the runtime's search, for closures and for cases alike.
//!
//! The runtime chooses, simplifies and tells the schedules. Only the judging is here, between them.

use racewatch_abi::harness::{Coverage, Ending};

use crate::invocation;
use crate::runtime::{Body, Outcome, Plan, Runtime, Search};

/// What is searched.
pub(crate) trait Target {
    /// What the body leaves behind.
    type Run;
    type Failure;

    /// Gives `drive` the body. A failure need count only if it is `like` that.
    fn schedule(
        &mut self,
        runtime: Runtime,
        like: Option<&Self::Failure>,
        drive: impl FnOnce(Body<'_>) -> Option<Outcome>,
    ) -> Option<(Outcome, Self::Run)>;

    fn judge(&mut self, outcome: Outcome, run: Self::Run) -> Option<Self::Failure>;

    /// Whether `new` may be shown in the place of `old`.
    fn is_alike(new: &Self::Failure, old: &Self::Failure) -> bool;
}

pub(crate) enum End<F> {
    /// No more schedules were wanted, or there are no more.
    Passed(Coverage),
    /// The plan is not valid, for this reason.
    Refused(String),
    /// With the search that it is the last schedule of.
    Failed(F, Search),
}

/// Runs schedules up to the first failure, which it simplifies if it `explains`, and counts them.
pub(crate) fn find<T: Target>(
    runtime: Runtime,
    plan: Plan<'_>,
    target: &mut T,
    wants_more_than: impl Fn(u64) -> bool,
    explains: bool,
) -> (u64, End<T::Failure>) {
    let (mut search, mut done) = (runtime.open(plan), 0);
    while wants_more_than(done) {
        let Some((outcome, run)) = target.schedule(runtime, None, |body| search.run(body)) else {
            break;
        };
        if outcome.ending == Ending::REFUSED {
            return (done, End::Refused(outcome.report));
        }
        done += 1;
        let panics = outcome.panics.clone();
        if let Some(first) = target.judge(outcome, run) {
            let simplify = || target.schedule(runtime, Some(&first), |body| search.simplify(body));
            let last = explains.then(simplify).flatten();
            let simpler = last.and_then(|(outcome, run)| target.judge(outcome, run));
            let simpler = simpler.filter(|new| T::is_alike(new, &first));
            return (done, End::Failed(simpler.unwrap_or(first), search));
        }
        invocation::mention_once(&panics);
    }
    (done, End::Passed(search.coverage()))
}
