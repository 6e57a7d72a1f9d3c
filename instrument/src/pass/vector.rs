//! Vector accesses that are no plain load or store: masked, gathered and non-temporal ones.

use super::access::{self, Kind};
use super::runtime::Runtime;
use crate::llvm::{Binary, Builder, Cast, Module, Predicate, Value};

/// The kind and size of the access, if `call` accesses all bytes at its first argument.
pub fn whole_access<'c>(module: &Module<'c>, call: Value<'c>) -> Option<(Kind, u64)> {
    if let Some(name) = call.callee_name().strip_prefix("llvm.x86.") {
        let is_one_of = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
        if is_one_of(&["sse3.ldu.dq", "avx.ldu.dq", "movrs", "avx10.vmovrs"]) {
            return Some((Kind::Read, module.store_size(call.ty())));
        }
        let stores = is_one_of(&["directstore", "mmx.movnt.dq"]);
        return stores.then(|| (Kind::Write, module.store_size(call.operand(1).ty())));
    }
    // `core::arch` writes each non-temporal store as one instruction, `movnt… [address], value`.
    let text = call.callee().as_assembly()?.trim();
    let (mnemonic, operands) = text.split_once(char::is_whitespace)?;
    let suffix = mnemonic.trim_start_matches('v').strip_prefix("movnt")?;
    let (target, source) = operands.split_once(',')?;
    let fits = matches!(target.trim(), "[$0]" | "[${0}]" | "[${0:q}]")
        && !source.contains(['\n', ';'])
        && call.argument_count() == 2
        && call.ty() == module.context().void();
    fits.then(|| match suffix {
        "ss" => (Kind::Write, 4),
        "sd" => (Kind::Write, 8),
        _ => (Kind::Write, module.store_size(call.operand(1).ty())),
    })
}

/// Where the lanes are.
#[derive(Clone, Copy)]
enum Layout<'c> {
    /// Side by side at an address.
    Adjacent(Value<'c>),
    /// Side by side at an address, each cut to this many bytes.
    Narrowed(Value<'c>, u64),
    /// Side by side at an address, with no room left for those that are off.
    Packed(Value<'c>),
    /// At a vector of addresses.
    Scattered(Value<'c>),
    /// At `base + index * scale`.
    Indexed {
        base: Value<'c>,
        indices: Value<'c>,
        scale: Value<'c>,
    },
}

struct Masked<'c> {
    kind: Kind,
    /// The vector that is loaded or stored.
    data: Value<'c>,
    mask: Value<'c>,
    layout: Layout<'c>,
}

pub fn is_masked(call: Value<'_>) -> bool {
    describe(call).is_some()
}

fn describe(call: Value<'_>) -> Option<Masked<'_>> {
    use Kind::{Read, Write};
    use Layout::*;
    let name = call.callee_name().strip_prefix("llvm.")?;
    let argument = |index| call.operand(index);
    // Before LLVM 22 an alignment stood before the mask, so masks are counted from the end.
    let from_end = |index| argument(call.argument_count() - index);
    let indexed = |base| Indexed {
        base: argument(base),
        indices: argument(2),
        scale: argument(4),
    };
    let parts: Vec<_> = name.split('.').filter(|&part| part != "mask").collect();
    let is = |operation: &str, prefix| operation.starts_with(prefix) && !operation.ends_with("pf");
    let (kind, data, mask, layout) = match parts[..] {
        ["masked", "load", ..] => (Read, call, from_end(2), Adjacent(argument(0))),
        ["masked", "store", ..] => (Write, argument(0), from_end(1), Adjacent(argument(1))),
        ["masked", "gather", ..] => (Read, call, from_end(2), Scattered(argument(0))),
        ["masked", "scatter", ..] => (Write, argument(0), from_end(1), Scattered(argument(1))),
        ["masked", "expandload", ..] => (Read, call, argument(1), Packed(argument(0))),
        ["masked", "compressstore", ..] => (Write, argument(0), argument(2), Packed(argument(1))),
        ["x86", _, "maskload", ..] => (Read, call, argument(1), Adjacent(argument(0))),
        ["x86", _, "maskstore", ..] => (Write, argument(2), argument(1), Adjacent(argument(0))),
        ["x86", "sse2", "maskmov", "dqu"] => {
            (Write, argument(0), argument(1), Adjacent(argument(2)))
        }
        ["x86", _, operation, ..] if is(operation, "gather") => {
            (Read, call, argument(3), indexed(1))
        }
        ["x86", _, operation, ..] if is(operation, "scatter") => {
            (Write, argument(3), argument(1), indexed(0))
        }
        [
            "x86",
            "avx512",
            "pmov" | "pmovs" | "pmovus",
            widths,
            "mem",
            _,
        ] => {
            let size = match widths.as_bytes().last()? {
                b'b' => 1,
                b'w' => 2,
                _ => 4,
            };
            (Write, argument(1), argument(2), Narrowed(argument(0), size))
        }
        _ => return None,
    };
    data.ty().lanes()?;
    Some(Masked {
        kind,
        data,
        mask,
        layout,
    })
}

/// Checks the lanes that `call` accesses, and no others.
pub fn check_lanes<'c>(runtime: &Runtime<'_, 'c>, call: Value<'c>) {
    let Masked {
        kind,
        data,
        mask,
        layout,
    } = describe(call).expect("the call is a masked access");
    let (module, context) = (runtime.module, runtime.module.context());
    let b = &Builder::before(context, call, access::location(call));
    let (mut lanes, element) = data.ty().lanes().expect("the data is a vector");
    let mut size = module.store_size(element);
    match layout {
        Layout::Narrowed(_, narrow) => size = narrow,
        Layout::Indexed { indices, .. } => {
            lanes = indices
                .ty()
                .lanes()
                .map_or(0, |(count, _)| lanes.min(count));
        }
        _ => {}
    }

    let mut packed = context.word(0);
    for lane in 0..lanes {
        let on = is_on(module, b, mask, lane);
        let address = match layout {
            Layout::Adjacent(start) | Layout::Narrowed(start, _) => {
                b.offset(start, i64::from(lane) * size as i64)
            }
            Layout::Packed(start) => {
                let address = b.index(start, 1, b.immediate(Binary::Multiply, packed, size));
                packed = b.binary(Binary::Add, packed, b.resize(on, 64, false));
                address
            }
            Layout::Scattered(addresses) => b.lane(addresses, lane),
            Layout::Indexed {
                base,
                indices,
                scale,
            } => {
                let index = b.resize(b.lane(indices, lane), 64, true);
                b.index(
                    base,
                    1,
                    b.binary(Binary::Multiply, index, b.resize(scale, 64, false)),
                )
            }
        };
        if address.ty().is_plain_pointer() {
            runtime.check_if(b, kind, [on, address, context.word(size)]);
        }
    }
}

/// A mask is an integer with a bit for each lane, or a vector whose lanes' top bits count.
fn is_on<'c>(module: &Module<'c>, b: &Builder<'c>, mask: Value<'c>, lane: u32) -> Value<'c> {
    let Some((_, element)) = mask.ty().lanes() else {
        return b.resize(b.immediate(Binary::ShiftRight, mask, lane.into()), 1, false);
    };
    let bits = (element.bits()).unwrap_or_else(|| module.store_size(element) as u32 * 8);
    let integer = module.context().int(bits);
    let flag = b.cast(Cast::Bits, b.lane(mask, lane), integer);
    b.compare(Predicate::SignedLess, flag, integer.constant(0))
}
