//! The description of an API, and the marker types that keep its closures well typed.

mod futures;
mod markers;
mod model;
mod settings;

use std::fmt::Debug;
use std::hash::Hash;
use std::marker::PhantomData;
use std::panic::Location;

use proptest::strategy::{Just, Strategy};

use crate::campaign::Campaign;
use crate::case::Source;
use crate::subject::{self, Op, Role, Rules, Run, State, Subject, cast, cast_mut};
use crate::{Failure, Summary};
pub use markers::{Access, Judge, Lin, Own, Shared, Stm};
pub(crate) use settings::Settings;

/// The description of an API, and of how to test it. [`lin`] and [`stm`] start one.
///
/// `S` is the system under test. The other parameters are inferred: `K` says what judges the
/// results, `H` what the next operations get as their first argument, and `L` holds the argument
/// and result types of the last operation, to which methods such as [`weight`](Self::weight) apply.
///
/// Methods panic when a description makes no sense, such as one with two operations of one name.
#[must_use = "nothing is tested until `check` is called"]
pub struct Spec<S, K = Lin, H = Shared, L = ()> {
    subject: Subject,
    /// The arguments of each operation. Strategies need not be `Send`, so they stay apart.
    sources: Vec<Source>,
    settings: Settings,
    types: PhantomData<(S, K, H, L)>,
}

/// Describes a system that is its own specification: the results of a case must be those that a
/// fresh system gives for the same commands in some sequential order.
///
/// On one thread, the results must therefore depend on nothing but the commands before them.
/// A command may block, and may stay blocked if it would in such an order too.
///
/// ```
/// use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
///
/// racewatch::lin(AtomicU8::default)
///     .op("add", 0..9u8, |n, by| n.fetch_add(by, SeqCst))
///     .op0("load", |n| n.load(SeqCst))
/// #   .cases(5).tries(5)
///     .check();
/// ```
pub fn lin<S: Send + 'static>(create: impl Fn() -> S + Send + Sync + 'static) -> Spec<S> {
    Spec::new(create, None)
}

