//! Tells the runtime of async tasks, and lets it send one back to its executor's queue.
//!
//! It runs before the optimiser. rustc has inlined small functions by then, so it relies on those
//! that are large or are called through a table. `racewatch_abi::tasks` has the protocol.

mod body;
mod names;

use racewatch_abi::tasks::{
    BARRIER, BLOCK_ON, BRANCH, COMBINE, END, ENTER, EXPECT, LEAVE, OFFER, POSTPONED, REACT, SEED,
    SPAWN, WAKE, YIELD,
};

use super::runtime::{call, call_before, is_exit};
use crate::llvm::{Builder, Cast, Location, Module, Opcode, Predicate, Value};
use names::Role;

pub fn announce(module: &Module<'_>) {
    let functions: Vec<_> = module.functions().filter(|it| it.is_defined()).collect();
    for function in functions {
        if names::is_async_executors(function) {
            fence_exchanges(module, function);
        }
        if let Some(role) = Role::of(function) {
            // One that does not look as we expect is left alone, which the runtime finds out.
            Hooks::new(module, function).insert(role);
        }
    }
}

/// async-executor queues a task, and then tries to exchange the flag that says that a thread will look. The
/// language lets that fail on a stale value, so the wake-up is lost. That is no fault of its user's.
fn fence_exchanges(module: &Module<'_>, function: Value<'_>) {
    let exchanges = function.instructions().filter(|it| {
        it.opcode() == Opcode::CompareExchange || it.callee_name().contains("compare_exchange")
    });
    for exchange in exchanges.collect::<Vec<_>>() {
        call_before(module, exchange, BARRIER, module.context().void(), &[]);
    }
}

/// One function, as it was before any hook.
struct Hooks<'m, 'c> {
    module: &'m Module<'c>,
    function: Value<'c>,
    parameters: Vec<Value<'c>>,
    exits: Vec<Value<'c>>,
    /// The place of its beginning.
    location: Option<Location<'c>>,
}

impl<'m, 'c> Hooks<'m, 'c> {
    fn new(module: &'m Module<'c>, function: Value<'c>) -> Self {
        let first = function.instructions().find_map(Value::location);
        Self {
            module,
            function,
            parameters: function.parameters().collect(),
            exits: function.instructions().filter(is_exit).collect(),
            location: std::iter::successors(first, |it| it.inlined_at()).last(),
        }
    }

    fn insert(&self, role: Role) -> Option<()> {
        let (context, void) = (self.module.context(), self.module.context().void());
        let number = |number: u32| context.int(32).constant(number.into());
        match role {
            Role::Body(flags) => body::announce(self, flags)?,
            Role::Combines(kind) => self.surround(COMBINE, &[number(kind as u32)])?,
            Role::Makes(executor) => {
                for exit in self.returns() {
                    let made = exit.operands().next()?;
                    let builder = Builder::before(context, exit, exit.location());
                    let task = match made.ty().to_string().as_str() {
                        "ptr" => made,
                        // A `Runnable` and a `Task`, which point to the same.
                        "{ ptr, ptr }" => builder.result(made, 0),
                        _ => return None,
                    };
                    let arguments = [task, number(executor as u32)];
                    call(self.module, &builder, SPAWN, void, &arguments);
                }
            }
            Role::Runs => self.leave_at_exits(self.at_start(ENTER, &[self.only_pointer()?])?),
            Role::Polls => self.offer_with_context()?,
            Role::RunsAndPolls => self.offer_with_schedule()?,
            Role::Ends => self.tell_at_start(END, &[self.first_pointer()?])?,
            Role::Yields => self.tell_at_start(YIELD, &[])?,
            Role::Reacts => self.surround(REACT, &[])?,
            Role::Wakes => self.tell_at_start(WAKE, &[self.only_pointer()?])?,
            Role::BlocksOn(flags) => {
                self.leave_at_exits(self.at_start(BLOCK_ON, &[number(flags)])?)
            }
            Role::Spawns => self.surround(EXPECT, &[])?,
            Role::DrawsBranch { is_first } => self.replace_branch(number(is_first.into()))?,
            Role::DrawsSeed => self.replace_seed()?,
        }
        Some(())
    }

