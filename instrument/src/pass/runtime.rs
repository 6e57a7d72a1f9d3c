//! The runtime as a module sees it: its symbols, and small helpers around them.
//!
//! The C API cannot split a block. So whatever branches is written here as an `alwaysinline`
//! function, and the inliner does the splitting.

use std::iter;
use std::mem::offset_of;

use anyhow::Result;
use racewatch_abi::entry::{
    ENTER, ENTER_MISS, GROUP_SIZES, IN_C_CONVENTION, MAP, MISS_SIZES, PLAIN, PLAIN_ROUTINES,
    PREFIX, READ, READ_GROUP, READ_MISS, READ_PIECE, READ_SWEEP, RENEW, RENEWAL_SLOTS, RENEWALS,
    SITE_SLOT, THREAD, ThreadState, WRITE, WRITE_GROUP, WRITE_MISS, WRITE_PIECE, WRITE_SWEEP,
};
use racewatch_abi::shadow::MAP_SIZE;

use super::access::{Kind, UNCHECKED};
use super::plan::Check;
use super::{Output, Settings};
use crate::llvm::{Builder, Module, Opcode, Type, Value};

/// Refers to all else in the prelude, since LLVM links in only what is referred to.
const ROOTS: &str = "racewatch.roots";

/// The attributes of a helper. From LLVM 23 on it is inlined only into a function that has all its
/// features, so it claims none. `-march=native` may turn off some that the processor's name implies.
pub const INLINED: &str =
    r#"alwaysinline nounwind "target-cpu"="x86-64" "target-features"="-x87,-mmx,-sse,-fxsr""#;

pub struct Runtime<'m, 'c> {
    pub module: &'m Module<'c>,
    /// The shadow map.
    pub map: Value<'c>,
    /// The calling thread's [`ThreadState`].
    pub thread: Value<'c>,
}

impl<'m, 'c> Runtime<'m, 'c> {
    /// Adds the symbols and helpers to `module`.
    pub fn declare(module: &'m Module<'c>, settings: &Settings) -> Result<Self> {
        let text = plain_routines(module) + &prelude(settings.output, settings.inlines());
        module.absorb(module.context().parse_text(&text)?)?;
        let variable = |name| module.variable(name).expect("the prelude declares it");
        variable(ROOTS).delete();
        Ok(Self {
            module,
            map: variable(MAP),
            thread: variable(THREAD),
        })
    }

