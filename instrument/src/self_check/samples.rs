//! One function for each thing that the pass knows of LLVM by name, with the calls that it must get.
//!
//! They are written for the oldest LLVM. A later one upgrades them to its own names and signatures,
//! which the pass then has to know.

use racewatch_abi::atomic::{Descriptor, Order, Update};
use racewatch_abi::entry::Pattern;

use crate::llvm::Level;

/// Whose bitcode a sample stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Front {
    /// Not optimised, so each check is a call.
    Clang,
    /// Optimised already, and given hit tests and sweeps.
    Std,
    /// Optimised by us. What the optimiser may decide must not matter to a sample.
    Rust,
}

impl Front {
    pub fn level(self) -> Level {
        match self {
            Self::Clang => Level::O0,
            Self::Std | Self::Rust => Level::O2,
        }
    }

    pub fn attributes(self) -> &'static str {
        match self {
            Self::Clang => "sanitize_thread",
            Self::Std | Self::Rust => "",
        }
    }
}

pub struct Sample {
    pub name: String,
    /// It can use the pointers `%p` and `%q`, the `i64` `%n` and the `i1` `%c`.
    pub body: String,
    pub calls: Vec<String>,
}

pub const DECLARATIONS: &str = r#"
    @constant = constant i32 1
    declare void @unknown(...)
    declare void @llvm.lifetime.start.p0(i64, ptr)
    declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
    declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
    declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
    declare <2 x i32> @llvm.masked.load.v2i32.p0(ptr, i32, <2 x i1>, <2 x i32>)
    declare void @llvm.masked.store.v2i32.p0(<2 x i32>, ptr, i32, <2 x i1>)
    declare <2 x i32> @llvm.masked.gather.v2i32.v2p0(<2 x ptr>, i32, <2 x i1>, <2 x i32>)
    declare void @llvm.masked.scatter.v2i32.v2p0(<2 x i32>, <2 x ptr>, i32, <2 x i1>)
    declare <2 x i32> @llvm.masked.expandload.v2i32(ptr, <2 x i1>, <2 x i32>)
    declare void @llvm.masked.compressstore.v2i32(<2 x i32>, ptr, <2 x i1>)
    declare <16 x i8> @llvm.x86.sse3.ldu.dq(ptr)
    declare void @llvm.x86.directstore32(ptr, i32)
    declare <2 x i64> @llvm.x86.avx2.maskload.q(ptr, <2 x i64>)
    declare void @llvm.x86.avx2.maskstore.q(ptr, <2 x i64>, <2 x i64>)
    declare <2 x i64> @llvm.x86.avx2.gather.q.q(<2 x i64>, ptr, <2 x i64>, <2 x i64>, i8)
    declare void @llvm.x86.avx512.mask.scatterdiv2.di(ptr, <2 x i1>, <2 x i64>, <2 x i64>, i32)
    declare void @llvm.x86.avx512.mask.pmov.qw.mem.128(ptr, <2 x i64>, i8)
    !0 = !{!1, !1, i64 0}
    !1 = !{!"vtable pointer", !2, i64 0}
    !2 = !{!"Simple C++ TBAA"}
"#;

/// A name, a body, and the calls. `ONE` is a mask with one lane on, and `ZERO` a vector of zeros.
const PLAIN: [(&str, &str, &[&str]); 25] = [
    ("a load", "load i32, ptr %p", &["read 4"]),
    ("a store", "store <2 x i64> ZERO, ptr %p", &["write 16"]),
    ("a constant", "load i32, ptr @constant", &[]),
    (
        "a local",
        "%a = alloca i8\ncall void @llvm.lifetime.start.p0(i64 1, ptr %a)\nstore i8 0, ptr %a",
        &[],
    ),
    (
        "a shared local",
        "%a = alloca i8\nstore ptr %a, ptr %p\nstore i8 0, ptr %a",
        &["write 8", "write 1"],
    ),
    (
        "byval",
        "call void (...) @unknown(ptr byval([3 x i8]) %p)",
        &["read 3"],
    ),
    ("a vptr", "store ptr %q, ptr %p, !tbaa !0", &["vptr_update"]),
    (
        "assembly",
        "call void asm \"lock incb ($0)\", \"r\"(ptr %p)",
        &["assembly_release 1", "assembly_acquire 1"],
    ),
    (
        "the cycle counter",
        "call i64 @llvm.readcyclecounter()",
        &["cycles"],
    ),
    (
        "memcpy",
        "call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 5, i1 0)",
        &["read 5", "write 5"],
    ),
    (
        "memmove",
        "call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 6, i1 0)",
        &["read 6", "write 6"],
    ),
    (
        "memset",
        "call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 7, i1 0)",
        &["write 7"],
    ),
    (
        "masked.load",
        "call <2 x i32> @llvm.masked.load.v2i32.p0(ptr %p, i32 4, ONE, <2 x i32> ZERO)",
        &["read 4"],
    ),
    (
        "masked.store",
        "call void @llvm.masked.store.v2i32.p0(<2 x i32> ZERO, ptr %p, i32 4, ONE)",
        &["write 4"],
    ),
    (
        "masked.gather",
        "call <2 x i32> @llvm.masked.gather.v2i32.v2p0(<2 x ptr> ZERO, i32 4, ONE, <2 x i32> ZERO)",
        &["read 4"],
    ),
    (
        "masked.scatter",
        "call void @llvm.masked.scatter.v2i32.v2p0(<2 x i32> ZERO, <2 x ptr> ZERO, i32 4, ONE)",
        &["write 4"],
    ),
    (
        "expandload",
        "call <2 x i32> @llvm.masked.expandload.v2i32(ptr %p, ONE, <2 x i32> ZERO)",
        &["read 4"],
    ),
    (
        "compressstore",
        "call void @llvm.masked.compressstore.v2i32(<2 x i32> ZERO, ptr %p, ONE)",
        &["write 4"],
    ),
    (
        "lddqu",
        "call <16 x i8> @llvm.x86.sse3.ldu.dq(ptr %p)",
        &["read 16"],
    ),
    (
        "directstore",
        "call void @llvm.x86.directstore32(ptr %p, i32 0)",
        &["write 4"],
    ),
    (
        "maskload",
        "call <2 x i64> @llvm.x86.avx2.maskload.q(ptr %p, <2 x i64> <i64 1, i64 -1>)",
        &["read 8"],
    ),
    (
        "maskstore",
        "call void @llvm.x86.avx2.maskstore.q(ptr %p, <2 x i64> <i64 1, i64 -1>, <2 x i64> ZERO)",
        &["write 8"],
    ),
    (
        "x86's gather",
        "call <2 x i64> @llvm.x86.avx2.gather.q.q(<2 x i64> ZERO, ptr %p, <2 x i64> ZERO, <2 x i64> <i64 1, i64 -1>, i8 8)",
        &["read 8"],
    ),
    (
        "x86's scatter",
        "call void @llvm.x86.avx512.mask.scatterdiv2.di(ptr %p, ONE, <2 x i64> ZERO, <2 x i64> ZERO, i32 8)",
        &["write 8"],
    ),
    (
        "pmov",
        "call void @llvm.x86.avx512.mask.pmov.qw.mem.128(ptr %p, <2 x i64> ZERO, i8 2)",
        &["write 2"],
    ),
];

