//! What a [`Spec`](crate::Spec) describes, with its types erased, so that the rest compiles once.

use std::any::Any;
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::case::{Step, StepId};
use crate::spec::Settings;
use crate::task::Cancel;

/// Arguments, or a result.
pub(crate) trait Value: Debug + Send + Sync {
    fn as_any(&self) -> &dyn Any;
}

impl<T: Any + Debug + Send + Sync> Value for T {
    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl dyn Value {
    pub(crate) fn cast<T: Any>(&self) -> &T {
        cast(self.as_any())
    }
}

/// In the place of the result of a future that was dropped.
#[derive(Debug)]
pub(crate) struct Cancelled;

/// A state of the model. That of `lin` is `()`.
pub(crate) trait State: Debug + Send + Sync {
    fn any(&self) -> &dyn Any;
    fn any_mut(&mut self) -> &mut dyn Any;
    fn fork(&self) -> Box<dyn State>;
    fn key(&self) -> u64;
}

impl<T: Any + Clone + Debug + Hash + Send + Sync> State for T {
    fn any(&self) -> &dyn Any {
        self
    }

    fn any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn fork(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }

    fn key(&self) -> u64 {
        key(self)
    }
}

pub(crate) fn key(state: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    state.hash(&mut hasher);
    hasher.finish()
}

const TYPED: &str = "`Spec` has checked the types";

pub(crate) fn cast<T: Any>(value: &dyn Any) -> &T {
    value.downcast_ref().expect(TYPED)
}

pub(crate) fn cast_mut<T: Any>(value: &mut dyn Any) -> &mut T {
    value.downcast_mut().expect(TYPED)
}

/// The system, or a thread's handle to it.
pub(crate) type Object = Box<dyn Any + Send>;
pub(crate) type Same = fn(&dyn Any, &dyn Any) -> bool;

/// A closure of the user's.
macro_rules! closure {
    ($($signature:tt)*) => { Box<dyn Send + Sync + Fn $($signature)*> };
}

pub(crate) type Run =
    closure!((&dyn Any, &mut dyn Any, &(dyn Value + 'static), Cancel) -> Box<dyn Value>);
type Enabled = closure!((&dyn Any) -> bool);
pub(crate) type Condition = closure!((&dyn Any, &(dyn Value + 'static)) -> bool);
type Returns = closure!((&mut dyn Any, &(dyn Value + 'static)) -> Box<dyn Value>);
type Update = closure!((&mut dyn Any, &(dyn Value + 'static), StepId));
type Change = closure!((&mut dyn Any, &(dyn Value + 'static)));
type Ensures = closure!((&dyn Any, &(dyn Value + 'static), &(dyn Value + 'static)) -> bool);
type Deal = closure!((&mut dyn Any) -> Object);
type Cleanup = closure!((&dyn Any));
type Key = closure!((&dyn Any) -> u64);

pub(crate) struct Subject {
    pub(crate) create: closure!(() -> Object),
    pub(crate) cleanup: Option<Cleanup>,
    /// The model's first state. Without one, the system is replayed.
    pub(crate) model: Option<Box<dyn State>>,
    /// Tells apart the states of a system that is replayed.
    pub(crate) state: Option<Key>,
    pub(crate) roles: Vec<Role>,
    /// The role of each thread.
    pub(crate) threads: Vec<Option<usize>>,
    pub(crate) ops: Vec<Op>,
}

pub(crate) struct Role {
    pub(crate) name: String,
    pub(crate) threads: usize,
    pub(crate) deal: Deal,
}

pub(crate) struct Op {
    pub(crate) name: String,
    /// Without one, every thread may run it.
    pub(crate) role: Option<usize>,
    pub(crate) weight: u32,
    /// Takes the system, the thread's handle and the arguments.
    pub(crate) run: Run,
    pub(crate) is_async: bool,
    /// Compares two results, unless they are ignored.
    pub(crate) same: Option<Same>,
    pub(crate) may_panic: bool,
    pub(crate) rules: Rules,
}

/// What the model says of an operation.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) when: Vec<Enabled>,
    pub(crate) requires: Vec<Condition>,
    pub(crate) panics_when: Vec<Condition>,
    pub(crate) returns: Option<Returns>,
    pub(crate) updates: Vec<Update>,
    pub(crate) ensures: Vec<Ensures>,
    pub(crate) blocks_until: Vec<Condition>,
    /// What a cancelled command may have done, with nothing first. Without any, none is cancelled.
    pub(crate) cancelled: Vec<Effect>,
}

pub(crate) enum Effect {
    Nothing,
    All,
    Part(Change),
}

impl Subject {
    pub(crate) fn first_state(&self) -> Box<dyn State> {
        (self.model.as_deref()).map_or_else(|| ().fork(), State::fork)
    }

    /// The operation's name, after that of its role.
    pub(crate) fn full_name(&self, op: &Op) -> String {
        match op.role {
            Some(role) => format!("{}: {}", self.roles[role].name, op.name),
            None => op.name.clone(),
        }
    }

    pub(crate) fn thread_name(&self, thread: usize) -> String {
        let role = self.threads[thread];
        let number = self.threads[..=thread]
            .iter()
            .filter(|&&r| r == role)
            .count();
        match role.map(|role| &self.roles[role]) {
            Some(role) if role.threads == 1 => role.name.clone(),
            Some(role) => format!("{} {number}", role.name),
            None => format!("branch {number}"),
        }
    }

    /// Whether it can be right for a command to stay blocked.
    pub(crate) fn may_block(&self, settings: &Settings) -> bool {
        self.model.is_none() && !settings.stress || self.ops.iter().any(|op| op.rules.may_block())
    }

    pub(crate) fn may_run(&self, thread: usize, op: &Op) -> bool {
        op.role.is_none() || op.role == self.threads[thread]
    }
}

impl Rules {
    pub(crate) fn has_precondition(&self) -> bool {
        !self.when.is_empty() || !self.requires.is_empty()
    }

    pub(crate) fn is_enabled(&self, state: &dyn State) -> bool {
        self.when.iter().all(|when| when(state.any()))
    }

    pub(crate) fn allows(&self, state: &dyn State, arguments: &(dyn Value + 'static)) -> bool {
        self.is_enabled(state)
            && self
                .requires
                .iter()
                .all(|holds| holds(state.any(), arguments))
    }

    pub(crate) fn panics(&self, state: &dyn State, arguments: &(dyn Value + 'static)) -> bool {
        self.panics_when
            .iter()
            .any(|holds| holds(state.any(), arguments))
    }

    pub(crate) fn may_block(&self) -> bool {
        !self.blocks_until.is_empty()
    }

    pub(crate) fn blocks(&self, state: &dyn State, arguments: &(dyn Value + 'static)) -> bool {
        !(self.blocks_until.iter()).all(|holds| holds(state.any(), arguments))
    }

    /// The state once the step has had this effect, unless it would block first.
    pub(crate) fn after(
        &self,
        effect: &Effect,
        state: &dyn State,
        step: &Step,
    ) -> Option<Box<dyn State>> {
        let (mut next, arguments) = (state.fork(), &*step.arguments);
        match effect {
            Effect::Nothing => {}
            Effect::All if self.blocks(state, arguments) => return None,
            Effect::All => drop(self.advance(&mut *next, arguments, step.id)),
            Effect::Part(change) => change(next.any_mut(), arguments),
        }
        Some(next)
    }

    /// Moves to the next state, and gives the result if the model knows it. It must not block.
    pub(crate) fn advance(
        &self,
        state: &mut dyn State,
        arguments: &(dyn Value + 'static),
        step: StepId,
    ) -> Option<Box<dyn Value>> {
        if self.panics(state, arguments) {
            return None;
        }
        let result = (self.returns.as_ref()).map(|returns| returns(state.any_mut(), arguments));
        for update in &self.updates {
            update(state.any_mut(), arguments, step);
        }
        result
    }
}