    fn helper(&self, builder: &Builder<'c>, name: &str, arguments: &[Value<'c>]) -> Value<'c> {
        let function = self.module.function(name);
        builder.call(function.expect("the prelude defines it"), arguments)
    }

    /// Pushes a frame with `flags`, and gives the depth from before.
    pub fn enter(&self, builder: &Builder<'c>, flags: usize) -> Value<'c> {
        let flags = self.module.context().word(flags as u64);
        self.helper(builder, "racewatch.enter", &[flags])
    }

    /// Has the runtime check an access, hit test and all.
    pub fn check(&self, builder: &Builder<'c>, kind: Kind, address: Value<'c>, size: Value<'c>) {
        let name = kind.choose(READ, WRITE);
        let void = self.module.context().void();
        call(self.module, builder, name, void, &[address, size]);
    }

    /// Has the runtime check the accesses of a loop, from two addresses and a pattern, all integers.
    pub fn sweep(&self, builder: &Builder<'c>, kind: Kind, operands: [Value<'c>; 3]) {
        let (name, context) = (kind.choose(READ_SWEEP, WRITE_SWEEP), self.module.context());
        call(self.module, builder, name, context.void(), &operands);
    }

    /// [`sweep`](Self::sweep) inside its loop, under a rare condition, which is the first operand.
    pub fn piece_if(&self, builder: &Builder<'c>, kind: Kind, operands: [Value<'c>; 4]) {
        let name = kind.choose("racewatch.read_piece_if", "racewatch.write_piece_if");
        self.helper(builder, name, &operands);
    }

    /// The stamp of the thread's epoch at this place.
    pub fn stamp(&self, builder: &Builder<'c>) -> Value<'c> {
        let field = offset_of!(ThreadState, stamp) as i64;
        builder.load_word(builder.offset(self.thread, field))
    }

    /// Says that new locals begin in some `bytes`, or else in the whole frame, while `slot` allows.
    pub fn renew(&self, builder: &Builder<'c>, slot: usize, bytes: Option<[Value<'c>; 2]>) {
        let slot = self.module.context().word((slot % RENEWAL_SLOTS) as u64);
        match bytes {
            Some([start, end]) => self.helper(builder, "racewatch.renew", &[start, end, slot]),
            None => self.helper(builder, "racewatch.renew_frame", &[slot]),
        };
    }

    /// [`check`](Self::check) under a condition: the operands are that, the address and the size.
    pub fn check_if(&self, builder: &Builder<'c>, kind: Kind, operands: [Value<'c>; 3]) {
        let name = kind.choose("racewatch.read_if", "racewatch.write_if");
        self.helper(builder, name, &operands);
    }

    /// Makes so many slots for sites, side by side.
    pub fn slots(&self, count: usize) -> Value<'c> {
        let zeros = iter::repeat_n(0, (count * SITE_SLOT).div_ceil(8));
        let slots =
            (self.module).define("racewatch.sites", self.module.context().words(zeros), false);
        slots.set_section(".bss.racewatch.sites");
        slots
    }

    /// Takes the slow path if the hit test has `missed`. One of the [`MISS_SIZES`] takes a `slot`.
    pub fn miss_if(
        &self,
        builder: &Builder<'c>,
        missed: Value<'c>,
        check: &Check<'c>,
        size: u64,
        slot: impl FnOnce() -> Value<'c>,
    ) {
        let (entry, address) = (
            check.access.kind.choose(READ_MISS, WRITE_MISS),
            check.access.address,
        );
        if MISS_SIZES.contains(&size) {
            self.helper(
                builder,
                &sized_helper(entry, check, size),
                &[missed, address, slot()],
            );
        } else {
            let operands = [missed, address, self.module.context().word(size)];
            self.helper(builder, &helper_of(entry), &operands);
        }
    }

    /// The same for a group: the operands are whether it has missed, its address and its bits.
    pub fn group_if(
        &self,
        builder: &Builder<'c>,
        operands: [Value<'c>; 3],
        check: &Check<'c>,
        size: u64,
    ) {
        let entry = check.access.kind.choose(READ_GROUP, WRITE_GROUP);
        self.helper(builder, &sized_helper(entry, check, size), &operands);
    }
}

/// The helper that calls `entry` under a condition.
fn helper_of(entry: &str) -> String {
    format!("racewatch.{}_if", &entry[PREFIX.len()..])
}

fn sized_helper(entry: &str, check: &Check<'_>, size: u64) -> String {
    let convention = if check.is_in_tight_loop {
        ""
    } else {
        IN_C_CONVENTION
    };
    helper_of(&format!("{entry}{size}{convention}"))
}

/// Calls an entry point of the runtime, such that its return address names this very place.
pub fn call<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    name: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
) -> Value<'c> {
    let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let function = module.function(name).unwrap_or_else(|| {
        let function = module.declare(name, result, &parameters);
        function.add_attribute("nonlazybind");
        function
    });
    let call = builder.call(function, arguments);
    call.add_attribute("nomerge");
    call.add_attribute("nounwind");
    call.forbid_tail_call();
    call
}

/// [`call`] just before an instruction, at its place in the source.
pub fn call_before<'c>(
    module: &Module<'c>,
    instruction: Value<'c>,
    name: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
) -> Value<'c> {
    let builder = Builder::before(module.context(), instruction, instruction.location());
    call(module, &builder, name, result, arguments)
}

