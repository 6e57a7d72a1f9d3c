//! Operations that are `async`, and their cancellation.

use std::fmt::Debug;

use proptest::strategy::{Just, Strategy};

use super::{Access, Judge, Spec, Stm};
use crate::case::Source;
use crate::subject::{Cancelled, Effect, Run, cast_mut};
use crate::task;

fn polled<S, H, A, R>(run: impl AsyncFn(H::Ref<'_>, A) -> R + Send + Sync + 'static) -> Run
where
    H: Access<S>,
    A: Clone + 'static,
    R: Debug + Send + Sync + 'static,
{
    Box::new(move |system, handle, arguments, cancel| {
        let future = run(H::reach(system, handle), arguments.cast::<A>().clone());
        match task::run(future, cancel) {
            Some(result) => Box::new(result),
            None => Box::new(Cancelled),
        }
    })
}

/// # Operations that are `async`
///
/// The command's thread polls the future, and is blocked while that is pending. No runtime is
/// involved, and the future need not be `Send`.
impl<S: Send + 'static, K, H, L> Spec<S, K, H, L> {
    /// [`op`](Self::op) for an `async` closure or function.
    ///
    /// ```
    /// racewatch::lin(|| {
    ///     let (sender, receiver) = tokio::sync::mpsc::channel(1);
    ///     (sender, Some(receiver))
    /// })
    /// .role("producer", 1, |(sender, _)| sender.clone())
    /// .async_op("send", 0..9u8, async |sender, v| sender.send(v).await)
    /// .role("consumer", 1, |(_, receiver)| receiver.take().unwrap())
    /// .async_op0("recv", async |receiver| receiver.recv().await)
    /// .cancel_safe()
    /// # .cases(5).tries(5)
    /// .check();
    /// ```
    #[track_caller]
    pub fn async_op<A, R>(
        self,
        name: &str,
        arguments: impl Strategy<Value = A> + 'static,
        run: impl AsyncFn(H::Ref<'_>, A) -> R + Send + Sync + 'static,
    ) -> Spec<S, K, H, (A, R)>
    where
        H: Access<S>,
        K: Judge<R>,
        A: Clone + Debug + Send + Sync + 'static,
        R: Debug + Send + Sync + 'static,
    {
        self.add(name, Source::fixed(arguments), polled::<S, H, A, R>(run))
            .asynchronous()
    }

    /// [`op0`](Self::op0) for an `async` closure or function.
    #[track_caller]
    pub fn async_op0<R>(
        self,
        name: &str,
        run: impl AsyncFn(H::Ref<'_>) -> R + Send + Sync + 'static,
    ) -> Spec<S, K, H, ((), R)>
    where
        H: Access<S>,
        K: Judge<R>,
        R: Debug + Send + Sync + 'static,
    {
        self.async_op(name, Just(()), async move |target, ()| run(target).await)
    }
}

/// # Operations that are `async`, under `stm`
impl<S: Send + 'static, M: 'static, H, L> Spec<S, Stm<M>, H, L> {
    /// [`op_with`](Self::op_with) for an `async` closure or function.
    #[track_caller]
    pub fn async_op_with<A, R, G>(
        self,
        name: &str,
        arguments: impl Fn(&M) -> G + 'static,
        run: impl AsyncFn(H::Ref<'_>, A) -> R + Send + Sync + 'static,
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
            polled::<S, H, A, R>(run),
        )
        .asynchronous()
    }
}

/// # Cancelling the last operation
///
/// With any of these, half of its commands are to be dropped at some `.await` at which they are
/// pending: at once, or when they have been woken. A cancelled command may always have done nothing.
impl<S, K, H, A, R> Spec<S, K, H, (A, R)> {
    fn asynchronous(mut self) -> Self {
        self.last().is_async = true;
        self
    }

    #[track_caller]
    fn allow(mut self, effect: Option<Effect>) -> Self {
        let op = self.last();
        let name = &op.name;
        assert!(
            op.is_async,
            "{name:?} is not `async`, and so cannot be cancelled"
        );
        if op.rules.cancelled.is_empty() {
            op.rules.cancelled.push(Effect::Nothing);
        }
        op.rules.cancelled.extend(effect);
        self
    }

    /// It is cancelled at times, and must then have done nothing.
    #[track_caller]
    pub fn cancel_safe(self) -> Self {
        self.allow(None)
    }

    /// It is cancelled at times, and may then have done all that it does, with its result lost.
    #[track_caller]
    pub fn cancel_may_complete(self) -> Self {
        self.allow(Some(Effect::All))
    }
}

/// # Cancelling the last operation, under `stm`
impl<S, M: 'static, H, A: Clone + 'static, R> Spec<S, Stm<M>, H, (A, R)> {
    /// It is cancelled at times, and may then have done this. Each call adds an alternative.
    ///
    /// `effect` is tried in every state that the command's preconditions allow, also where it blocks.
    #[track_caller]
    pub fn cancel_may(self, effect: impl Fn(&mut M, A) + Send + Sync + 'static) -> Self {
        self.allow(Some(Effect::Part(Box::new(move |model, arguments| {
            effect(cast_mut(model), arguments.cast::<A>().clone());
        }))))
    }
}
