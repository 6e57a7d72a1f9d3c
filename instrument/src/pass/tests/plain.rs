use super::*;

#[test]
fn every_type_is_checked_at_its_size() {
    let types = [
        ("i1", 1),
        ("i24", 3),
        ("ptr", 8),
        ("x86_fp80", 10),
        ("<8 x float>", 32),
        ("[9 x i64]", 72),
    ];
    for (ty, size) in types {
        let body = format!("%v = load volatile {ty}, ptr %p\n store {ty} %v, ptr %q");
        let (read, write) = (
            format!("read(ptr %p, i64 {size})"),
            format!("write(ptr %q, i64 {size})"),
        );
        assert_calls(&body, "", &[&read, &write]);
    }
}

#[test]
fn small_accesses_are_tested_in_line_when_optimising() {
    let copy = |size| {
        let body =
            format!("call void @llvm.memcpy.p0.p0.i64(ptr align 8 %p, ptr %q, i64 {size}, i1 0)");
        function(Level::O2, &body, "")
    };
    assert_eq!(
        copy("24").calls(),
        ["read_miss(ptr %q, i64 24)", "write_miss(ptr %p, i64 24)"]
    );
    assert_eq!(
        copy("64").calls(),
        ["read(ptr %q, i64 64)", "write_miss(ptr %p, i64 64)"]
    );
    assert_eq!(
        copy("65").calls(),
        ["read(ptr %q, i64 65)", "write(ptr %p, i64 65)"]
    );
    assert_eq!(
        copy("%n").calls(),
        ["read(ptr %q, i64 %n)", "write(ptr %p, i64 %n)"]
    );
    assert!(copy("0").calls().is_empty());
    assert_eq!(copy("24").count("notail call preserve_mostcc void"), 3);
    assert_eq!(copy("24").count("@llvm.memcpy"), 1);
}

#[test]
fn library_routines_are_checked_and_kept() {
    let body = "%a = call i32 @bcmp(ptr %p, ptr %q, i64 %n)
        %b = call ptr @memset(ptr %p, i32 0, i64 %n)
        %length = call i64 @strlen(ptr %q)";
    let rest = "declare i32 @bcmp(ptr, ptr, i64)
        declare ptr @memset(ptr, i32, i64)
        declare i64 @strlen(ptr)";
    let compiled = function(Level::O0, body, rest);
    let calls = compiled.calls();
    assert_eq!(
        calls[..3],
        [
            "read(ptr %p, i64 %n)",
            "read(ptr %q, i64 %n)",
            "write(ptr %p, i64 %n)"
        ]
    );
    assert!(calls[3].starts_with("read(ptr %q"));
    for text in ["@bcmp", "@memset", "@strlen", "add i64 %length, 1"] {
        assert_eq!(compiled.count(text), 1, "{text}");
    }
    assert_calls("call void @strlen()", "declare void @strlen()", &[]);
}

#[test]
fn an_argument_by_value_is_read() {
    let body = "call void (...) @unknown(ptr %q, ptr byval([40 x i8]) %p)";
    assert_calls(body, "", &["read(ptr %p, i64 40)"]);
}

#[test]
fn a_check_covers_later_ones_that_are_no_stronger() {
    let (read, write) = ("read(ptr %p, i64 8)", "write(ptr %p, i64 8)");
    assert_calls(
        "store i64 0, ptr %p\n load i32, ptr %p\n store i64 1, ptr %p",
        "",
        &[write],
    );
    assert_calls("load i64, ptr %p\n store i64 0, ptr %p", "", &[write]);
    assert_calls(
        "load i64, ptr %p\n store i8 0, ptr %p",
        "",
        &[read, "write(ptr %p, i64 1)"],
    );
    assert_calls(
        "load i32, ptr %p\n load i64, ptr %p",
        "",
        &["read(ptr %p, i64 4)", read],
    );
}

#[test]
fn nothing_is_covered_across_what_may_synchronise() {
    for between in [
        "call void (...) @unknown()",
        "call void asm sideeffect \"mfence\", \"\"()",
        "fence release",
        "store atomic i8 0, ptr %q release, align 1",
    ] {
        let body = format!("store i64 0, ptr %p\n {between}\n store i64 0, ptr %p");
        assert_eq!(
            function(Level::O0, &body, "").count("@__racewatch_write("),
            2,
            "{between}"
        );
    }
}

