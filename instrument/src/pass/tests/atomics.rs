use racewatch_abi::atomic::{Descriptor, Order, Update};

use super::*;

fn of_rust(size: u8, order: Order) -> Descriptor {
    Descriptor {
        one_size: true,
        ..Descriptor::new(size, order)
    }
}

#[test]
fn loads_and_stores_carry_size_and_order() {
    for (ty, size) in [("i8", 1), ("float", 4), ("ptr", 8), ("i128", 16)] {
        let body = format!(
            "%v = load atomic {ty}, ptr %p acquire, align {size}
            store atomic {ty} %v, ptr %q monotonic, align {size}"
        );
        let compiled = function(Level::O2, &body, "");
        let [load, store] = [Order::Acquire, Order::Relaxed].map(|o| of_rust(size, o).encode());
        let calls = compiled.calls();
        assert_eq!(calls[0], format!("atomic_load(ptr %p, i32 {load})"));
        assert!(calls[1].starts_with(&format!("atomic_store(ptr %q, i32 {store}, i128 %")));
        assert_eq!((calls.len(), compiled.count(" atomic ")), (2, 0));
    }
}

#[test]
fn every_update_is_translated_and_zero_extended() {
    let names = "xchg add sub and nand or xor max min umax umin".split(' ');
    for (name, update) in names.zip(Update::ALL) {
        let descriptor = Descriptor {
            update,
            ..of_rust(2, Order::AcqRel)
        }
        .encode();
        let expected = format!("atomic_update(ptr %p, i32 {descriptor}, i128 65535)");
        assert_calls(
            &format!("atomicrmw {name} ptr %p, i16 -1 acq_rel"),
            "",
            &[&expected],
        );
    }
}

#[test]
fn a_compare_exchange_carries_both_orders_and_computes_success() {
    for (keyword, weak) in [("", false), ("weak", true)] {
        let body = format!("cmpxchg {keyword} ptr %p, i32 1, i32 2 seq_cst acquire");
        let compiled = function(Level::O0, &body, "");
        let failure = Order::Acquire;
        let descriptor = Descriptor {
            failure,
            weak,
            ..of_rust(4, Order::SeqCst)
        }
        .encode();
        let expected = format!("atomic_compare_exchange(ptr %p, i32 {descriptor}, i128 1, i128 2)");
        assert_eq!(compiled.calls(), [expected]);
        assert_eq!(
            (compiled.count("icmp eq i128"), compiled.count("cmpxchg")),
            (1, 0)
        );
    }
}

#[test]
fn only_fences_between_threads_are_replaced() {
    let compiled = function(
        Level::O0,
        "fence release\n fence syncscope(\"singlethread\") acquire",
        "",
    );
    assert_eq!(compiled.calls(), ["fence(i32 3)"]);
    assert_eq!(
        (
            compiled.count("fence release"),
            compiled.count("singlethread")
        ),
        (0, 1)
    );
}

#[test]
fn a_seq_cst_compiler_fence_is_announced() {
    let compiled = function(Level::O0, "fence syncscope(\"singlethread\") seq_cst", "");
    assert_eq!(
        compiled.count("call void @__tsan_atomic_signal_fence(i32 5)"),
        1
    );
}

#[test]
fn what_the_runtime_cannot_do_is_an_error() {
    for (operation, reason) in [
        (
            "atomicrmw fadd ptr %p, float 1.0 monotonic",
            "`fadd` is not supported",
        ),
        ("load atomic i256, ptr %p monotonic, align 32", "32 bytes"),
    ] {
        let source = format!("define void @f(ptr %p) {{ {operation}\n ret void }}");
        let message = format!(
            "{:#}",
            compile(&source, &settings(Level::O0)).err().unwrap()
        );
        assert!(
            message.contains(reason) && message.contains("`f`"),
            "{message}"
        );
    }
}