/// Describes a system with a model, whose first state is `model`: the results of a case must be
/// those that the model allows in some sequential order.
///
/// States with the same hash count as one, so `Hash` must cover all of the model.
///
/// ```
/// use std::sync::Mutex;
///
/// racewatch::stm(|| Mutex::new(Vec::new()), Vec::new())
///     .op("push", 0..9u8, |stack, v| stack.lock().unwrap().push(v))
///     .returns(|model, v| model.push(v))
///     .op0("pop", |stack| stack.lock().unwrap().pop())
///     .returns(|model, ()| model.pop())
/// #   .cases(5).tries(5)
///     .check();
/// ```
pub fn stm<S, M>(create: impl Fn() -> S + Send + Sync + 'static, model: M) -> Spec<S, Stm<M>>
where
    S: Send + 'static,
    M: Clone + Debug + Hash + Send + Sync + 'static,
{
    Spec::new(create, Some(Box::new(model)))
}

fn called<S, H, A, R>(run: impl Fn(H::Ref<'_>, A) -> R + Send + Sync + 'static) -> Run
where
    H: Access<S>,
    A: Clone + 'static,
    R: Debug + Send + Sync + 'static,
{
    Box::new(move |system, handle, arguments, _| {
        Box::new(run(H::reach(system, handle), arguments.cast::<A>().clone()))
    })
}

/// # Operations and roles
impl<S: Send + 'static, K, H, L> Spec<S, K, H, L> {
    fn new(create: impl Fn() -> S + Send + Sync + 'static, model: Option<Box<dyn State>>) -> Self {
        Self {
            subject: Subject {
                create: Box::new(move || Box::new(create())),
                cleanup: None,
                model,
                state: None,
                roles: Vec::new(),
                threads: Vec::new(),
                ops: Vec::new(),
            },
            sources: Vec::new(),
            settings: Settings::default(),
            types: PhantomData,
        }
    }

    fn retype<H2, L2>(self) -> Spec<S, K, H2, L2> {
        Spec {
            subject: self.subject,
            sources: self.sources,
            settings: self.settings,
            types: PhantomData,
        }
    }

    /// Adds an operation. `arguments` is a proptest strategy; for several, use a tuple of them.
    ///
    /// `run` gets `&S`, or after [`role`](Self::role) the thread's handle as `&mut`.
    #[track_caller]
    pub fn op<A, R>(
        self,
        name: &str,
        arguments: impl Strategy<Value = A> + 'static,
        run: impl Fn(H::Ref<'_>, A) -> R + Send + Sync + 'static,
    ) -> Spec<S, K, H, (A, R)>
    where
        H: Access<S>,
        K: Judge<R>,
        A: Clone + Debug + Send + Sync + 'static,
        R: Debug + Send + Sync + 'static,
    {
        self.add(name, Source::fixed(arguments), called::<S, H, A, R>(run))
    }

    /// Adds an operation without arguments.
    #[track_caller]
    pub fn op0<R>(
        self,
        name: &str,
        run: impl Fn(H::Ref<'_>) -> R + Send + Sync + 'static,
    ) -> Spec<S, K, H, ((), R)>
    where
        H: Access<S>,
        K: Judge<R>,
        R: Debug + Send + Sync + 'static,
    {
        self.op(name, Just(()), move |target, ()| run(target))
    }

    #[track_caller]
    fn add<A, R>(mut self, name: &str, source: Source, run: Run) -> Spec<S, K, H, (A, R)>
    where
        K: Judge<R>,
    {
        let role = self.subject.roles.len().checked_sub(1);
        let is_new = |op: &Op| op.name != name || op.role != role;
        let ops = &mut self.subject.ops;
        assert!(ops.iter().all(is_new), "two operations are named {name:?}");
        ops.push(Op {
            name: name.to_owned(),
            role,
            weight: 1,
            run,
            is_async: false,
            same: K::SAME,
            may_panic: false,
            rules: Rules::default(),
        });
        self.sources.push(source);
        self.retype()
    }

    /// Adds `threads` threads, which alone run the operations that follow, up to the next role.
    ///
    /// `deal` takes each thread's handle from a fresh system. Neither need be `Sync`. Operations
    /// that come before the first role are for all threads.
    ///
    /// ```
    /// racewatch::lin(|| {
    ///     let (sender, receiver) = std::sync::mpsc::channel();
    ///     (sender, Some(receiver))
    /// })
    /// .role("producer", 1, |(sender, _)| sender.clone())
    /// .op("send", 0..9u8, |sender, v| sender.send(v))
    /// .role("consumer", 1, |(_, receiver)| receiver.take().unwrap())
    /// .op0("try_recv", |receiver| receiver.try_recv())
    /// # .cases(5).tries(5)
    /// .check();
    /// ```
    #[track_caller]
    pub fn role<T: Send + 'static>(
        mut self,
        name: &str,
        threads: usize,
        deal: impl Fn(&mut S) -> T + Send + Sync + 'static,
    ) -> Spec<S, K, Own<T>> {
        let roles = &mut self.subject.roles;
        assert!(threads > 0, "the role {name:?} needs at least one thread");
        let is_new = roles.iter().all(|role| role.name != name);
        assert!(is_new, "two roles are named {name:?}");
        roles.push(Role {
            name: name.to_owned(),
            threads,
            deal: Box::new(move |system| Box::new(deal(cast_mut(system)))),
        });
        self.retype()
    }

    /// Ends the last operation, which leaves a type that a function can name: `Spec<S>` for [`lin`],
    /// and `Spec<S, Stm<M>>` for [`stm`]. Nothing else needs it.
    pub fn build(self) -> Spec<S, K, H> {
        self.retype()
    }

    /// Runs once for each system, after its handles are dropped and before it is.
    ///
    /// It also runs while threads are blocked in the system, and may release them. If they stay,
    /// the system is not dropped. So remove files here, and free memory in `Drop`.
    pub fn cleanup(mut self, cleanup: impl Fn(&S) + Send + Sync + 'static) -> Self {
        self.subject.cleanup = Some(Box::new(move |system| cleanup(cast(system))));
        self
    }
}

/// # The last operation
impl<S, K, H, A, R> Spec<S, K, H, (A, R)> {
    fn last(&mut self) -> &mut Op {
        self.subject.ops.last_mut().expect("`L` is an operation's")
    }

    /// Makes it `weight` times as frequent. With 0 it is never chosen.
    pub fn weight(mut self, weight: u32) -> Self {
        self.last().weight = weight;
        self
    }
}

/// # The last operation, under `lin`
impl<S, H, A, R> Spec<S, Lin, H, (A, R)> {
    /// Its result is shown, but any will do.
    pub fn ignore_result(mut self) -> Self {
        self.last().same = None;
        self
    }

    /// A panic is one of its results, and is compared by its message. Otherwise it is a failure.
    pub fn may_panic(mut self) -> Self {
        self.last().may_panic = true;
        self
    }
}

/// # Long cases under `lin`
impl<S: Sync + 'static, H, L> Spec<S, Lin, H, L> {
    /// Tells which state the system is in, so that the checker can merge orders that lead to the
    /// same one. All that later results depend on must be in it.
    ///
    /// This matters only when branches are long. [`Summary::undecided`] shows the need.
    pub fn state<T: Hash>(mut self, state: impl Fn(&S) -> T + Send + Sync + 'static) -> Self {
        self.subject.state = Some(Box::new(move |system| subject::key(&state(cast(system)))));
        self
    }
}

/// # Running
impl<S, K, H, L> Spec<S, K, H, L> {
    /// Tries the saved regressions and then new cases, and prints the [`Summary`].
    ///
    /// # Panics
    ///
    /// With the [`Failure`], if there is one. It is saved as a regression first.
    #[track_caller]
    pub fn check(self) -> Summary {
        match self.campaign().check(Location::caller()) {
            Ok(summary) => {
                eprintln!("{summary}");
                summary
            }
            Err(failure) => panic!("{failure}"),
        }
    }

    /// A negative test: prints and returns the failure that must be found.
    ///
    /// # Panics
    ///
    /// If none is found. A race that changes no result is found only in [`Mode::Search`].
    ///
    /// [`Mode::Search`]: crate::Mode::Search
    #[track_caller]
    pub fn check_fails(self) -> Failure {
        match self.run() {
            Ok(summary) => panic!("a failure was expected, and none was found\n{summary}"),
            Err(failure) => {
                eprintln!("{failure}");
                failure
            }
        }
    }

    /// Tries new cases, and returns what came of it. Regressions are neither read nor saved.
    #[track_caller]
    pub fn run(self) -> Result<Summary, Failure> {
        self.campaign().run()
    }

    #[track_caller]
    fn campaign(self) -> Campaign {
        let mut subject = self.subject;
        let unnamed = if subject.roles.is_empty() { 2 } else { 0 };
        let roles = subject.roles.iter().enumerate();
        subject.threads = (roles.flat_map(|(index, role)| vec![Some(index); role.threads]))
            .chain(vec![None; self.settings.threads.unwrap_or(unnamed)])
            .collect();
        assert!(!subject.threads.is_empty(), "there must be a thread");
        for thread in 0..subject.threads.len() {
            let is_its = |op: &Op| op.weight > 0 && subject.may_run(thread, op);
            let name = subject.thread_name(thread);
            assert!(subject.ops.iter().any(is_its), "{name:?} has no operation");
        }
        Campaign::new(subject, self.sources, self.settings)
    }
}