/// Whether the instruction leaves its function, by a return or by unwinding on.
pub fn is_exit(instruction: &Value<'_>) -> bool {
    matches!(instruction.opcode(), Opcode::Return | Opcode::Resume)
}

/// Leads the calls of `memcpy` and its kin past the runtime's interceptors. It takes assembly, since
/// the code generator makes such calls of its own.
fn plain_routines(module: &Module<'_>) -> String {
    let is_libcs = |name: &&str| {
        // Calls that are not checked here, as those through a pointer, must reach the interceptor.
        let is_checked =
            |user: Value<'_>| user.callee_name() == *name && !user.has_metadata(UNCHECKED);
        let function = module.function(name);
        module.variable(name).is_none()
            && function.is_none_or(|f| !f.is_defined() && f.users().all(is_checked))
    };
    let alias = |name| format!("module asm \".set {name}, {PLAIN}{name}\"\n");
    PLAIN_ROUTINES
        .into_iter()
        .filter(is_libcs)
        .map(alias)
        .collect()
}

fn prelude(output: Output, inline: bool) -> String {
    let (local, model) = match output {
        Output::Executable => ("dso_local", "localexec"),
        Output::Shared => ("", "initialexec"),
    };
    let state = size_of::<ThreadState>();
    let mut text = format!(
        "@{MAP} = external {local} global [{MAP_SIZE} x i8], align 8
        @{THREAD} = external {local} thread_local({model}) global [{state} x i8], align 8
        declare ptr @llvm.returnaddress(i32)
        !0 = !{{!\"branch_weights\", i32 1, i32 100000}}
        "
    );
    let (access, sweep) = (
        "ptr %address, i64 %size",
        "i64 %start, i64 %end, i64 %pattern",
    );
    let mut helpers = Vec::new();
    for [check, miss, group, piece] in [
        [READ, READ_MISS, READ_GROUP, READ_PIECE],
        [WRITE, WRITE_MISS, WRITE_GROUP, WRITE_PIECE],
    ] {
        helpers.push((check.to_owned(), access, false));
        helpers.push((miss.to_owned(), access, true));
        helpers.push((piece.to_owned(), sweep, true));
        for convention in ["", IN_C_CONVENTION] {
            let sized = |size| {
                (
                    format!("{miss}{size}{convention}"),
                    "ptr %address, ptr %slot",
                    true,
                )
            };
            helpers.extend(MISS_SIZES.map(sized));
            let sized = |size| {
                (
                    format!("{group}{size}{convention}"),
                    "ptr %address, i64 %bits",
                    true,
                )
            };
            helpers.extend(GROUP_SIZES.map(sized));
        }
    }
    let others = [
        "racewatch.enter",
        "racewatch.renew",
        "racewatch.renew_frame",
    ];
    let mut roots: Vec<_> = [MAP, THREAD]
        .iter()
        .chain(&others)
        .map(|it| it.to_string())
        .collect();
    for (entry, parameters, is_rare) in helpers {
        let helper = helper_of(&entry);
        text += &conditional_call(output, &helper, &entry, parameters, is_rare);
        roots.push(helper);
    }
    let (count, roots) = (roots.len(), roots.join(", ptr @"));
    text += &format!("@{ROOTS} = global [{count} x ptr] [ptr @{roots}]\n");
    text += &renewals(output);
    text + &if inline {
        inline_enter()
    } else {
        called_enter()
    }
}

/// What stands before and after the declaration of an entry point.
///
/// A call through the GOT has its target hoisted out of loops, where it costs a register. But a
/// library needs it: the loader's lazy binding does not keep to `preserve_most`.
fn binding(output: Output) -> (&'static str, &'static str) {
    match output {
        Output::Executable => ("dso_local", ""),
        Output::Shared => ("", "nonlazybind"),
    }
}

fn conditional_call(
    output: Output,
    helper: &str,
    entry: &str,
    parameters: &str,
    is_rare: bool,
) -> String {
    let (local, binding) = binding(output);
    // `cold` also lets the code generator sink the address's computation into the slow path.
    let (convention, weights, cold) = match is_rare {
        true if entry.ends_with(IN_C_CONVENTION) => ("", ", !prof !0", "cold"),
        true => ("preserve_mostcc", ", !prof !0", "cold"),
        false => ("", "", ""),
    };
    format!(
        "declare {local} {convention} void @{entry}({parameters}) nounwind {binding}
        define internal void @{helper}(i1 %test, {parameters}) {INLINED} {{
            br i1 %test, label %call, label %done{weights}
        call:
            notail call {convention} void @{entry}({parameters}) nomerge nounwind {cold}
            br label %done
        done:
            ret void
        }}
        "
    )
}

fn renewals(output: Output) -> String {
    let (local, binding) = binding(output);
    let helper = |name: &str, parameters: &str, bounds: &str| {
        format!(
            "define internal void @racewatch.{name}({parameters} i64 %slot) {INLINED} {{
                %counter = getelementptr i8, ptr @{RENEWALS}, i64 %slot
                %left = load i8, ptr %counter
                %test = icmp ne i8 %left, 0
                br i1 %test, label %call, label %done, !prof !0
            call:
                {bounds}
                notail call preserve_mostcc void @{RENEW}(ptr %start, ptr %end, i64 %slot)
                    nomerge nounwind cold
                br label %done
            done:
                ret void
            }}
            "
        )
    };
    let frame = "%start = call ptr @llvm.stacksave.p0()
        %end = call ptr @llvm.addressofreturnaddress.p0()";
    format!(
        "@{RENEWALS} = external {local} global [{RENEWAL_SLOTS} x i8]
        declare {local} preserve_mostcc void @{RENEW}(ptr, ptr, i64) nounwind {binding}
        declare ptr @llvm.stacksave.p0()
        declare ptr @llvm.addressofreturnaddress.p0()
        "
    ) + &helper("renew", "ptr %start, ptr %end,", "")
        + &helper("renew_frame", "", frame)
}