const ORDERS: [(&str, Order); 5] = [
    ("monotonic", Order::Relaxed),
    ("acquire", Order::Acquire),
    ("release", Order::Release),
    ("acq_rel", Order::AcqRel),
    ("seq_cst", Order::SeqCst),
];
const UPDATES: [(&str, Update); 11] = [
    ("xchg", Update::Swap),
    ("add", Update::Add),
    ("sub", Update::Sub),
    ("and", Update::And),
    ("nand", Update::Nand),
    ("or", Update::Or),
    ("xor", Update::Xor),
    ("max", Update::SignedMax),
    ("min", Update::SignedMin),
    ("umax", Update::UnsignedMax),
    ("umin", Update::UnsignedMin),
];

const LOOP: &str = "
    br label %again
again:
    %i = phi i64 [0, %0], [%next, %again]
    %place = getelementptr i64, ptr %p, i64 %i
    store i64 %i, ptr %place, align 8
    %next = add i64 %i, 1
    %more = icmp ne i64 %next, %n
    br i1 %more, label %again, label %done
done:";

pub fn sample(name: &str, body: &str, calls: &[&str]) -> Sample {
    let body = body.replace("ONE", "<2 x i1> <i1 0, i1 1>");
    Sample {
        name: name.to_owned(),
        body: body.replace("ZERO", "zeroinitializer"),
        calls: calls.iter().map(|&call| call.to_owned()).collect(),
    }
}

pub fn of(front: Front) -> Vec<Sample> {
    match front {
        Front::Clang => {
            let plain = PLAIN.map(|(name, body, calls)| sample(name, body, calls));
            plain.into_iter().chain(atomics()).collect()
        }
        Front::Rust => vec![sample(
            "dead code",
            "load i64, ptr %p\nstore i8 0, ptr %q",
            &["write_miss1"],
        )],
        Front::Std => {
            let pattern = Pattern {
                size: 8,
                run: 8,
                stride: 8,
            };
            let sweep = format!("write_sweep {}", pattern.encode());
            vec![
                sample(
                    "a hit test",
                    "store i64 0, ptr %p, align 8",
                    &["write_miss8"],
                ),
                sample("a loop", LOOP, &[&sweep]),
            ]
        }
    }
}

fn atomics() -> Vec<Sample> {
    let relaxed = Descriptor::new(4, Order::Relaxed);
    let call =
        |name: &str, descriptor: Descriptor| format!("atomic_{name} {}", descriptor.encode());
    let mut exchange = Descriptor::new(4, Order::Release);
    (exchange.failure, exchange.weak) = (Order::Acquire, true);
    let fence = format!("fence {}", Order::Acquire as u32);
    let looped = [call("load", relaxed), call("compare_exchange", relaxed)];
    let mut samples = vec![
        sample("a fence", "fence acquire", &[&fence]),
        sample(
            "a signal fence",
            "fence syncscope(\"singlethread\") acquire",
            &[],
        ),
        sample(
            "an atomic store",
            "store atomic i32 0, ptr %p unordered, align 4",
            &[&call("store", relaxed)],
        ),
        sample(
            "cmpxchg",
            "cmpxchg weak ptr %p, i32 0, i32 1 release acquire",
            &[&call("compare_exchange", exchange)],
        ),
        sample(
            "atomic fmax",
            "atomicrmw fmax ptr %p, float 1.0 monotonic",
            &[&looped[0], &looped[1]],
        ),
    ];
    for ((word, update), (ordering, order)) in UPDATES.into_iter().zip(ORDERS.into_iter().cycle()) {
        let mut descriptor = Descriptor::new(4, order);
        descriptor.update = update;
        let body = format!("atomicrmw {word} ptr %p, i32 1 {ordering}");
        samples.push(sample(
            &format!("atomic {word}"),
            &body,
            &[&call("update", descriptor)],
        ));
    }
    samples
}
