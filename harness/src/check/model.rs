//! The oracle of `stm`: the user's model.

use super::History;
use super::order::{DeadEnd, Oracle};
use crate::run::{Trial, Watch};
use crate::subject::{State, Value};
use crate::var;

pub(super) struct Model<'a> {
    pub(super) trial: &'a Trial,
    pub(super) history: &'a History<'a>,
    pub(super) watch: &'a Watch,
}

enum Refusal {
    MustBlock,
    MustNotBlock,
    MustPanic,
    MustNotPanic,
    MustReturn(Box<dyn Value>),
    Postcondition,
}

type Next = Result<Box<dyn State>, Refusal>;

impl Model<'_> {
    fn next(&self, state: &dyn State, command: usize, way: usize) -> Next {
        let (step, log) = (&self.trial.case.steps[command], self.history.log);
        let (op, arguments) = (&self.trial.subject.ops[step.op], &*step.arguments);
        if self.history.is_cancelled(command) {
            let effect = &op.rules.cancelled[way];
            return (op.rules.after(effect, state, step)).ok_or(Refusal::MustBlock);
        }
        let record = match (log.get(command), op.rules.blocks(state, arguments)) {
            (Some(record), false) => record,
            (Some(_), true) => return Err(Refusal::MustBlock),
            (None, true) => return Ok(state.fork()),
            (None, false) => return Err(Refusal::MustNotBlock),
        };
        let result = match (&record.result, op.rules.panics(state, arguments)) {
            (Ok(result), false) => &**result,
            (Ok(_), true) => return Err(Refusal::MustPanic),
            (Err(_), true) => return Ok(state.fork()),
            (Err(_), false) => return Err(Refusal::MustNotPanic),
        };
        let mut ensures = op.rules.ensures.iter();
        if !var::resolving(log, || {
            ensures.all(|holds| holds(state.any(), arguments, result))
        }) {
            return Err(Refusal::Postcondition);
        }
        let mut next = state.fork();
        match op
            .rules
            .advance(&mut *next, arguments, step.id)
            .zip(op.same)
        {
            Some((expected, same)) if !same((*expected).as_any(), result.as_any()) => {
                Err(Refusal::MustReturn(expected))
            }
            _ => Ok(next),
        }
    }

    /// Why `command` cannot follow the order of `end`.
    pub(super) fn reason(&self, end: &DeadEnd, command: usize) -> String {
        let Trial { subject, case, .. } = self.trial;
        let mut state = subject.first_state();
        for (&command, &way) in end.order.iter().zip(&end.ways) {
            state = self.next(&*state, command, way).unwrap_or(state);
        }
        let (_, mut names) = case.calls(subject);
        let reason = match self.next(&*state, command, 0) {
            Err(Refusal::MustBlock) => "should block".to_owned(),
            Err(Refusal::MustNotBlock) => "should not block".to_owned(),
            Err(Refusal::MustPanic) => "should panic".to_owned(),
            Err(Refusal::MustNotPanic) => "should not panic".to_owned(),
            Err(Refusal::MustReturn(value)) => format!("should return {value:?}"),
            Err(Refusal::Postcondition) => "breaks its postcondition".to_owned(),
            Ok(_) => "is not judged the same way twice".to_owned(),
        };
        format!(
            "{reason}, as the model is {}",
            var::show(&state, &mut names)
        )
    }
}

impl Oracle for Model<'_> {
    type State = Box<dyn State>;

    fn ways(&self, command: usize) -> usize {
        self.history.ways(self.trial, command)
    }

    fn step(&mut self, state: &Self::State, command: usize, way: usize) -> Option<Self::State> {
        self.watch.beat();
        self.next(&**state, command, way).ok()
    }

    fn key(&self, state: &Self::State) -> Option<u64> {
        Some((**state).key())
    }
}
