//! What `stm` adds to a description.

use std::fmt::Debug;

use proptest::strategy::Strategy;

use super::{Access, Spec, Stm, called, markers};
use crate::Var;
use crate::case::Source;
use crate::subject::{Condition, cast, cast_mut};

fn condition<M: 'static, A: Clone + 'static>(
    holds: impl Fn(&M, A) -> bool + Send + Sync + 'static,
) -> Condition {
    Box::new(move |model, arguments| holds(cast(model), arguments.cast::<A>().clone()))
}

/// # Operations under `stm`
impl<S: Send + 'static, M: 'static, H, L> Spec<S, Stm<M>, H, L> {
    /// Adds an operation whose arguments depend on the model's state.
    ///
    /// `arguments` is called only in states that [`when`](Self::when) allows. The command may run
    /// in another state, after other threads' commands or after shrinking, so say with
    /// [`requires`](Self::requires) what must still be true there.
    #[track_caller]
    pub fn op_with<A, R, G>(
        self,
        name: &str,
        arguments: impl Fn(&M) -> G + 'static,
        run: impl Fn(H::Ref<'_>, A) -> R + Send + Sync + 'static,
    ) -> Spec<S, Stm<M>, H, (A, R)>
    where
        H: Access<S>,
        G: Strategy<Value = A> + 'static,
        A: Clone + Debug + Send + Sync + 'static,
        R: Debug + Send + Sync + 'static,
    {
        self.add(
            name,
            Source::dependent(arguments),
            called::<S, H, A, R>(run),
        )
    }
}

/// # The last operation, under `stm`
///
/// Conditions see the state before the command, and may be given more than once. Only
/// [`ensures`](Self::ensures) sees the result, since the rest also runs while a case is generated.
impl<S, M: 'static, H, A: Clone + 'static, R: 'static> Spec<S, Stm<M>, H, (A, R)> {
    /// A precondition on the state. Like all preconditions, it holds in every interleaving of
    /// every case that runs.
    pub fn when(mut self, holds: impl Fn(&M) -> bool + Send + Sync + 'static) -> Self {
        let when = &mut self.last().rules.when;
        when.push(Box::new(move |model| holds(cast(model))));
        self
    }

    /// A precondition on the state and the arguments.
    pub fn requires(mut self, holds: impl Fn(&M, A) -> bool + Send + Sync + 'static) -> Self {
        (self.last().rules.requires).push(condition(holds));
        self
    }

    /// The command blocks until this holds, and takes effect only then. Unlike a precondition, this
    /// keeps no case from running. It is a failure to return earlier, or to stay blocked.
    ///
    /// ```
    /// use std::sync::{Condvar, Mutex};
    ///
    /// racewatch::stm(<(Mutex<bool>, Condvar)>::default, false)
    ///     .op0("open", |(is_open, opened)| {
    ///         *is_open.lock().unwrap() = true;
    ///         opened.notify_all();
    ///     })
    ///     .returns(|model, ()| *model = true)
    ///     .op0("pass", |(is_open, opened)| {
    ///         drop(opened.wait_while(is_open.lock().unwrap(), |is_open| !*is_open));
    ///     })
    ///     .blocks_until(|model, ()| *model)
    /// #   .cases(5).tries(5)
    ///     .check();
    /// ```
    pub fn blocks_until(mut self, holds: impl Fn(&M, A) -> bool + Send + Sync + 'static) -> Self {
        (self.last().rules.blocks_until).push(condition(holds));
        self
    }

    /// The next state and the postcondition in one: does to the model what the operation does to
    /// the system, and returns what it must return.
    #[track_caller]
    pub fn returns(mut self, run: impl Fn(&mut M, A) -> R + Send + Sync + 'static) -> Self
    where
        R: Debug + PartialEq + Send + Sync,
    {
        let op = self.last();
        let name = &op.name;
        assert!(op.rules.returns.is_none(), "{name:?} has `returns` twice");
        op.same = Some(markers::same::<R>);
        op.rules.returns = Some(Box::new(move |model, arguments| {
            Box::new(run(cast_mut(model), arguments.cast::<A>().clone()))
        }));
        self
    }

    /// The next state. The [`Var`] stands for the command's result. It runs after `returns`.
    pub fn updates(mut self, update: impl Fn(&mut M, A, Var<R>) + Send + Sync + 'static) -> Self {
        (self.last().rules.updates).push(Box::new(move |model, arguments, step| {
            update(
                cast_mut(model),
                arguments.cast::<A>().clone(),
                Var::new(step),
            );
        }));
        self
    }

    /// A postcondition. It must return `false` rather than panic, as wrong orders are tried too.
    pub fn ensures(mut self, holds: impl Fn(&M, A, &R) -> bool + Send + Sync + 'static) -> Self {
        (self.last().rules.ensures).push(Box::new(move |model, arguments, result| {
            holds(cast(model), arguments.cast::<A>().clone(), result.cast())
        }));
        self
    }

    /// The command must panic exactly when this holds, and then leaves the state as it is.
    pub fn panics_when(mut self, holds: impl Fn(&M, A) -> bool + Send + Sync + 'static) -> Self {
        let op = self.last();
        op.may_panic = true;
        op.rules.panics_when.push(condition(holds));
        self
    }
}
