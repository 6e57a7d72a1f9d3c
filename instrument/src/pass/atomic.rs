//! Replaces atomic operations by calls, in which the runtime performs them.
//!
//! The calls have no attribute that limits their effects, so no access moves across one.

use anyhow::{Result, bail, ensure};
use racewatch_abi::atomic::{Descriptor, Order, Update};
use racewatch_abi::entry::{
    ATOMIC_COMPARE_EXCHANGE, ATOMIC_LOAD, ATOMIC_STORE, ATOMIC_UPDATE, COMPILER_FENCE, FENCE,
};

use super::runtime::{Runtime, call};
use super::{Language, access, roles};
use crate::llvm::{Builder, Cast, Module, Opcode, Predicate, Type, Value};

pub fn replace<'c>(
    runtime: &Runtime<'_, 'c>,
    instruction: Value<'c>,
    language: Language,
) -> Result<()> {
    let (module, opcode) = (runtime.module, instruction.opcode());
    let context = module.context();
    let builder = &Builder::before(context, instruction, access::location(instruction));
    let order = order(instruction.ordering());
    if opcode == Opcode::Fence {
        let order = context.int(32).constant(order as u64);
        let name = match instruction.is_single_thread() {
            true => COMPILER_FENCE,
            false => FENCE,
        };
        call(module, builder, name, context.void(), &[order]);
        instruction.erase(None);
        return Ok(());
    }

    let operand = |index| instruction.operand(index);
    let (address, ty) = match opcode {
        Opcode::Load => (operand(0), instruction.ty()),
        Opcode::Store => (operand(1), operand(0).ty()),
        _ => (operand(0), operand(1).ty()),
    };
    ensure!(
        address.ty().is_plain_pointer(),
        "an atomic operation outside the ordinary address space is not supported"
    );
    let values = Values::new(module, builder, ty)?;
    let role = roles::of(context, instruction).map_or(0, |role| role.encode());
    let perform = |name, result, descriptor: Descriptor, operands: &[Value<'c>]| {
        let descriptor = context
            .int(32)
            .constant((descriptor.encode() | role).into());
        let arguments = [&[address, descriptor], operands].concat();
        call(module, builder, name, result, &arguments)
    };
    let (wide, mut descriptor) = (context.int(128), Descriptor::new(values.size, order));
    descriptor.one_size = language == Language::Rust;
    let result = match opcode {
        Opcode::Load => Some(values.narrow(perform(ATOMIC_LOAD, wide, descriptor, &[]))),
        Opcode::Store => {
            perform(
                ATOMIC_STORE,
                context.void(),
                descriptor,
                &[values.widen(operand(0))],
            );
            None
        }
        Opcode::ReadModifyWrite => {
            descriptor.update = update(instruction.update())?;
            let old = perform(ATOMIC_UPDATE, wide, descriptor, &[values.widen(operand(1))]);
            Some(values.narrow(old))
        }
        _ => {
            descriptor.failure = self::order(instruction.failure_ordering());
            descriptor.weak = instruction.is_weak();
            let operands = [values.widen(operand(1)), values.widen(operand(2))];
            let old = perform(ATOMIC_COMPARE_EXCHANGE, wide, descriptor, &operands);
            let succeeded = builder.compare(Predicate::Equal, old, operands[0]);
            Some(builder.structure(instruction.ty(), &[values.narrow(old), succeeded]))
        }
    };
    instruction.erase(result);
    Ok(())
}

/// Converts between the type of an operation and the `i128` in which its values travel.
struct Values<'a, 'c> {
    builder: &'a Builder<'c>,
    ty: Type<'c>,
    size: u8,
}

impl<'a, 'c> Values<'a, 'c> {
    fn new(module: &Module<'c>, builder: &'a Builder<'c>, ty: Type<'c>) -> Result<Self> {
        let size = module.store_size(ty);
        ensure!(
            matches!(size, 1 | 2 | 4 | 8 | 16),
            "an atomic operation on {size} bytes is not supported"
        );
        ensure!(
            !ty.lanes().is_some_and(|(_, lane)| lane.is_plain_pointer()),
            "an atomic operation on a vector of pointers is not supported"
        );
        let size = size as u8;
        Ok(Self { builder, ty, size })
    }

    fn bits(&self) -> u32 {
        u32::from(self.size) * 8
    }

    fn widen(&self, value: Value<'c>) -> Value<'c> {
        let cast = match self.ty.is_plain_pointer() {
            true => Cast::PointerToInteger,
            false => Cast::Bits,
        };
        let integer = self.builder.context().int(self.bits());
        (self.builder).resize(self.builder.cast(cast, value, integer), 128, false)
    }

    fn narrow(&self, value: Value<'c>) -> Value<'c> {
        let cast = match self.ty.is_plain_pointer() {
            true => Cast::IntegerToPointer,
            false => Cast::Bits,
        };
        (self.builder).cast(
            cast,
            self.builder.resize(value, self.bits(), false),
            self.ty,
        )
    }
}

/// "Unordered" counts as relaxed.
fn order(ordering: &str) -> Order {
    match ordering {
        "acquire" => Order::Acquire,
        "release" => Order::Release,
        "acq_rel" => Order::AcqRel,
        "seq_cst" => Order::SeqCst,
        _ => Order::Relaxed,
    }
}

fn update(operation: Option<&str>) -> Result<Update> {
    Ok(match operation {
        Some("xchg") => Update::Swap,
        Some("add") => Update::Add,
        Some("sub") => Update::Sub,
        Some("and") => Update::And,
        Some("nand") => Update::Nand,
        Some("or") => Update::Or,
        Some("xor") => Update::Xor,
        Some("max") => Update::SignedMax,
        Some("min") => Update::SignedMin,
        Some("umax") => Update::UnsignedMax,
        Some("umin") => Update::UnsignedMin,
        Some(other) => bail!("the atomic operation `{other}` is not supported"),
        None => bail!("an atomic operation is newer than this racewatch"),
    })
}