fn called_enter() -> String {
    format!(
        "declare i64 @{ENTER}(ptr) nounwind nonlazybind
        define internal i64 @racewatch.enter(i64 %flags) {INLINED} {{
            %address = call ptr @llvm.returnaddress(i32 0)
            %caller = getelementptr i8, ptr %address, i64 %flags
            %depth = notail call i64 @{ENTER}(ptr %caller) nomerge nounwind
            ret i64 %depth
        }}
        "
    )
}

/// The stores are volatile to keep their order: a signal handler must find the frame taken.
fn inline_enter() -> String {
    let field = |offset| format!("getelementptr (i8, ptr @{THREAD}, i64 {offset})");
    let depth = field(offset_of!(ThreadState, depth));
    let capacity = field(offset_of!(ThreadState, capacity));
    let frames = field(offset_of!(ThreadState, frames));
    format!(
        "declare preserve_mostcc void @{ENTER_MISS}(ptr) nounwind nonlazybind
        define internal i64 @racewatch.enter(i64 %flags) {INLINED} {{
            %address = call ptr @llvm.returnaddress(i32 0)
            %caller = getelementptr i8, ptr %address, i64 %flags
            %depth = load i64, ptr {depth}, align 8
            %capacity = load i64, ptr {capacity}, align 8
            %full = icmp uge i64 %depth, %capacity
            br i1 %full, label %grow, label %push, !prof !0
        push:
            %deeper = add i64 %depth, 1
            store volatile i64 %deeper, ptr {depth}, align 8
            %frames = load volatile ptr, ptr {frames}, align 8
            %frame = getelementptr ptr, ptr %frames, i64 %depth
            store volatile ptr %caller, ptr %frame, align 8
            br label %done
        grow:
            notail call preserve_mostcc void @{ENTER_MISS}(ptr %caller) nomerge nounwind cold
            br label %done
        done:
            ret i64 %depth
        }}
        "
    )
}