    fn returns(&self) -> impl Iterator<Item = Value<'c>> {
        (self.exits.iter().copied()).filter(|exit| exit.opcode() == Opcode::Return)
    }

    fn returns_a_bit(&self) -> bool {
        let is_bit = |value: Value<'c>| value.ty().bits() == Some(1);
        (self.returns()).all(|exit| exit.operands().next().is_some_and(is_bit))
    }

    fn first_pointer(&self) -> Option<Value<'c>> {
        self.parameters.first().copied().filter(is_pointer)
    }

    fn only_pointer(&self) -> Option<Value<'c>> {
        self.first_pointer().filter(|_| self.parameters.len() == 1)
    }

    fn start(&self) -> Option<Builder<'c>> {
        let first = (self.function.instructions()).find(|it| it.opcode() != Opcode::Alloca)?;
        Some(Builder::before(self.module.context(), first, self.location))
    }

    /// Calls an entry point that returns a word.
    fn at_start(&self, name: &str, arguments: &[Value<'c>]) -> Option<Value<'c>> {
        let word = self.module.context().int(64);
        Some(call(self.module, &self.start()?, name, word, arguments))
    }

    fn tell_at_start(&self, name: &str, arguments: &[Value<'c>]) -> Option<()> {
        let void = self.module.context().void();
        call(self.module, &self.start()?, name, void, arguments);
        Some(())
    }

    /// Calls an entry point with the `first` arguments and then 1 at the start, and 0 at each return.
    fn surround(&self, name: &str, first: &[Value<'c>]) -> Option<()> {
        let context = self.module.context();
        let [ends, begins] = [0, 1].map(|it| [first, &[context.int(32).constant(it)]].concat());
        self.tell_at_start(name, &begins)?;
        for exit in self.returns() {
            call_before(self.module, exit, name, context.void(), &ends);
        }
        Some(())
    }

    fn leave_at_exits(&self, token: Value<'c>) {
        for &exit in &self.exits {
            call_before(
                self.module,
                exit,
                LEAVE,
                self.module.context().void(),
                &[token],
            );
        }
    }

    /// Gives the function a new beginning, in which `ask` builds the runtime's answer. Returns that,
    /// and the empty block that runs in place of the function if it is [`POSTPONED`].
    fn divert(
        &self,
        ask: impl FnOnce(&Builder<'c>) -> Value<'c>,
    ) -> Option<(Value<'c>, Builder<'c>)> {
        let (context, entry) = (self.module.context(), self.function.blocks().next()?);
        let allocas = entry
            .instructions()
            .filter(|it| it.opcode() == Opcode::Alloca);
        let allocas: Vec<_> = allocas.collect();
        let start = Builder::at_end(context, entry.new_before(context), None);
        allocas.into_iter().for_each(|alloca| start.take(alloca));
        let start = Builder::at_end(context, self.function.blocks().next()?, self.location);
        let (answer, instead) = (ask(&start), entry.new_before(context));
        let is_postponed = start.compare(Predicate::Equal, answer, context.word(POSTPONED));
        start.branch(is_postponed, [instead, entry]);
        Some((answer, Builder::at_end(context, instead, self.location)))
    }

    /// For a function that takes a `Context` last, and returns a `Poll<()>`.
    fn offer_with_context(&self) -> Option<()> {
        let (module, context) = (self.module, self.module.context());
        let waker = self.parameters.last().copied().filter(is_pointer);
        let waker = waker.filter(|_| self.returns_a_bit())?;
        let (_, instead) =
            self.divert(|start| call(module, start, OFFER, context.int(64), &[waker]))?;
        let pending = context.int(1).constant(1);
        instead.finish(pending);
        Some(())
    }

    /// For async-task's `run`, which queues a task that has yielded by a call of `schedule`.
    fn offer_with_schedule(&self) -> Option<()> {
        let (module, context) = (self.module, self.module.context());
        let task = self.only_pointer().filter(|_| self.returns_a_bit())?;
        let calls = self.function.instructions().filter(|it| it.is_call());
        let schedule = calls
            .map(Value::callee)
            .find(|&it| names::is_schedule(it))?;
        let flags = schedule.parameters().skip(1);
        let flags = flags.map(|it| it.ty().bits().map(|_| it.ty().constant(0)));
        let arguments: Vec<_> = [Some(task)]
            .into_iter()
            .chain(flags)
            .collect::<Option<_>>()?;
        let mut token = None;
        let (_, instead) = self.divert(|start| {
            token = Some(call(module, start, ENTER, context.int(64), &[task]));
            let null = start.cast(Cast::IntegerToPointer, context.word(0), task.ty());
            call(module, start, OFFER, context.int(64), &[null])
        })?;
        instead.call(schedule, &arguments);
        call(module, &instead, LEAVE, context.void(), &[token?]);
        instead.finish(context.int(1).constant(0));
        self.leave_at_exits(token?);
        Some(())
    }

    /// For a function that returns a number below its one parameter.
    fn replace_branch(&self, is_first: Value<'c>) -> Option<()> {
        let &[count] = &self.parameters[..] else {
            return None;
        };
        let (context, bits) = (self.module.context(), count.ty().bits()?);
        for exit in self.returns() {
            let drawn = exit.operands().next().filter(|it| it.ty() == count.ty())?;
            let builder = Builder::before(context, exit, exit.location());
            let [count, drawn] = [count, drawn].map(|it| builder.resize(it, 64, false));
            let arguments = [count, drawn, is_first];
            let chosen = call(self.module, &builder, BRANCH, context.int(64), &arguments);
            exit.set_operand(0, builder.resize(chosen, bits, false));
        }
        Some(())
    }

    /// For a function that returns an `Option<u64>`.
    fn replace_seed(&self) -> Option<()> {
        let context = self.module.context();
        for exit in self.returns() {
            let is_pair = |it: &Value<'c>| it.ty().to_string() == "{ i64, i64 }";
            let option = exit.operands().next().filter(is_pair)?;
            let builder = Builder::before(context, exit, exit.location());
            let [tag, drawn] = [0, 1].map(|index| builder.result(option, index));
            let seed = call(self.module, &builder, SEED, context.int(64), &[drawn]);
            exit.set_operand(0, builder.structure(option.ty(), &[tag, seed]));
        }
        Some(())
    }
}

fn is_pointer(value: &Value<'_>) -> bool {
    value.ty().is_plain_pointer()
}
