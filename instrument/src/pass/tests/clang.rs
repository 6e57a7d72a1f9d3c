//! What only clang's modules hold.

use super::*;

const VPTR: &str = r#"
    !0 = !{!1, !1, i64 0}
    !1 = !{!"vtable pointer", !2, i64 0}
    !2 = !{!"Simple C++ TBAA"}
    !3 = !{!4, !4, i64 0}
    !4 = !{!"any pointer", !2, i64 0}
"#;

fn from_clang(attributes: &str, body: &str) -> Compiled {
    let context = Context::new(test_llvm());
    let source = format!(
        "{HEADER} define void @f(ptr %p, ptr %q, <2 x ptr> %v) {attributes} {{
            {body}
            ret void
        }}
        {VPTR}"
    );
    let (module, settings) = (context.parse_text(&source).unwrap(), settings(Level::O0));
    let machine = Machine::new(&module, &settings.cpu, settings.level).unwrap();
    crate::pass::clang::run(&module, &machine, &settings).unwrap();
    module.verify().unwrap();
    let (text, object) = (module.to_string(), machine.emit(&module).unwrap());
    Compiled { text, object }
}

#[test]
fn an_unmarked_function_keeps_only_its_frame_and_atomics() {
    let body = "store i32 1, ptr %p
        call void @llvm.memset.p0.i64(ptr %q, i8 0, i64 100, i1 false)
        fence release";
    assert_eq!(from_clang("sanitize_thread", body).calls().len(), 3);
    let unmarked = from_clang("", body);
    assert!(matches!(unmarked.calls()[..], [call] if call.starts_with("fence")));
    assert_eq!(unmarked.count("__racewatch_enter"), 1);
}

#[test]
fn a_virtual_call_reads_the_vptr_and_not_the_table() {
    let with = |tag| {
        let body = format!(
            "%table = load ptr, ptr %p, !tbaa {tag}
            %entry = getelementptr ptr, ptr %table, i64 2
            %method = load ptr, ptr %entry
            call void %method()"
        );
        from_clang("sanitize_thread", &body)
    };
    let (vptr, pointer) = (with("!0"), with("!3"));
    assert_eq!(
        (vptr.count("_vptr_read(ptr %p)"), vptr.calls().len()),
        (1, 0)
    );
    assert_eq!((pointer.count("_vptr_read"), pointer.calls().len()), (0, 2));
}

#[test]
fn each_stored_vptr_is_an_update_unless_the_object_is_private() {
    for (body, updates) in [
        ("store ptr %q, ptr %p, !tbaa !0", 1),
        ("store i64 64, ptr %p, !tbaa !0", 1),
        ("store <2 x ptr> %v, ptr %p, !tbaa !0", 2),
        ("%own = alloca ptr\n store ptr %q, ptr %own, !tbaa !0", 0),
    ] {
        let compiled = from_clang("sanitize_thread", body);
        assert_eq!(compiled.count("_vptr_update("), updates, "{body}");
        assert_eq!(compiled.calls().len(), 0, "{body}");
    }
}

#[test]
fn atomic_floating_point_becomes_a_compare_exchange() {
    for (operation, trace) in [
        ("fadd ptr %p, float", "fadd float"),
        ("fsub ptr %p, double", "fsub double"),
        ("fmax ptr %p, double", "maxnum"),
        ("fmin ptr %p, half", "minnum"),
    ] {
        let body = format!("%old = atomicrmw {operation} 1.0 release");
        let compiled = from_clang("sanitize_thread", &body);
        let counts = [trace, "_atomic_compare_exchange(", "atomicrmw"].map(|s| compiled.count(s));
        assert_eq!(counts, [1, 1, 0], "{operation}");
    }
}

#[test]
fn so_does_wrapping_arithmetic() {
    for (operation, trace) in [("uinc_wrap", "select i1"), ("udec_wrap", "@llvm.umin")] {
        let body = format!("%old = atomicrmw {operation} ptr %p, i32 9 release");
        let compiled = from_clang("sanitize_thread", &body);
        let counts = [trace, "_atomic_compare_exchange(", "atomicrmw"].map(|s| compiled.count(s));
        assert_eq!(counts, [1, 1, 0], "{operation}");
    }
}

#[test]
fn a_routine_whose_address_is_taken_keeps_its_interceptor() {
    let declaration = "declare ptr @memcpy(ptr, ptr, i64)";
    let bypassed = |body| {
        let compiled = function(Level::O0, body, declaration);
        compiled.text.contains(".set memcpy,")
    };
    assert!(bypassed("call ptr @memcpy(ptr %p, ptr %q, i64 %n)"));
    assert!(!bypassed("store ptr @memcpy, ptr %p"));
}