#[test]
fn a_branch_covers_nothing_outside_it() {
    let branch = |before, after| {
        format!(
            "{before}
            br i1 %c, label %then, label %done
        then:
            store i64 0, ptr %p
            br label %done
        done:
            {after}"
        )
    };
    let (read, write) = ("read(ptr %p, i64 8)", "write(ptr %p, i64 8)");
    assert_calls(&branch("load i64, ptr %p", ""), "", &[read, write]);
    assert_calls(&branch("", "load i64, ptr %p"), "", &[write, read]);
    assert_calls(&branch("store i64 1, ptr %p", ""), "", &[write]);
}

#[test]
fn a_check_covers_across_a_join_unless_one_way_may_synchronise() {
    let writes = |between| {
        let body = format!(
            "store i64 0, ptr %p
            br i1 %c, label %then, label %done
        then:
            {between}
            br label %done
        done:
            store i64 1, ptr %p"
        );
        function(Level::O0, &body, "").count("@__racewatch_write(")
    };
    assert_eq!([writes(""), writes("fence release")], [1, 2]);
}

#[test]
fn nearby_fields_share_one_lookup() {
    let lookups = |offset| {
        let body = format!(
            "load i64, ptr %p, align 8
            %field = getelementptr i8, ptr %p, i64 {offset}
            store i32 0, ptr %field, align 4"
        );
        let compiled = function(Level::O2, &body, "");
        assert_eq!(
            compiled.calls(),
            ["read_miss8_c(ptr %p", "write_miss4_c(ptr %field"]
        );
        compiled.count("lshr")
    };
    assert_eq!([lookups(20), lookups(-12), lookups(4096)], [1, 1, 2]);
}

#[test]
fn a_check_has_the_line_of_its_access_or_else_of_a_user() {
    let source = r#"
        define i8 @f(ptr %p, ptr %q) !dbg !3 {
            %hoisted = load i8, ptr %p
            store i8 0, ptr %q, !dbg !4
            ret i8 %hoisted, !dbg !5
        }
        !llvm.module.flags = !{!0}
        !llvm.dbg.cu = !{!1}
        !0 = !{i32 2, !"Debug Info Version", i32 3}
        !1 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !2, emissionKind: LineTablesOnly)
        !2 = !DIFile(filename: "f.rs", directory: "")
        !3 = distinct !DISubprogram(name: "f", file: !2, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !1)
        !4 = !DILocation(line: 4, scope: !3)
        !5 = !DILocation(line: 5, scope: !3)"#;
    let compiled = compile(source, &settings(Level::O2)).unwrap();
    let location = |text| {
        let line = compiled
            .lines()
            .into_iter()
            .find(|line| line.contains(text));
        line.unwrap()
            .split(", ")
            .find(|part| part.starts_with("!dbg"))
            .unwrap()
    };
    assert_eq!(location("write_miss"), location("store i8 0"));
    assert_eq!(location("read_miss"), location("ret i8"));
    assert_ne!(location("read_miss"), location("write_miss"));
}

#[test]
fn checked_routines_go_past_the_interceptors() {
    use object::{Object, ObjectSymbol};

    let body = "call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 %n, i1 0)
        %length = call i64 @strlen(ptr %q)
        %order = call i32 @bcmp(ptr %p, ptr %q, i64 %length)
        store i32 %order, ptr %p";
    let rest = "declare i64 @strlen(ptr) nonlazybind
        define i32 @bcmp(ptr %p, ptr %q, i64 %n) noinline { ret i32 0 }";
    let compiled = function(Level::O2, body, rest);
    let object = object::File::parse(&*compiled.object).unwrap();
    let undefined = object.symbols().filter(|symbol| symbol.is_undefined());
    let names: Vec<_> = undefined.map(|symbol| symbol.name().unwrap()).collect();
    for name in ["memcpy", "strlen"] {
        assert!(
            names.contains(&&*format!("__racewatch_plain_{name}")),
            "{names:?}"
        );
        assert!(!names.contains(&name), "{names:?}");
    }
    assert!(!names.contains(&"__racewatch_plain_bcmp"), "{names:?}");
}
